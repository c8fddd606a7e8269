#include <cstdio>

bool narrow();
bool wide();

int main() {
  const bool has_avx2 = __builtin_cpu_supports("avx2") != 0;
  std::puts(has_avx2 ? "SSE2 and AVX2" : "SSE2 alone");
  return narrow() && (!has_avx2 || wide()) ? 0 : 1;
}
