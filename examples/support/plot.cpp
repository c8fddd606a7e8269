#include "support/plot.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "support/gnuplot.hpp"
#include "support/output.hpp"

namespace example {
namespace {

std::string csv_cell(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string axis(const std::string& name, const std::string& label, bool log) {
  return "set " + name + "label " + gnuplot_string(label) + "\n" +
         (log ? "set logscale " + name + "\nset format " + name + " '%g'\n" : "");
}

std::string appearance(Style style, std::size_t series) {
  // Okabe and Ito's colours, which colour-blind readers can tell apart.
  constexpr std::array colours{"0072b2", "d55e00", "009e73", "cc79a7",
                               "e69f00", "56b4e9", "000000"};
  constexpr std::array styles{"lines", "points", "linespoints"};
  std::string text = std::string(" with ") + styles.at(static_cast<std::size_t>(style)) +
                     " linewidth 2 linecolor rgb '#" + colours.at(series % colours.size()) + "'";
  if (style != Style::lines) text += " pointtype " + std::to_string(5 + (2 * ((series + 1) % 5)));
  if (style != Style::points) text += " dashtype " + std::to_string(1 + (series / colours.size()));
  return text;
}

bool drawable(double value, bool log) { return std::isfinite(value) && (!log || value > 0); }

}  // namespace

Table::Table(std::vector<std::string> columns) : columns_(std::move(columns)) {
  if (columns_.empty()) throw std::invalid_argument("a table needs a column");
}

void Table::add(const std::vector<double>& row) {
  if (row.size() != columns_.size()) {
    throw std::invalid_argument("a row of " + std::to_string(row.size()) + " values for " +
                                std::to_string(columns_.size()) + " columns");
  }
  rows_.push_back(row);
}

std::size_t Table::column(const std::string& name) const {
  const auto found = std::find(columns_.begin(), columns_.end(), name);
  if (found == columns_.end()) throw std::invalid_argument("the table has no column " + name);
  return found - columns_.begin();
}

void Table::write_csv(const std::string& path) const {
  std::string text;
  for (const std::string& name : columns_) text += csv_cell(name) + ',';
  text.back() = '\n';
  for (const auto& row : rows_) {
    for (const double value : row) text += (std::isnan(value) ? "" : to_text(value)) + ',';
    text.back() = '\n';
  }
  write_file(path, text);
}

void Table::write_png(const std::string& path, const Plot& plot) const {
  const std::size_t x = plot.x.empty() ? 0 : column(plot.x);
  std::vector<std::size_t> series;
  series.reserve(columns_.size());
  for (const std::string& name : plot.y) series.push_back(column(name));
  for (std::size_t y = 0; plot.y.empty() && y < columns_.size(); ++y) {
    if (y != x) series.push_back(y);
  }

  std::string curves;
  std::string data;
  for (std::size_t i = 0; i < series.size(); ++i) {
    std::string points;
    for (const auto& row : rows_) {
      if (drawable(row[x], plot.log_x) && drawable(row[series[i]], plot.log_y)) {
        points += to_text(row[x]) + ' ' + to_text(row[series[i]]) + '\n';
      }
    }
    if (points.empty()) continue;
    data += points + "e\n";
    curves += curves.empty() ? "plot " : ", ";
    curves += "'-' using 1:2 title " + gnuplot_string(columns_[series[i]]);
    curves += appearance(plot.style, i);
  }
  // A run too short to give a point has not failed.
  if (curves.empty()) {
    curves = "set label 'no values' at graph 0.5, 0.5 center\nplot [1:10] [1:10] NaN notitle";
  }

  const bool single = series.size() == 1;
  const std::string& x_label = plot.x_label.empty() ? columns_[x] : plot.x_label;
  const std::string& y_label = plot.y_label.empty() && single ? columns_[series[0]] : plot.y_label;
  run_gnuplot(path, 960, 600,
              "set title " + gnuplot_string(plot.title) + " font ',13'\n" +
                  axis("x", x_label, plot.log_x) + axis("y", y_label, plot.log_y) +
                  "set border 3\nset tics nomirror out\nset grid linetype 1 linecolor '#e4e4e4'\n" +
                  (single ? "unset key\n" : "set key outside Left reverse\n") + curves + "\n" +
                  data);
}

void Table::write(const std::string& stem, const Plot& plot) const {
  write_csv(stem + ".csv");
  write_png(stem + ".png", plot);
}

}  // namespace example
