# A user's project for a microcontroller.
cmake_minimum_required(VERSION 3.23)
project(firmware LANGUAGES CXX)

if(INSTALLED_AT)
  set(stiction_DIR ${INSTALLED_AT}/share/cmake/stiction)
  find_package(stiction 0.1 REQUIRED)
else()
  add_subdirectory(../../.. stiction)
endif()

add_library(firmware STATIC firmware.cpp)
target_link_libraries(firmware PRIVATE stiction::stiction)
