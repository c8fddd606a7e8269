find_package(doctest REQUIRED)

option(STICTION_UNIT_TESTS_ONLY "Leave out the docs, compile-fail, consumer and thread tests" OFF)

# Everything that CTest needs built.
add_custom_target(tests)

function(stiction_test_flags target)
  stiction_own_target(${target} TEST)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/test
                                               ${PROJECT_SOURCE_DIR}/examples)
  target_link_libraries(${target} PRIVATE doctest::doctest)
  target_compile_definitions(${target} PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
endfunction()

add_library(test_main OBJECT support/main.cpp)
stiction_test_flags(test_main)

add_library(test_precompiled OBJECT support/precompiled.cpp)
stiction_test_flags(test_precompiled)
target_precompile_headers(test_precompiled PRIVATE support/precompiled.hpp)

# stiction_add_test(LAYER/TOPIC SOURCE) makes the target test_LAYER_TOPIC, and a CTest test of each
# of its test cases.
function(stiction_add_test name source)
  string(REPLACE "/" "_" target test_${name})
  add_executable(${target} ${source})
  stiction_test_flags(${target})
  target_link_libraries(${target} PRIVATE test_main)
  add_dependencies(tests ${target})
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.cmake)
  file(GENERATE OUTPUT ${script} CONTENT
       "include([[${PROJECT_SOURCE_DIR}/.cmake/discover.cmake]])
discover_test_cases(${name} [[$<TARGET_FILE:${target}>]])\n")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})
endfunction()

# Gives TARGET the path of an example's program as the macro STICTION_EXAMPLE_<NAME>.
function(stiction_test_runs_example target name)
  string(TOUPPER STICTION_EXAMPLE_${name} macro)
  target_compile_definitions(${target} PRIVATE ${macro}="$<TARGET_FILE:example_${name}>")
  add_dependencies(${target} example_${name})
endfunction()

stiction_list_folders(layers)
list(REMOVE_ITEM layers compile_fail consumer cross docs)
if(NOT STICTION_BUILD_EXAMPLES)
  list(REMOVE_ITEM layers examples)
endif()
# Unoptimised they take minutes. CI has a stage for them, with ThreadSanitizer.
if(STICTION_UNIT_TESTS_ONLY)
  list(REMOVE_ITEM layers threads)
endif()
foreach(layer IN LISTS layers)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  set(targets "")
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM topic)
    stiction_add_test(${layer}/${topic} ${source})
    list(APPEND targets test_${layer}_${topic})
  endforeach()
  # A folder's extras.cmake sees `targets`. Those it gives flags of their own it removes from the
  # list, since a precompiled header fits only the flags it was made with.
  include(${CMAKE_CURRENT_SOURCE_DIR}/${layer}/extras.cmake OPTIONAL)
  foreach(target IN LISTS targets)
    target_precompile_headers(${target} REUSE_FROM test_precompiled)
  endforeach()
endforeach()

if(NOT STICTION_UNIT_TESTS_ONLY)
  add_subdirectory(docs)
  add_subdirectory(compile_fail)
  add_test(NAME "consumer/a parent project gets the headers and none of our flags"
           COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/consumer
                   ${CMAKE_CURRENT_BINARY_DIR}/consumer --build-generator ${CMAKE_GENERATOR}
                   --build-options -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
                   --test-command consumer)
endif()
