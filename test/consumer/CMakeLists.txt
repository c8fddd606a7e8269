# A user's project, which takes the library in with add_subdirectory.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

set(flags_before "${CMAKE_CXX_FLAGS}")
add_subdirectory(../.. stiction)

get_target_property(options stiction::stiction INTERFACE_COMPILE_OPTIONS)
get_target_property(definitions stiction::stiction INTERFACE_COMPILE_DEFINITIONS)
if(options OR definitions OR NOT CMAKE_CXX_FLAGS STREQUAL flags_before)
  message(FATAL_ERROR "stiction passes its own flags on")
endif()
if(TARGET tests OR TARGET all_example_programs)
  message(FATAL_ERROR "stiction adds its own programs to a parent project")
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE stiction::stiction)
