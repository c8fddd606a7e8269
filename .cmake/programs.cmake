# How the project's own tests, examples and benchmarks are compiled. None of it reaches a consumer.
include(CheckCXXCompilerFlag)

set(STICTION_PROBLEMS "" CACHE PATH "Folder with the fclib/ and lcp/ problem collections")
set(STICTION_ONLY "" CACHE STRING "Configure only these examples or benchmarks")
set(STICTION_OPTIMIZATION "" CACHE STRING "Replaces -O1 for tests and -O2 for other programs")
set(STICTION_CONDA_ROOT "" CACHE PATH "Folder with one prefix for each conda-forge package")
option(STICTION_WERROR "Treat warnings in the project's own programs as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/warnings STICTION_WARNINGS)
if(STICTION_WERROR)
  list(APPEND STICTION_WARNINGS -Werror)
endif()
option(STICTION_QUICK_PROGRAMS "Do not optimise the programs that no test runs" OFF)
set(STICTION_ARCH "" CACHE STRING "The -march of the programs, if not native")
if(NOT STICTION_ARCH)
  set(STICTION_ARCH native)
endif()
string(MAKE_C_IDENTIFIER STICTION_HAS_MARCH_${STICTION_ARCH} stiction_has_march)
check_cxx_compiler_flag(-march=${STICTION_ARCH} ${stiction_has_march})

# Starts a program on several ranks of this machine.
set(stiction_on_ranks ${PROJECT_SOURCE_DIR}/examples/support/on_ranks)

# stiction_own_target(TARGET [TEST] [PORTABLE])
# TEST keeps assertions and optimises less. PORTABLE leaves out -march=native, for code that
# shares Eigen objects with a prebuilt library.
function(stiction_own_target target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "TEST;PORTABLE" "" "")
  if(STICTION_OPTIMIZATION)
    set(level ${STICTION_OPTIMIZATION})
  elseif(arg_TEST)
    set(level -O1)
  else()
    set(level -O2)
  endif()
  target_link_libraries(${target} PRIVATE stiction::stiction)
  target_compile_options(${target} PRIVATE ${level} ${STICTION_WARNINGS})
  target_compile_definitions(${target} PRIVATE STICTION_PROBLEMS="${STICTION_PROBLEMS}")
  if(NOT arg_TEST)
    target_compile_definitions(${target} PRIVATE NDEBUG)
  endif()
  if(${stiction_has_march} AND NOT arg_PORTABLE)
    target_compile_options(${target} PRIVATE -march=${STICTION_ARCH})
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # The AVX-512 header of g++ 12 has `__Y = __Y`. The pragmas of core/detail/intrinsics.hpp come too
    # late in a program that includes Eigen first, and a precompiled header forgets them.
    target_compile_options(${target} PRIVATE -Wno-init-self)
    # These take a tenth off the time to compile the tests.
    if(STICTION_OPTIMIZATION MATCHES "^-Og")
      target_compile_options(${target} PRIVATE -pipe --param=ggc-min-heapsize=1000000
                                               -fira-algorithm=priority)
    endif()
  endif()
endfunction()

# The test preset optimises lightly, which compiles a third faster. These targets get the kernels as
# users do, inlined and unrolled: they test those kernels, or would run too long.
function(stiction_inline_kernels)
  if(STICTION_OPTIMIZATION MATCHES "^-Og")
    foreach(target IN LISTS ARGN)
      target_compile_options(${target} PRIVATE -O1 -USTICTION_NO_FORCED_INLINING)
    endforeach()
  endif()
endfunction()

# The names of the folders in the current source folder.
function(stiction_list_folders result)
  file(GLOB entries RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *)
  set(folders "")
  foreach(entry IN LISTS entries)
    if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${entry} AND NOT entry STREQUAL "support")
      list(APPEND folders ${entry})
    endif()
  endforeach()
  set(${result} ${folders} PARENT_SCOPE)
endfunction()

# stiction_add_program(TARGET [PORTABLE] [SOURCES...]), in a folder of examples/ or bench/.
# The sources default to the folder's *.cpp. The target example_NAME or bench_NAME is the one that
# `run NAME` builds and starts; all of a folder's programs end up side by side.
function(stiction_add_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "PORTABLE" "" "")
  set(sources ${arg_UNPARSED_ARGUMENTS})
  if(NOT sources)
    file(GLOB sources CONFIGURE_DEPENDS ${program_folder}/*.cpp)
  endif()
  add_executable(${target} ${sources})
  if(arg_PORTABLE)
    stiction_own_target(${target} PORTABLE)
  else()
    stiction_own_target(${target})
  endif()
  target_link_libraries(${target} PRIVATE ${program_kind}_support)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_dependencies(all_${program_kind}_programs ${target})
endfunction()

# One program for each folder here, or whatever the folder's own CMakeLists.txt adds.
function(stiction_add_program_folders program_kind)
  add_custom_target(all_${program_kind}_programs)
  stiction_list_folders(names)
  foreach(name IN LISTS names)
    if(STICTION_ONLY AND NOT name IN_LIST STICTION_ONLY)
      continue()
    endif()
    set(program_folder ${CMAKE_CURRENT_SOURCE_DIR}/${name})
    unset(STICTION_OPTIMIZATION)  # Back to the cache's.
    if(STICTION_QUICK_PROGRAMS AND NOT EXISTS ${PROJECT_SOURCE_DIR}/test/examples/${name}.cpp)
      set(STICTION_OPTIMIZATION -O0)
    endif()
    file(GLOB sources CONFIGURE_DEPENDS ${program_folder}/*.cpp)
    if(EXISTS ${program_folder}/CMakeLists.txt)
      add_subdirectory(${name})
    elseif(sources)
      stiction_add_program(${program_kind}_${name})
    endif()
  endforeach()
endfunction()
