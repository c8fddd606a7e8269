// It needs Eigen, Hana and the target's own C library.
#include <stiction/problem/problem.hpp>

#if defined(__arm__) && defined(__GLIBC__)
#error "The host's headers are on the include path"
#endif
