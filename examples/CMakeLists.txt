find_package(CLI11 REQUIRED)

add_library(example_support INTERFACE)
target_include_directories(example_support INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(example_support INTERFACE CLI11::CLI11)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
if(sources)
  add_library(example_plumbing STATIC ${sources})
  stiction_own_target(example_plumbing)
  target_include_directories(example_plumbing PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(example_plumbing PRIVATE CLI11::CLI11)
  target_link_libraries(example_support INTERFACE example_plumbing)
endif()

stiction_add_program_folders(example)
