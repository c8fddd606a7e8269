// Writing an FCLIB file. It is built in memory and then takes the place of any old one in one
// step, so a failure changes nothing and a file may be written over the one it was read from.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "stiction/io/detail/fclib_format.hpp"
#include "stiction/io/detail/hdf5_writer.hpp"
#include "stiction/io/fclib_file.hpp"
#include "stiction/io/fclib_read.hpp"

namespace stiction::detail {

class FclibWriter {
 public:
  explicit FclibWriter(std::string image = {}) : out_(std::move(image)) {}

  hdf5::Writer& target() { return out_; }

  void problem(const fclib::File& file) {
    const std::string top =
        std::ranges::find_if(fclib_groups, [&](const FclibGroup& group) {
          return group.form == file.form && group.rolling == has_rolling(file) &&
                 (file.dimension == group.planar_rows || file.dimension == group.spatial_rows);
        })->name;
    if (file.dimension == 0) {
      blocks(top, file.blocks);
    } else {
      out_.integer(top + "/spacedim", file.dimension);
      vector(top + "/vectors/mu", file.mu);
      if (has_rolling(file)) vector(top + "/vectors/mu_r", file.mu_r);
    }
    const Eigen::Index rows = file.rows();
    const Eigen::Index bilateral = file.bilateral_rows();
    if (file.form == fclib::Form::local) {
      matrix(top + "/W", file.W, rows, rows);
      vector(top + "/vectors/q", file.q);
      if (bilateral > 0) {
        matrix(top + "/V", file.V, rows, bilateral);
        matrix(top + "/R", file.R, bilateral, bilateral);
        vector(top + "/vectors/s", file.s);
      }
    } else {
      matrix(top + "/M", file.M, file.coordinates(), file.coordinates());
      matrix(top + "/H", file.H, file.coordinates(), rows);
      vector(top + "/vectors/f", file.f);
      vector(top + "/vectors/w", file.w);
      if (bilateral > 0) {
        matrix(top + "/G", file.G, file.coordinates(), bilateral);
        vector(top + "/vectors/b", file.b);
      }
    }
    out_.text(top + "/info/title", file.title);
    out_.text(top + "/info/description", file.description);
    out_.text(top + "/info/math_info", file.math_info);
  }

  void solution(const std::string& name, const fclib::Solution& solution) {
    vector(name + "/r", solution.r);
    vector(name + "/u", solution.u);
    if (solution.v.size() > 0) vector(name + "/v", solution.v);
    if (solution.l.size() > 0) vector(name + "/l", solution.l);
  }

 private:
  void vector(const std::string& name, const Eigen::VectorXd& x) {
    out_.array(name, x.data(), x.size());
  }

  /// As triplets. Siconos crashes on an M or H in compressed columns, and misreads such a W if a
  /// column is empty.
  void matrix(const std::string& name, fclib::Matrix a, Eigen::Index rows, Eigen::Index columns) {
    a.makeCompressed();
    std::vector<int> column_of;
    column_of.reserve(a.nonZeros());
    for (int j = 0; j < a.cols(); ++j) column_of.resize(a.outerIndexPtr()[j + 1], j);
    out_.integer(name + "/m", rows);
    out_.integer(name + "/n", columns);
    out_.integer(name + "/nz", a.nonZeros());
    out_.integer(name + "/nzmax", a.nonZeros());
    out_.array(name + "/p", column_of.data(), a.nonZeros());
    out_.array(name + "/i", a.innerIndexPtr(), a.nonZeros());
    out_.array(name + "/x", a.valuePtr(), a.nonZeros());
  }

  void blocks(const std::string& top, const std::vector<fclib::Block>& list) {
    std::vector<const fclib::Block*> patterns;
    std::vector<int> kinds;
    std::vector<double> parameters;
    for (const fclib::Block& block : list) {
      const auto same = std::ranges::find_if(patterns, [&](const fclib::Block* pattern) {
        return pattern->cone == block.cone && pattern->rows == block.rows &&
               pattern->parameters.size() == block.parameters.size();
      });
      kinds.push_back(static_cast<int>(same - patterns.begin()));
      parameters.insert(parameters.end(), block.parameters.begin(), block.parameters.end());
      if (same != patterns.end()) continue;
      const std::string name = top + "/cones/" + std::to_string(patterns.size());
      out_.text(name + "/name", block.cone);
      out_.integer(name + "/rows", block.rows);
      out_.integer(name + "/parameters", std::ssize(block.parameters));
      patterns.push_back(&block);
    }
    out_.integer(top + "/version", fclib_extension_version);
    out_.array(top + "/cones/kind", kinds.data(), std::ssize(kinds));
    out_.array(top + "/cones/parameters", parameters.data(), std::ssize(parameters));
  }

  hdf5::Writer out_;
};

}  // namespace stiction::detail

namespace stiction::fclib {

/// Refuses a file that does not pass `check`.
inline void write(const std::filesystem::path& path, const File& file) {
  detail::naming_file(path, [&] {
    check(file);
    detail::FclibWriter writer;
    writer.problem(file);
    if (file.solution) writer.solution("/solution", *file.solution);
    if (!file.guesses.empty()) {
      writer.target().integer("/guesses/number_of_guesses", std::ssize(file.guesses));
    }
    for (std::size_t i = 0; i < file.guesses.size(); ++i) {
      writer.solution("/guesses/" + std::to_string(i + 1), file.guesses[i]);
    }
    writer.target().save(path);
  });
}

/// Copies the file `from` to `to`, which may be the same, with `solution` as its /solution. Unlike
/// `read` and then `write`, this keeps all that `File` has no place for: the rest is not touched.
inline void write_solution(const std::filesystem::path& from, const std::filesystem::path& to,
                           const Solution& solution, Limits limits = {}) {
  detail::naming_file(from, [&] {
    std::string image;
    {
      detail::FclibReader reader(from, limits);
      detail::check_solution("solution", solution, reader.problem());
      image = reader.source().image();
    }
    detail::FclibWriter writer(std::move(image));
    writer.target().remove("/solution");
    writer.solution("/solution", solution);
    writer.target().save(to);
  });
}

}  // namespace stiction::fclib
