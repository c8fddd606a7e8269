find_package(Threads REQUIRED)
target_link_libraries(test_threads_same_bits PRIVATE Threads::Threads
                      $<TARGET_NAME_IF_EXISTS:stiction::openmp>)
list(REMOVE_ITEM targets test_threads_same_bits)
stiction_inline_kernels(test_threads_same_bits)
