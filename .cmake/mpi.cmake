# stiction::mpi exists where MPI does. Looking for MPI compiles programs, so this file is read only
# on request. A parent project's own MPI comes first.
function(stiction_find_mpi)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endfunction()

if(NOT TARGET MPI::MPI_CXX)
  stiction_find_mpi()
endif()
if(TARGET MPI::MPI_CXX AND NOT TARGET stiction::mpi)
  add_library(stiction::mpi INTERFACE IMPORTED ${stiction_scope})
  target_link_libraries(stiction::mpi INTERFACE stiction::stiction MPI::MPI_CXX)
endif()
