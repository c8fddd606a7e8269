stiction_add_program(bench_compile)
get_target_property(eigen Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
target_compile_definitions(bench_compile PRIVATE COMPILER="${CMAKE_CXX_COMPILER}"
                           SOURCE_ROOT="${PROJECT_SOURCE_DIR}" EIGEN_FOLDER="${eigen}"
                           SCRATCH_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
