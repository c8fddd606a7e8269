// Reading an FCLIB file. The vectors come first and fix the sizes that the matrices must have, so
// no number in the file is believed before something stored backs it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "stiction/io/detail/fclib_format.hpp"
#include "stiction/io/detail/hdf5.hpp"
#include "stiction/io/fclib_file.hpp"

namespace stiction::fclib {

struct Limits {
  /// The most that the file's arrays may come to in memory.
  std::size_t bytes = std::size_t{1} << 30;
};

}  // namespace stiction::fclib

namespace stiction::detail {

class FclibReader {
 public:
  FclibReader(const std::filesystem::path& path, fclib::Limits limits) : in_(path, limits.bytes) {}

  const hdf5::Reader& source() const { return in_; }

  fclib::File problem() {
    const FclibGroup& group = find_group();
    const std::string top = group.name;
    fclib::File file{.form = group.form, .dimension = 0};
    if (group.spatial_rows == 0) {
      file.blocks = blocks(top);
    } else {
      friction(group, file);
    }
    const Eigen::Index rows = check_cones(file);
    const auto any_of = [&](std::initializer_list<const char*> names) {
      return std::ranges::any_of(names, [&](const char* name) { return in_.has(top + name); });
    };
    if (file.form == fclib::Form::local) {
      file.q = vector(top + "/vectors/q", rows);
      file.W = matrix(top + "/W", rows, rows, true);
      if (any_of({"/V", "/R", "/vectors/s"})) {
        file.s = vector(top + "/vectors/s");
        file.V = matrix(top + "/V", rows, file.s.size());
        file.R = matrix(top + "/R", file.s.size(), file.s.size(), true);
      }
    } else {
      file.w = vector(top + "/vectors/w", rows);
      file.f = vector(top + "/vectors/f");
      file.M = matrix(top + "/M", file.f.size(), file.f.size(), true);
      file.H = matrix(top + "/H", file.f.size(), rows);
      if (any_of({"/G", "/vectors/b"})) {
        file.b = vector(top + "/vectors/b");
        file.G = matrix(top + "/G", file.f.size(), file.b.size());
      }
    }
    file.title = in_.text(top + "/info/title");
    file.description = in_.text(top + "/info/description");
    file.math_info = in_.text(top + "/info/math_info");
    return file;
  }

  void solutions(fclib::File& file) {
    if (in_.has("/solution")) file.solution = solution("/solution", file);
    if (!in_.has("/guesses")) return;
    const std::string counter = "/guesses/number_of_guesses";
    const int count = in_.integer(counter);
    if (count < 0) throw fclib::Error(counter + " is negative");
    for (int i = 0; i < count; ++i) {
      // With no rows a guess has no arrays, so only its group backs the count.
      const std::string name = "/guesses/" + std::to_string(i + 1);
      if (!in_.has(name)) {
        throw fclib::Error(counter + " is " + std::to_string(count) + ", but " + name +
                           " is missing");
      }
      in_.spend(name, 1, sizeof(fclib::Solution));
      file.guesses.push_back(solution(name, file));
    }
  }

 private:
  using Entry = Eigen::Triplet<double>;

  const FclibGroup& find_group() const {
    for (const FclibGroup& group : fclib_groups) {
      if (in_.has(group.name)) return group;
    }
    throw fclib::Error(
        "not an FCLIB file: it has no /fclib_local, /fclib_global or /fclib_global_rolling");
  }

  void friction(const FclibGroup& group, fclib::File& file) {
    const std::string top = group.name;
    file.dimension = in_.integer(top + "/spacedim");
    if (file.dimension != group.planar_rows && file.dimension != group.spatial_rows) {
      throw fclib::Error(top + "/spacedim is " + std::to_string(file.dimension) + ", and must be " +
                         std::to_string(group.planar_rows) + " or " +
                         std::to_string(group.spatial_rows));
    }
    file.mu = vector(top + "/vectors/mu");
    if (group.rolling) file.mu_r = vector(top + "/vectors/mu_r", file.mu.size());
  }

  Eigen::VectorXd vector(const std::string& name, Eigen::Index size = -1) {
    if (size >= 0) check_size(name, in_.length(name), size);
    const std::vector<double> values = in_.array<double>(name);
    return Eigen::Map<const Eigen::VectorXd>(values.data(), std::ssize(values));
  }

  fclib::Solution solution(const std::string& name, const fclib::File& file) {
    const auto part = [&](const char* symbol, Eigen::Index size) {
      return size == 0 ? Eigen::VectorXd() : vector(name + symbol, size);
    };
    return {part("/r", file.rows()), part("/u", file.rows()), part("/v", file.coordinates()),
            part("/l", file.bilateral_rows())};
  }

  static int in_range(const std::string& name, const std::vector<int>& values, std::size_t at,
                      Eigen::Index least, Eigen::Index end) {
    if (values[at] >= least && values[at] < end) return values[at];
    throw fclib::Error("index out of range: " + name + "[" + std::to_string(at) + "] is " +
                       std::to_string(values[at]) + ", outside [" + std::to_string(least) + ", " +
                       std::to_string(end) + ")");
  }

  /// Arrays may be longer than what is used of them, and `nzmax` longer still: it is ignored.
  template <class T>
  std::vector<T> at_least(const std::string& name, Eigen::Index size) {
    std::vector<T> values = in_.array<T>(name);
    if (std::ssize(values) < size) check_size(name, std::ssize(values), size);
    return values;
  }

  std::vector<Entry> entries(const std::string& name, Eigen::Index rows, Eigen::Index columns) {
    const int nz = in_.integer(name + "/nz");
    if (nz < compressed_rows) {
      throw fclib::Error(name + "/nz is " + std::to_string(nz) + ", which names no matrix format");
    }
    const bool by_rows = nz == compressed_rows;
    const Eigen::Index outer = by_rows ? rows : columns;
    const std::string p_name = name + "/p";
    const std::string i_name = name + "/i";
    const std::vector<int> p = at_least<int>(p_name, nz >= 0 ? nz : outer + 1);
    const int count = nz >= 0 ? nz : p[outer];
    const std::vector<int> i = at_least<int>(i_name, count);
    const std::vector<double> x = at_least<double>(name + "/x", count);
    if (nz < 0) {
      in_range(p_name, p, 0, 0, 1);
      for (Eigen::Index j = 1; j <= outer; ++j) in_range(p_name, p, j, p[j - 1], std::ssize(x) + 1);
    }

    in_.spend(name, count, sizeof(Entry));
    std::vector<Entry> result;
    result.reserve(count);
    for (int k = 0, line = 0; k < count; ++k) {
      if (nz >= 0) {
        line = in_range(p_name, p, k, 0, outer);  // In triplets p is the column.
      } else {
        while (k >= p[line + 1]) ++line;
      }
      const int across = in_range(i_name, i, k, 0, by_rows ? columns : rows);
      result.emplace_back(by_rows ? line : across, by_rows ? across : line, x[k]);
    }
    return result;
  }

  /// Duplicates add up. If it is `symmetric`, one triangle stands for the whole.
  fclib::Matrix matrix(const std::string& name, Eigen::Index rows, Eigen::Index columns,
                       bool symmetric = false) {
    check_size(name, in_.integer(name + "/m"), rows, " rows");
    check_size(name, in_.integer(name + "/n"), columns, " columns");
    std::vector<Entry> list = entries(name, rows, columns);
    fclib::Matrix result(rows, columns);
    result.setFromTriplets(list.begin(), list.end());
    if (symmetric && is_triangle(result)) {
      in_.spend(name, 2 * list.size(), sizeof(Entry));
      complete(result);
    }
    return result;
  }

  /// Each block has a kind, which gives its cone, its rows and how many of the parameters it takes.
  std::vector<fclib::Block> blocks(const std::string& top) {
    const int version = in_.integer(top + "/version");
    if (version != fclib_extension_version) {
      throw fclib::Error(top + "/version is " + std::to_string(version) +
                         ", and this library reads " + std::to_string(fclib_extension_version));
    }
    const std::string kinds_name = top + "/cones/kind";
    const std::vector<int> kinds = in_.array<int>(kinds_name);
    const Eigen::Index stored = in_.length(top + "/cones/parameters");
    std::vector<fclib::Block> patterns;
    for (int k = 0; in_.has(top + "/cones/" + std::to_string(k)); ++k) {
      const std::string name = top + "/cones/" + std::to_string(k);
      const int count = in_.integer(name + "/parameters");
      if (count < 0) throw fclib::Error(name + "/parameters is negative");
      if (count > stored) {
        throw fclib::Error(name + "/parameters is " + std::to_string(count) +
                           ", and the file has " + std::to_string(stored) + " in all");
      }
      in_.spend(name, count, sizeof(double));
      patterns.push_back(
          {in_.text(name + "/name"), in_.integer(name + "/rows"), std::vector<double>(count)});
    }
    Eigen::Index total = 0;
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      const fclib::Block& block = patterns[in_range(kinds_name, kinds, i, 0, std::ssize(patterns))];
      in_.spend(kinds_name, 1, sizeof(block) + block.cone.size());
      total += std::ssize(block.parameters);
    }
    const Eigen::VectorXd parameters = vector(top + "/cones/parameters", total);
    std::vector<fclib::Block> result;
    Eigen::Index next = 0;
    for (const int kind : kinds) {
      for (double& x : result.emplace_back(patterns[kind]).parameters) x = parameters[next++];
    }
    return result;
  }

  hdf5::Reader in_;
};

}  // namespace stiction::detail

namespace stiction::fclib {

/// The file's problem, with its solution and guesses if it has any. What is returned passes
/// `check`.
inline File read(const std::filesystem::path& path, Limits limits = {}) {
  return detail::naming_file(path, [&] {
    detail::FclibReader reader(path, limits);
    File file = reader.problem();
    reader.solutions(file);
    check(file);
    return file;
  });
}

}  // namespace stiction::fclib
