// Reads a decimal number in any locale. It takes a stream, since libc++ 19 has no std::from_chars
// for floats.
#pragma once

#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <locale>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>

namespace stiction::detail {

/// The whole word must be the number. Without an error, `value` is finite.
inline std::errc parse_decimal(std::string_view word, double& value) {
  // Some streams would take "nan", "inf" and hexadecimals, or read on past an exponent.
  const std::size_t exponent = word.find_first_of("eE");
  if (word.find_first_not_of("0123456789+-.eE") != word.npos ||
      (exponent != word.npos && word.find_first_not_of("0123456789", exponent + 2) != word.npos)) {
    return std::errc::invalid_argument;
  }
  std::istringstream stream{std::string(word)};
  stream.imbue(std::locale::classic());
  errno = 0;
  stream >> value;
  if (!stream.eof()) return std::errc::invalid_argument;
  if (errno != ERANGE) return stream.fail() ? std::errc::invalid_argument : std::errc();
  // A subnormal number sets ERANGE too. Its bits tell it from 0 even under flush-to-zero.
  const std::uint64_t magnitude = std::bit_cast<std::uint64_t>(value) << 1U;
  const bool subnormal = magnitude != 0 && value > -1 && value < 1;
  return subnormal ? std::errc() : std::errc::result_out_of_range;
}

}  // namespace stiction::detail
