# Each peer is a library of its own, so that its flags and definitions reach no other code.
foreach(peer bullet jolt)
  add_library(step_${peer} STATIC ${peer}.cpp)
  stiction_own_target(step_${peer} PORTABLE)
  target_link_libraries(step_${peer} PRIVATE bench_support)
endforeach()

find_path(STICTION_BULLET_HEADERS btBulletDynamicsCommon.h PATH_SUFFIXES bullet REQUIRED)
target_include_directories(step_bullet SYSTEM PRIVATE ${STICTION_BULLET_HEADERS})
target_link_libraries(step_bullet PRIVATE BulletDynamics BulletCollision LinearMath)

find_package(Jolt CONFIG REQUIRED HINTS ${STICTION_CONDA_ROOT}/jolt-physics)
target_link_libraries(step_jolt PRIVATE Jolt::Jolt)
# It needs the newer C++ runtime that lies beside it.
target_link_directories(step_jolt INTERFACE ${STICTION_CONDA_ROOT}/jolt-physics/lib)

stiction_add_program(bench_step main.cpp measure.cpp ours.cpp report.cpp scenes.cpp)
target_link_libraries(bench_step PRIVATE step_bullet step_jolt stiction::openmp)

# The examples' options and plots.
if(TARGET example_plumbing)
  target_link_libraries(bench_step PRIVATE example_plumbing)
else()
  find_package(CLI11 REQUIRED)
  foreach(name gnuplot output plot program)
    target_sources(bench_step PRIVATE ${PROJECT_SOURCE_DIR}/examples/support/${name}.cpp)
  endforeach()
  target_link_libraries(bench_step PRIVATE CLI11::CLI11)
endif()
