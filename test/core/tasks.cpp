#include "stiction/core/detail/tasks.hpp"

#include <doctest/doctest.h>

#include <vector>

#include "support/backwards.hpp"

using namespace stiction;
using detail::Piece;

TEST_CASE_TEMPLATE("pieces cover a loop once, and are collected in order", E, Serial,
                   test::Backwards) {
  for (const int count : {0, 1, 10, 15, 16, 25, 26, 640, 641, 2000}) {
    CAPTURE(count);
    std::vector<int> visits(count);
    int next = 0;
    const auto work = [&](Piece piece) {
      for (int i = piece.begin; i < piece.end; ++i) ++visits[i];
      return piece.end;
    };
    CHECK(detail::map_in_order(E{}, {count, 10}, work, [&](Piece piece, int end) {
      CHECK((piece.begin == next && piece.end == end && piece.slot < detail::wave_size));
      CHECK((end - next <= 15 && (end - next > 5 || count <= 5)));
      next = end;
      return Status{};
    }));
    CHECK(next == count);
    CHECK(visits == std::vector<int>(count, 1));
  }
}

TEST_CASE_TEMPLATE("the earliest refusal wins", E, Serial, test::Backwards) {
  const Status status = detail::for_each_piece(E{}, {1000, 10}, [](Piece piece) {
    return piece.begin >= 30 ? Status{Code::bad_value, piece.begin} : Status{};
  });
  CHECK((status.code == Code::bad_value && status.index == 30));
}
