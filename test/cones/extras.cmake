stiction_inline_kernels(${targets})
