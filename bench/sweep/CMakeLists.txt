include(../support/race.cmake)
stiction_add_program(bench_sweep)
target_link_libraries(bench_sweep PRIVATE bench_race)
