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
set(processor -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard)
set(flags_.c -xc -std=c11 -Wall -Wextra)
set(flags_.cpp -std=c++20 -fno-exceptions -fno-rtti ${STICTION_WARNINGS} -Wno-psabi
               -I${PROJECT_SOURCE_DIR}/include -isystem ${eigen} -isystem ${CMAKE_CURRENT_BINARY_DIR})

# add_object(NAME SOURCE [FLAG...]) makes NAME.o.
function(add_object name source)
  cmake_path(GET source EXTENSION language)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${STICTION_ARM_COMPILER} ${processor} ${flags_${language}} ${ARGN} -DNDEBUG
            -fno-math-errno -ffunction-sections -fdata-sections -Wdouble-promotion
            -MD -MT ${object} -MF ${object}.d -c ${folder}/${source} -o ${object}
    DEPENDS ${folder}/${source}
    DEPFILE ${object}.d
    VERBATIM)
endfunction()

# The same, and links it to NAME.elf, with the objects in `shared`.
macro(add_firmware name)
  add_object(${name} ${ARGN})
  add_custom_command(
    OUTPUT ${name}.elf
    COMMAND ${STICTION_ARM_COMPILER} ${processor} --specs=nano.specs -nostartfiles -Wl,--gc-sections
            -T ${folder}/mps2.ld ${folder}/start.S ${shared} ${name}.o -o ${name}.elf
    DEPENDS ${folder}/start.S ${folder}/mps2.ld ${shared} ${CMAKE_CURRENT_BINARY_DIR}/${name}.o
    VERBATIM)
  list(APPEND firmwares ${CMAKE_CURRENT_BINARY_DIR}/${name}.elf)
endmacro()

add_firmware(gripper gripper.cpp -Os)
add_firmware(quadruped quadruped.cpp -Os)

add_object(cube cube.cpp -O2)
set(shared ${CMAKE_CURRENT_BINARY_DIR}/cube.o)
add_firmware(unsolved cube_unsolved.c -O2)
add_firmware(by_hand cube_by_hand.c -O2)
add_firmware(bare cube_by_library.cpp -O2 -DBARE)
add_firmware(bare_small cube_by_library.cpp -Os -DBARE)
add_firmware(default cube_by_library.cpp -O2)
add_firmware(default_small cube_by_library.cpp -Os)

stiction_add_program(example_embedded main.cpp ${firmwares})
target_compile_definitions(example_embedded PRIVATE FIRMWARE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
