stiction_add_program(example_solve)
target_link_libraries(example_solve PRIVATE stiction::io)
