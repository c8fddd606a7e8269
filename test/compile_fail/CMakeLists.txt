# A test for each `#ifdef NAME` in these files. They share one parse of the library's headers.
set(folders "$<TARGET_PROPERTY:stiction::stiction,INTERFACE_INCLUDE_DIRECTORIES>")
set(compile ${CMAKE_CXX_COMPILER} -std=c++20 -w "-I$<JOIN:${folders},$<SEMICOLON>-I>")
set(parsed ${CMAKE_CURRENT_BINARY_DIR}/parsed.hpp)
file(CONFIGURE OUTPUT ${parsed} CONTENT "#include \"stiction/stiction.hpp\"\n")
add_custom_command(OUTPUT ${parsed}.gch
                   COMMAND ${compile} -MD -MT ${parsed}.gch -MF ${parsed}.d -xc++-header ${parsed}
                           -o ${parsed}.gch
                   DEPFILE ${parsed}.d COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(compile_fail_headers DEPENDS ${parsed}.gch)
add_dependencies(tests compile_fail_headers)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} names REGEX "^#ifdef ")
  list(TRANSFORM names REPLACE "^#ifdef " "")
  foreach(name IN LISTS names)
    string(REPLACE "_" " " words ${name})
    add_test(NAME "compile_fail: ${words}"
             COMMAND ${CMAKE_COMMAND} "-Dcompile=${compile};-include;${parsed}" -Dsource=${source}
                     -Dname=${name} -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
  endforeach()
endforeach()
