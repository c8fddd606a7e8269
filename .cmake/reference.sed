# Prepares a header for Doxygen. Its opening comment becomes the file's description, as typed.
1,/^#pragma once/{
  1s|^//|/** @file\
@verbatim\
|
  s|^//||
  s|^#pragma once|@endverbatim */|
}
# Users never write the namespace of the instruction set.
/^inline namespace STICTION_ISA {/d
/^}  \/\/ namespace STICTION_ISA/d
# Template arguments in a comment are not HTML.
/^ *\/\/\/ /s|\([A-Za-z]\)<\([A-Za-z]\)|\1\\<\2|g
