stiction_inline_kernels(${targets})
set(targets "")
