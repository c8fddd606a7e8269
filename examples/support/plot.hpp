// Named columns of numbers, written as CSV and plotted by gnuplot.
//
//   Table table({"time", "energy"});
//   table.add({0.1, 2.5});
//   table.write(folder + "/energy", {.title = "Energy", .log_y = true});  // .csv and .png
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace example {

enum class Style : std::uint8_t { lines, points, lines_and_points };

struct Plot {
  std::string title{};
  /// The column along x; the first if empty.
  std::string x{};
  /// A series for each of these columns; all but x if empty.
  std::vector<std::string> y{};
  /// By default the column's name, where the axis shows only one.
  std::string x_label{};
  std::string y_label{};
  bool log_x = false;
  bool log_y = false;
  Style style = Style::lines;
};

class Table {
 public:
  explicit Table(std::vector<std::string> columns);

  /// One value a column. NaN means none: an empty cell, which the plot passes over.
  void add(const std::vector<double>& row);

  void write_csv(const std::string& path) const;
  /// Infinities, and what is not positive on a log axis, are left out.
  void write_png(const std::string& path, const Plot& plot = {}) const;
  /// `stem`.csv, and then `stem`.png.
  void write(const std::string& stem, const Plot& plot = {}) const;

 private:
  std::size_t column(const std::string& name) const;

  std::vector<std::string> columns_;
  std::vector<std::vector<double>> rows_;
};

}  // namespace example
