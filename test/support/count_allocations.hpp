// Counts calls of malloc and its kin, which operator new and Eigen both end in. One source file of
// a program may include this.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdlib>

namespace test {
inline volatile long allocations = 0;

inline void count_allocation() { allocations = allocations + 1; }
}  // namespace test

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TEST_ADDRESS_SANITIZER
#endif
#endif

#if defined(TEST_ADDRESS_SANITIZER) || defined(__SANITIZE_ADDRESS__)

// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" void __sanitizer_malloc_hook(const volatile void* /*block*/, std::size_t /*size*/) {
  test::count_allocation();
}

#elif defined(__GLIBC__)

// NOLINTBEGIN(misc-definitions-in-headers)
extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

void* malloc(std::size_t size) noexcept {
  test::count_allocation();
  return __libc_malloc(size);
}
void* calloc(std::size_t count, std::size_t size) noexcept {
  test::count_allocation();
  return __libc_calloc(count, size);
}
void* realloc(void* block, std::size_t size) noexcept {
  test::count_allocation();
  return __libc_realloc(block, size);
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  test::count_allocation();
  return __libc_memalign(alignment, size);
}
int posix_memalign(void** block, std::size_t alignment, std::size_t size) noexcept {
  *block = aligned_alloc(alignment, size);
  return *block == nullptr ? ENOMEM : 0;
}
}
// NOLINTEND(misc-definitions-in-headers)

#else
#define TEST_CANNOT_COUNT_ALLOCATIONS
#endif

namespace test {

long allocations_in(const auto& work) {
  const long before = allocations;
  work();
  return allocations - before;
}

}  // namespace test
