find_package(benchmark REQUIRED)

# Benchmarks may reuse the examples' headers.
add_library(bench_support INTERFACE)
target_include_directories(bench_support
                           INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(bench_support INTERFACE benchmark::benchmark)

stiction_add_program_folders(bench)
