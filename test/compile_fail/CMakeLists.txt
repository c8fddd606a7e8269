# Each file here must be refused, with a message that matches its `// expect: REGEX` line.
set(folders "$<TARGET_PROPERTY:stiction,INTERFACE_INCLUDE_DIRECTORIES>")
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_test(NAME "compile_fail/${name}"
           COMMAND ${CMAKE_COMMAND} -Dcompiler=${CMAKE_CXX_COMPILER} -Dsource=${source}
                   "-Dfolders=${folders};${PROJECT_SOURCE_DIR}/test"
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
endforeach()
