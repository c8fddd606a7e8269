// Stands before the compiler's own header in the project's programs, whichever file includes that
// first. See stiction/core/detail/intrinsics.hpp.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include_next <immintrin.h>
#pragma GCC diagnostic pop
