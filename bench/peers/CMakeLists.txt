include(../support/race.cmake)

# Jolt's target brings the instruction set and the definitions that its library was built with.
find_package(Jolt CONFIG REQUIRED HINTS ${STICTION_CONDA_ROOT}/jolt-physics)
stiction_add_program(peer_jolt PORTABLE jolt.cpp)
target_link_libraries(peer_jolt PRIVATE bench_scene Jolt::Jolt)
target_link_directories(peer_jolt PRIVATE ${STICTION_CONDA_ROOT}/jolt-physics/lib)

stiction_add_program(bench_peers machine.cpp main.cpp ours.cpp)
target_link_libraries(bench_peers PRIVATE bench_race stiction::openmp)
target_compile_definitions(bench_peers PRIVATE STICTION_PEER_JOLT="$<TARGET_FILE:peer_jolt>")
add_dependencies(bench_peers peer_jolt)
