# A user's project. It takes the library from a git URL or an installed package if one is named, and
# otherwise with add_subdirectory.
cmake_minimum_required(VERSION 3.23)
project(consumer LANGUAGES CXX)

set(flags_before "${CMAKE_CXX_FLAGS}")
if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(stiction GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(stiction)
elseif(INSTALLED_AT)
  find_package(stiction 0.1 REQUIRED PATHS ${INSTALLED_AT} NO_DEFAULT_PATH)
else()
  add_subdirectory(../.. stiction)
endif()

get_target_property(options stiction::stiction INTERFACE_COMPILE_OPTIONS)
get_target_property(definitions stiction::stiction INTERFACE_COMPILE_DEFINITIONS)
if(options OR definitions OR NOT CMAKE_CXX_FLAGS STREQUAL flags_before)
  message(FATAL_ERROR "stiction passes its own flags on")
endif()
if(TARGET tests OR TARGET all_example_programs OR TARGET reference)
  message(FATAL_ERROR "stiction adds its own programs to a parent project")
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE stiction::stiction)
# The last is a warning that the library does not keep to, and that must not show.
target_compile_options(consumer PRIVATE -Werror -Wall -Wsign-conversion)
