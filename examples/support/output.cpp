#include "support/output.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "stiction/io/replace_file.hpp"

namespace example {

void make_folder(const std::string& path) {
  std::error_code error;
  if (!path.empty()) std::filesystem::create_directories(path, error);
  if (error) throw std::runtime_error("cannot create the folder " + path + ": " + error.message());
}

void write_file(const std::string& path, std::string_view content) {
  make_folder(std::filesystem::path(path).parent_path().string());
  stiction::replace_file(path, content);
}

std::string to_text(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

void flush_output() {
  if (std::cout.flush()) return;
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

void print_figure(std::string_view name, std::string_view value) {
  std::cout << name << ": " << value << '\n';
  flush_output();
}

void print_figure(std::string_view name, double value) {
  print_figure(name, (std::ostringstream() << value).str());
}

Progress::Progress(std::string label, double total)
    : label_(std::move(label)), total_(total), terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (line_open_) std::cerr << '\n';
}

void Progress::update(double done, std::string_view note) {
  if (quarters_ == 4) return;
  const double share = total_ > 0 && done < total_ ? std::max(done / total_, 0.0) : 1.0;
  const auto now = Clock::now();
  const int quarters = static_cast<int>(4 * share);
  const bool redraw = terminal_ && now - drawn_ > std::chrono::milliseconds(100);
  if (quarters <= quarters_ && !redraw) return;
  quarters_ = quarters;
  drawn_ = now;

  const double seconds = std::chrono::duration<double>(now - start_).count();
  std::ostringstream line;
  line << label_ << ' ' << std::setw(3) << static_cast<int>(100 * share) << "%  " << std::fixed
       << std::setprecision(1) << seconds << " s";
  if (share > 0 && share < 1) line << ", " << seconds * (1 - share) / share << " s left";
  if (!note.empty()) line << "  " << note;
  line_open_ = terminal_ && quarters < 4;
  std::cerr << (terminal_ ? "\r\033[K" : "") << line.str() << (line_open_ ? "" : "\n");
}

}  // namespace example
