// What an example leaves behind: files, a progress line and its figures. Failures throw.
#pragma once

#include <chrono>
#include <concepts>
#include <string>
#include <string_view>

namespace example {

/// Creates the folder and its parents.
void make_folder(const std::string& path);

/// Replaces the file in one step, so that a failure leaves the old one. Creates its folder.
void write_file(const std::string& path, std::string_view content);

/// The shortest text that reads back as the same number.
std::string to_text(double value);

/// Throws if standard output did not take all that was printed, as on a full disk.
void flush_output();

/// Prints a `name: value` line; a real number gets six digits.
void print_figure(std::string_view name, std::string_view value);
void print_figure(std::string_view name, double value);
template <std::integral Integer>
void print_figure(std::string_view name, Integer value) {
  print_figure(name, std::to_string(value));
}

/// A line on standard error, redrawn in place on a terminal. A log gets one line a quarter.
class Progress {
 public:
  Progress(std::string label, double total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Cheap enough for every step. The line ends when `done` reaches the total.
  void update(double done, std::string_view note = {});

 private:
  using Clock = std::chrono::steady_clock;
  std::string label_;
  double total_;
  bool terminal_;
  bool line_open_ = false;
  int quarters_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_;
};

}  // namespace example
