/* Arm's MPS2 board with the AN386 image, as QEMU has it. There is no heap. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  RAM (rw)   : ORIGIN = 0x20000000, LENGTH = 64K
}
ENTRY(reset)

SECTIONS {
  .text : {
    KEEP(*(.vectors))
    *(.text* .rodata*)
    . = ALIGN(4);
    constructors_start = .;
    KEEP(*(SORT(.init_array.*) .init_array))
    constructors_end = .;
  } > FLASH
  .data : { *(.data*) } > RAM AT > FLASH
  .bss : { *(.bss* COMMON) . = ALIGN(8); } > RAM
  /DISCARD/ : { *(.ARM.exidx*) }
}

data_start = ADDR(.data);
data_in_flash = LOADADDR(.data);
data_size = SIZEOF(.data);
bss_start = ADDR(.bss);
bss_size = SIZEOF(.bss);
stack_bottom = bss_start + bss_size;
stack_top = ORIGIN(RAM) + LENGTH(RAM);
