// From reset to main on a Cortex-M4F, and out again through semihosting.
  .syntax unified
  .thumb

  .equ CPACR, 0xE000ED88
  .equ TIMER, 0x40000000
  .equ PAINT, 0xA5C3E187
  .equ SYS_WRITE0, 0x04
  .equ SYS_EXIT, 0x18
  .equ EXIT_NORMALLY, 0x20026
  .equ EXIT_WITH_ERROR, 0x20023

  .section .vectors, "a"
  .word stack_top, reset
  .rept 14
  .word fault
  .endr

  .text
  .global reset, write_text, stack_bytes_used, timer_ticks

  .thumb_func
reset:
  ldr r0, =CPACR  // Switches the FPU on.
  mov r1, #0xF << 20
  str r1, [r0]
  dsb
  isb

  ldr r0, =TIMER  // It counts down at 25 MHz: sets its value and its reload, and starts it.
  mov r1, #-1
  str r1, [r0, #4]
  str r1, [r0, #8]
  movs r1, #1
  str r1, [r0]

  ldr r0, =data_start
  ldr r1, =data_in_flash
  ldr r2, =data_size
  bl memcpy
  ldr r0, =bss_start
  movs r1, #0
  ldr r2, =bss_size
  bl memset

  ldr r0, =stack_bottom  // Paints the stack, to see later how deep it got.
  ldr r1, =PAINT
  mov r2, sp
1:str r1, [r0], #4
  cmp r0, r2
  blo 1b

  ldr r4, =constructors_start
  ldr r5, =constructors_end
2:cmp r4, r5
  beq 3f
  ldr r0, [r4], #4
  blx r0
  b 2b

3:bl main
  ldr r1, =EXIT_NORMALLY
  b 4f

  .thumb_func
fault:
  ldr r1, =EXIT_WITH_ERROR
4:movs r0, #SYS_EXIT
  bkpt 0xAB

  .thumb_func
write_text:
  mov r1, r0
  movs r0, #SYS_WRITE0
  bkpt 0xAB
  bx lr

  .thumb_func
stack_bytes_used:
  ldr r0, =stack_bottom
  ldr r1, =PAINT
1:ldr r2, [r0], #4
  cmp r2, r1
  beq 1b
  ldr r1, =stack_top + 4
  subs r0, r1, r0
  bx lr

  .thumb_func
timer_ticks:
  ldr r0, =TIMER
  ldr r0, [r0, #4]
  mvns r0, r0
  bx lr
