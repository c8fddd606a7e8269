// An executor over OpenMP. Link the CMake target stiction::openmp, or compile with -fopenmp.
#pragma once

#if defined(_OPENMP)
#include <omp.h>
#endif

namespace stiction {

struct OpenMp {
  /// 0 leaves the count to OpenMP.
  int threads = 0;

  template <class Task>
  void run([[maybe_unused]] int count, [[maybe_unused]] const Task& task) const {
#if defined(_OPENMP)
#pragma omp parallel for schedule(dynamic) \
    num_threads(threads > 0 ? threads : omp_get_max_threads())
    for (int i = 0; i < count; ++i) task(i);
#else
    static_assert(sizeof(Task) == 0, "stiction: OpenMp needs the target stiction::openmp");
#endif
  }
};

}  // namespace stiction
