stiction_add_program(example_silo)
target_compile_definitions(
  example_silo PRIVATE STICTION_ON_RANKS="${stiction_on_ranks}"
                       STICTION_SILO_RANKS="${PROJECT_BINARY_DIR}/bin/example_silo_ranks")

if(TARGET stiction::mpi)
  stiction_add_program(example_silo_ranks ranks/main.cpp)
  target_link_libraries(example_silo_ranks PRIVATE stiction::mpi)
  add_dependencies(example_silo_ranks example_silo)
endif()
