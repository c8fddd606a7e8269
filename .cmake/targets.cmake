# The library's targets over the headers in `stiction_include_dir`, for the source tree and the
# installed package alike. Sets `stiction_lacks` if a dependency is missing.

# A parent project's own Eigen, Boost and HDF5 come first.
set(stiction_lacks "")
if(NOT TARGET Eigen3::Eigen)
  # No version is named: Eigen 5 would call itself incompatible with 3.4.
  find_package(Eigen3 QUIET NO_MODULE)
endif()
if(NOT TARGET Boost::headers)
  find_path(STICTION_HANA_INCLUDE_DIR boost/hana.hpp)
endif()
# Both are headers only, so the host's serve a target that has none.
if(CMAKE_CROSSCOMPILING AND NOT TARGET Eigen3::Eigen)
  find_package(Eigen3 QUIET NO_MODULE PATHS /usr/local /usr NO_CMAKE_FIND_ROOT_PATH)
endif()
if(CMAKE_CROSSCOMPILING AND NOT TARGET Boost::headers)
  find_path(STICTION_HANA_INCLUDE_DIR boost/hana.hpp PATHS /usr/local/include /usr/include
            NO_CMAKE_FIND_ROOT_PATH)
endif()
if(NOT TARGET Eigen3::Eigen OR (Eigen3_VERSION AND Eigen3_VERSION VERSION_LESS 3.4))
  set(stiction_lacks "stiction needs Eigen 3.4 or later (libeigen3-dev, or set Eigen3_DIR)")
elseif(NOT TARGET Boost::headers AND NOT STICTION_HANA_INCLUDE_DIR)
  set(stiction_lacks "stiction needs Boost.Hana (libboost-dev, or set STICTION_HANA_INCLUDE_DIR)")
endif()
if(stiction_lacks OR TARGET stiction::stiction)
  return()
endif()

# Imported targets can be named in a consumer's own exports, and give it none of our warnings.
add_library(stiction::stiction INTERFACE IMPORTED ${stiction_scope})
target_include_directories(stiction::stiction INTERFACE ${stiction_include_dir})
target_compile_features(stiction::stiction INTERFACE cxx_std_20)
target_link_libraries(stiction::stiction INTERFACE Eigen3::Eigen)
if(TARGET Boost::headers)
  target_link_libraries(stiction::stiction INTERFACE Boost::headers)
elseif(CMAKE_CROSSCOMPILING)
  # The cross-compiler must see Hana, and none of the host's headers that lie beside it.
  set(stiction_hana ${CMAKE_CURRENT_BINARY_DIR}/stiction_hana)
  file(MAKE_DIRECTORY ${stiction_hana})
  file(CREATE_LINK ${STICTION_HANA_INCLUDE_DIR}/boost ${stiction_hana}/boost SYMBOLIC
       RESULT stiction_linked)
  if(NOT stiction_linked EQUAL 0)  # Windows may forbid links.
    file(COPY ${STICTION_HANA_INCLUDE_DIR}/boost/hana DESTINATION ${stiction_hana}/boost)
  endif()
  target_include_directories(stiction::stiction SYSTEM INTERFACE ${stiction_hana})
else()
  target_include_directories(stiction::stiction SYSTEM INTERFACE ${STICTION_HANA_INCLUDE_DIR})
endif()

# stiction::io exists where HDF5 does. CMake's FindHDF5 would enable C in the parent project.
if(NOT TARGET HDF5::HDF5)
  find_path(STICTION_HDF5_INCLUDE_DIR hdf5.h PATH_SUFFIXES hdf5/serial)
  find_library(STICTION_HDF5_LIBRARY NAMES hdf5_serial hdf5)
endif()
if(TARGET HDF5::HDF5 OR (STICTION_HDF5_INCLUDE_DIR AND STICTION_HDF5_LIBRARY))
  add_library(stiction::io INTERFACE IMPORTED ${stiction_scope})
  target_link_libraries(stiction::io INTERFACE stiction::stiction)
  if(TARGET HDF5::HDF5)
    target_link_libraries(stiction::io INTERFACE HDF5::HDF5)
  else()
    target_include_directories(stiction::io SYSTEM INTERFACE ${STICTION_HDF5_INCLUDE_DIR})
    target_link_libraries(stiction::io INTERFACE ${STICTION_HDF5_LIBRARY})
  endif()
endif()

# stiction::openmp exists where OpenMP does.
find_package(OpenMP QUIET COMPONENTS CXX)
if(TARGET OpenMP::OpenMP_CXX)
  add_library(stiction::openmp INTERFACE IMPORTED ${stiction_scope})
  target_link_libraries(stiction::openmp INTERFACE stiction::stiction OpenMP::OpenMP_CXX)
endif()
