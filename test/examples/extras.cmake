# A test named after an example gets that program's path: STICTION_EXAMPLE_SOLVE for solve.cpp.
foreach(target IN LISTS targets)
  target_link_libraries(${target} PRIVATE example_support)
  string(REPLACE test_examples_ "" name ${target})
  if(TARGET example_${name})
    stiction_test_runs_example(${target} ${name})
  endif()
endforeach()
