# The installed package, which can be moved as a whole, and CPack's archive and .deb of it.
include(CMakePackageConfigHelpers)
# Not GNUInstallDirs: that would settle the folders of a parent project that includes it later.
if(NOT CMAKE_INSTALL_INCLUDEDIR)
  set(CMAKE_INSTALL_INCLUDEDIR include)
endif()
if(NOT CMAKE_INSTALL_DATADIR)
  set(CMAKE_INSTALL_DATADIR share)
endif()
set(cmake_dir ${CMAKE_INSTALL_DATADIR}/cmake/stiction)
set(pkgconfig_dir ${CMAKE_INSTALL_DATADIR}/pkgconfig)

configure_package_config_file(.cmake/stiction-config.cmake.in stiction-config.cmake
                              INSTALL_DESTINATION ${cmake_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(stiction-config-version.cmake COMPATIBILITY AnyNewerVersion
                                 ARCH_INDEPENDENT)

cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE headers)
cmake_path(ABSOLUTE_PATH pkgconfig_dir BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE here)
cmake_path(RELATIVE_PATH headers BASE_DIRECTORY ${here} OUTPUT_VARIABLE include_from_pkgconfig)
configure_file(.cmake/stiction.pc.in stiction.pc @ONLY)

install(DIRECTORY include/stiction DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES .cmake/targets.cmake .cmake/mpi.cmake ${PROJECT_BINARY_DIR}/stiction-config.cmake
              ${PROJECT_BINARY_DIR}/stiction-config-version.cmake DESTINATION ${cmake_dir})
install(FILES ${PROJECT_BINARY_DIR}/stiction.pc DESTINATION ${pkgconfig_dir})
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/stiction)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/stiction)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_FILE_NAME stiction-${PROJECT_VERSION})
  set(CPACK_PACKAGE_CONTACT "The stiction project")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_NAME libstiction-dev)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "A header-only C++20 library for frictional contact.")
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE all)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libeigen3-dev (>= 3.4), libboost-dev (>= 1.74)")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libhdf5-dev, libopenmpi-dev")
  include(CPack)
endif()
