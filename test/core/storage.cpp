#include "stiction/core/storage.hpp"

#include <doctest/doctest.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "stiction/core/detail/in_place.hpp"
#include "stiction/core/detail/lists.hpp"

using namespace stiction;
using detail::Arena;

TEST_CASE("a growing workspace keeps what it has handed out, and then merges its blocks") {
  Growing::Workspace first;
  std::vector<detail::Span<int>> arrays;
  Arena arena(first);
  for (int k = 0; k < 40; ++k) {
    arrays.push_back(arena.uninitialised<int>(1 + k * std::size_t{700}));
    CHECK(reinterpret_cast<std::uintptr_t>(arrays.back().data()) % 64 == 0);
    for (int& x : arrays.back()) x = k;
  }
  Growing::Workspace moved = std::move(first);
  for (int k = 0; k < 40; ++k) CHECK((arrays[k].front() == k && arrays[k].back() == k));

  Arena again(moved);
  const int* next = nullptr;
  for (const auto& array : arrays) {
    const int* const start = again.uninitialised<int>(array.size()).data();
    CHECK((next == nullptr || start == next));
    next = start + Arena::bytes<int>(array.size()) / sizeof(int);
  }
}

TEST_CASE("once an arena is full it stays failed, and its arrays are empty") {
  detail::InPlaceWorkspace<128> workspace;
  Arena arena(workspace);
  CHECK(arena.zeroed<double>(8).size() == 8);
  CHECK((arena.zeroed<double>(0).empty() && !arena.failed()));
  CHECK((arena.zeroed<double>(9).empty() && arena.failed()));
  CHECK((arena.zeroed<double>(1).empty() && arena.failed()));
  CHECK(Arena(workspace).zeroed<double>(16).size() == 16);
}

TEST_CASE("lists keep the order in which their items were added") {
  detail::HeapArena memory;
  const auto lists = detail::Lists<int>::of(memory.arena, 4, [](const auto& add) {
    for (const int item : {7, 3, 4, 11, 0}) add(item % 4, item);
  });
  REQUIRE(lists.size() == 4);
  CHECK(std::vector(lists[0].begin(), lists[0].end()) == std::vector{4, 0});
  CHECK((lists[1].empty() && lists[2].empty()));
  CHECK(std::vector(lists[3].begin(), lists[3].end()) == std::vector{7, 3, 11});
}
