# What `sweep` and `peers` share: the scenes, the peers' programs, and the library bench_race.
include_guard(GLOBAL)
set(here ${CMAKE_CURRENT_LIST_DIR})

add_library(bench_scene STATIC ${here}/scene.cpp ${here}/solver.cpp)
stiction_own_target(bench_scene PORTABLE)
target_link_libraries(bench_scene PUBLIC bench_support)

# Chrono's library shares Eigen objects with this program, so their alignment must agree.
stiction_add_program(peer_chrono PORTABLE ${here}/chrono.cpp)
find_library(STICTION_CHRONO Chrono_core HINTS ${STICTION_CONDA_ROOT}/chrono/lib REQUIRED)
target_include_directories(peer_chrono SYSTEM PRIVATE ${STICTION_CONDA_ROOT}/chrono/include)
target_link_libraries(peer_chrono PRIVATE bench_scene ${STICTION_CHRONO})
# It needs the newer C++ runtime that lies beside it.
target_link_directories(peer_chrono PRIVATE ${STICTION_CONDA_ROOT}/chrono/lib)

find_path(STICTION_BULLET_HEADERS btBulletDynamicsCommon.h PATH_SUFFIXES bullet REQUIRED)
foreach(number float double)
  stiction_add_program(peer_bullet_${number} PORTABLE ${here}/bullet.cpp)
  target_include_directories(peer_bullet_${number} SYSTEM PRIVATE ${STICTION_BULLET_HEADERS})
  set(libraries BulletDynamics BulletCollision LinearMath)
  if(number STREQUAL double)
    list(TRANSFORM libraries APPEND -float64)
    target_compile_definitions(peer_bullet_double PRIVATE BT_USE_DOUBLE_PRECISION)
  endif()
  target_link_libraries(peer_bullet_${number} PRIVATE bench_scene ${libraries})
endforeach()

add_library(bench_race STATIC ${here}/entrants.cpp ${here}/race.cpp)
stiction_own_target(bench_race)
target_link_libraries(bench_race PUBLIC bench_scene)
foreach(peer chrono bullet_float bullet_double)
  string(TOUPPER ${peer} name)
  target_compile_definitions(bench_race PUBLIC STICTION_PEER_${name}="$<TARGET_FILE:peer_${peer}>")
  add_dependencies(bench_race peer_${peer})
endforeach()
