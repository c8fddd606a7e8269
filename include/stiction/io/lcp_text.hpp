// An LCP as text: a line with the size n, the n rows of F, then f as one row or one column.
//
// Spaces, tabs, commas or semicolons part the numbers. Blank lines, any line ending, a byte-order
// mark (UTF-8 or UTF-16) and the quotes and trailing empty cells of a spreadsheet are passed over.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "stiction/core/eigen.hpp"
#include "stiction/io/detail/decimal.hpp"

namespace stiction {

struct LcpData {
  Eigen::MatrixXd matrix;  ///< F
  Eigen::VectorXd vector;  ///< f
};

namespace detail {

/// Without its byte-order mark, and with \n for every line ending and a space for a no-break one.
inline std::string plain_text(std::string_view bytes) {
  std::string narrow;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    const std::size_t low = bytes[0] == '\xFF' ? 0 : 1;
    for (std::size_t i = 2; i + 1 < bytes.size(); i += 2) {
      const char c = bytes[i + 1 - low] == 0 ? bytes[i + low] : '?';
      narrow += c == '\xA0' ? ' ' : c;
    }
    if (bytes.size() % 2 != 0) narrow += '?';
    bytes = narrow;
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  if (bytes.ends_with('\x1A')) bytes.remove_suffix(1);
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const bool no_break = bytes.substr(i).starts_with("\xC2\xA0");
    text += no_break ? ' ' : bytes[i] == '\r' ? '\n' : bytes[i];
    if (no_break || bytes.substr(i).starts_with("\r\n")) ++i;
  }
  return text;
}

/// The lines of a text that hold numbers.
class NumberLines {
 public:
  NumberLines(std::string_view bytes, std::string_view name)
      : text_(plain_text(bytes)), name_(name) {}

  /// Empty at the end of the text.
  std::vector<double> next() {
    std::vector<double> numbers;
    while (numbers.empty() && position_ < text_.size()) {
      const std::size_t end = (std::min)(text_.find('\n', position_), text_.size());
      ++line_;
      numbers = split(std::string_view(text_).substr(position_, end - position_));
      position_ = end + 1;
    }
    return numbers;
  }

  [[noreturn]] void fail(const std::string& cause) const {
    throw std::runtime_error(name_ + ": line " + std::to_string((std::max)(line_, 1L)) + ": " +
                             cause);
  }

 private:
  std::vector<double> split(std::string_view line) const {
    constexpr std::string_view separators = " \t\f,;";
    std::vector<double> numbers;
    bool by_commas = false;
    for (std::size_t end = 0, start = 0;
         (start = line.find_first_not_of(separators, end)) != std::string_view::npos;) {
      const std::string_view between = line.substr(end, start - end);
      end = (std::min)(line.find_first_of(separators, start), line.size());
      std::string_view word = line.substr(start, end - start);
      const auto marks = std::ranges::count(between, ',') + std::ranges::count(between, ';');
      if (marks > (numbers.empty() ? 0 : 1)) fail("a cell is empty; write 0 for a zero");
      const bool comma = between.find(',') != std::string_view::npos;
      if (numbers.size() == 1) by_commas = comma;
      // "1,5 2" may be three numbers or two.
      if (numbers.size() > 1 && comma != by_commas) {
        fail("commas are mixed with other separators; write decimals with a point");
      }
      if (word.size() > 2 && word.front() == '"' && word.back() == '"') {
        word = word.substr(1, word.size() - 2);
      }
      numbers.push_back(number(word));
    }
    return numbers;
  }

  double number(std::string_view word) const {
    double value = 0;
    const std::errc error = parse_decimal(word, value);
    if (error == std::errc()) return value;
    std::string shown(word.substr(0, 40));
    std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
    const bool too_far = error == std::errc::result_out_of_range;
    fail('"' + shown + (too_far ? "\" is out of range" : "\" is not a finite number"));
  }

  std::string text_, name_;
  std::size_t position_ = 0;
  long line_ = 0;
};

}  // namespace detail

/// Throws std::runtime_error with `name`, the line and the cause.
inline LcpData parse_lcp(std::string_view text, std::string_view name = "LCP") {
  detail::NumberLines lines(text, name);
  std::vector<double> row = lines.next();
  if (row.size() != 1 || row[0] < 1 || row[0] > 1e9 || row[0] != std::floor(row[0])) {
    lines.fail("expected the size alone, a whole number of at least 1");
  }
  const auto n = static_cast<std::size_t>(row[0]);

  std::vector<double> entries;
  const auto take = [&](std::size_t count, const std::string& what) {
    if (row.empty()) lines.fail("the text ends before " + what);
    if (row.size() != count) {
      lines.fail(what + " has " + std::to_string(row.size()) + " numbers, not " +
                 std::to_string(count));
    }
    entries.insert(entries.end(), row.begin(), row.end());
    row = lines.next();
  };
  row = lines.next();
  for (std::size_t i = 1; i <= n; ++i) take(n, "row " + std::to_string(i) + " of the matrix");
  if (row.size() == 1) {
    for (std::size_t i = 1; i <= n; ++i) take(1, "entry " + std::to_string(i) + " of the vector");
  } else {
    take(n, "the vector");
  }
  if (!row.empty()) lines.fail("more numbers follow the vector");

  const auto size = static_cast<Eigen::Index>(n);
  LcpData data{Eigen::MatrixXd(size, size), Eigen::VectorXd(size)};
  for (Eigen::Index j = 0; j < size; ++j) {
    for (Eigen::Index i = 0; i < size; ++i) data.matrix(i, j) = entries[i * n + j];
    data.vector[j] = entries[n * n + j];
  }
  return data;
}

/// Throws as parse_lcp does, or std::system_error if the file cannot be read.
inline LcpData read_lcp(const std::filesystem::path& path) {
  std::error_code error;
  const bool folder = std::filesystem::is_directory(path, error);
  std::ifstream file(path, std::ios::binary);
  if (folder || !file) {
    throw std::system_error(folder ? EISDIR : errno, std::generic_category(),
                            "cannot read " + path.string());
  }
  return parse_lcp(std::string(std::istreambuf_iterator<char>(file), {}), path.string());
}

}  // namespace stiction
