// The board's timer, and the debugger's console.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

extern "C" {  // In start.S.
void write_text(const char* text);
std::uint32_t stack_bytes_used();
std::uint32_t timer_ticks();
}

namespace board {

inline std::uint32_t total_ticks = 0, most_ticks = 0, laps = 0;

/// Returns work(), and notes how long it took.
inline constexpr auto timed = [](const auto& work) {
  const std::uint32_t start = timer_ticks();
  const auto result = work();
  const std::uint32_t ticks = timer_ticks() - start;
  total_ticks += ticks;
  most_ticks = ticks > most_ticks ? ticks : most_ticks;
  ++laps;
  return result;
};

inline void write_word(std::uint32_t word) {
  std::array<char, 10> line{};
  for (int i = 0; i < 8; ++i) line[i] = "0123456789abcdef"[word >> (28 - 4 * i) & 15U];
  line[8] = '\n';
  write_text(line.data());
}

/// A hexadecimal word a line: those of `what`, the stack's depth, and the mean and the worst lap.
template <class Report>
void report(const Report& what) {
  using Words = std::array<std::uint32_t, sizeof(Report) / 4>;
  for (const std::uint32_t word : std::bit_cast<Words>(what)) write_word(word);
  for (const std::uint32_t word : {stack_bytes_used(), total_ticks / laps, most_ticks})
    write_word(word);
}

}  // namespace board
