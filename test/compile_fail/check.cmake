file(READ ${source} text)
if(NOT "\n${text}" MATCHES "\n// expect: ([^\n]+)")
  message(FATAL_ERROR "${source} has no `// expect: REGEX` line")
endif()
set(expected "${CMAKE_MATCH_1}")

list(TRANSFORM folders PREPEND -I)
execute_process(COMMAND ${compiler} -std=c++20 -fsyntax-only -w ${folders} ${source}
                RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(status EQUAL 0)
  message(FATAL_ERROR "${source} compiles, and should not")
elseif(NOT output MATCHES "${expected}")
  message(FATAL_ERROR "The compiler's message does not match `${expected}`:\n${output}")
endif()
