find_package(benchmark REQUIRED)

# Benchmarks may reuse the examples' headers.
add_library(bench_support STATIC support/rounds.cpp)
stiction_own_target(bench_support PORTABLE)
target_include_directories(bench_support
                           PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(bench_support PUBLIC benchmark::benchmark)

stiction_add_program_folders(bench)
