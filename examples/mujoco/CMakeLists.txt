# Left out where MuJoCo is absent, unless it is asked for by name.
if(STICTION_ONLY)
  set(needed REQUIRED)
endif()
set(prefix ${STICTION_CONDA_ROOT}/libmujoco)
find_package(mujoco 3.12 CONFIG QUIET ${needed} HINTS ${prefix})
if(mujoco_FOUND)
  stiction_add_program(example_mujoco)
  target_link_libraries(example_mujoco PRIVATE mujoco::mujoco)
  # It needs the newer C++ runtime that lies beside it.
  target_link_directories(example_mujoco PRIVATE ${prefix}/lib)
endif()
