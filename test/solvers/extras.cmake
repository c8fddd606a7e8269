stiction_inline_kernels(test_solvers_fixed_point test_solvers_islands test_solvers_momentum)
list(REMOVE_ITEM targets test_solvers_fixed_point test_solvers_momentum)

# Its problems are tiny and its types many, so optimising would cost far more than it saves.
target_compile_options(test_solvers_real_time PRIVATE -O0)
list(REMOVE_ITEM targets test_solvers_real_time)

target_compile_options(test_solvers_islands PRIVATE -ffp-contract=off)
list(REMOVE_ITEM targets test_solvers_islands)

target_compile_options(test_solvers_bad_input PRIVATE -O0)
list(REMOVE_ITEM targets test_solvers_bad_input)

target_compile_options(test_solvers_proximal PRIVATE -O0)
list(REMOVE_ITEM targets test_solvers_proximal)
