# Its scenes are tiny, and `.ci/run toolchains` tries it optimised.
target_compile_options(test_dynamics_not_finite PRIVATE -O0)
list(REMOVE_ITEM targets test_dynamics_not_finite)
