# Left out where the cross-compiler is absent, unless it is asked for by name.
if(STICTION_ONLY)
  set(needed REQUIRED)
endif()
find_program(STICTION_ARM_COMPILER arm-none-eabi-g++ ${needed})
if(NOT STICTION_ARM_COMPILER)
  return()
endif()

# The cross-compiler must see Hana, and none of the host's headers that lie beside it.
file(CREATE_LINK ${STICTION_HANA_INCLUDE_DIR}/boost ${CMAKE_CURRENT_BINARY_DIR}/boost SYMBOLIC)
get_target_property(eigen Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)

set(folder ${CMAKE_CURRENT_SOURCE_DIR}/firmware)
set(firmware ${CMAKE_CURRENT_BINARY_DIR}/firmware.elf)
set(processor -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard)
add_custom_command(
  OUTPUT ${firmware}
  COMMAND ${STICTION_ARM_COMPILER} ${processor} -std=c++20 -Os -DNDEBUG -fno-exceptions -fno-rtti
          -fno-math-errno -ffunction-sections -fdata-sections ${STICTION_WARNINGS}
          -Wdouble-promotion -Wno-psabi -I${PROJECT_SOURCE_DIR}/include -isystem ${eigen}
          -isystem ${CMAKE_CURRENT_BINARY_DIR} -MD -MT ${firmware} -MF ${firmware}.d
          -c ${folder}/firmware.cpp -o firmware.o
  COMMAND ${STICTION_ARM_COMPILER} ${processor} --specs=nano.specs -nostartfiles -Wl,--gc-sections
          -T ${folder}/mps2.ld ${folder}/start.S firmware.o -o ${firmware}
  DEPENDS ${folder}/firmware.cpp ${folder}/start.S ${folder}/mps2.ld
  DEPFILE ${firmware}.d
  VERBATIM)

stiction_add_program(example_embedded main.cpp ${firmware})
target_compile_definitions(example_embedded PRIVATE FIRMWARE="${firmware}")
