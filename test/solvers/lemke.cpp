#include "stiction/solvers/lemke.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "stiction/core/detail/dense_lu.hpp"
#include "stiction/io/lcp_text.hpp"
#include "support/problems.hpp"

using namespace stiction;

namespace {

LcpData zeros(int n) { return {Eigen::MatrixXd::Zero(n, n), Eigen::VectorXd::Zero(n)}; }

bool is_solution(const LcpData& p, const auto& z, int equations = 0, double slack = 1e-8) {
  if (z.size() != static_cast<decltype(z.size())>(p.vector.size())) return false;
  for (int i = 0; i < p.vector.size(); ++i) {
    double w = p.vector[i];
    for (int j = 0; j < p.vector.size(); ++j) w += p.matrix(i, j) * z[j];
    if (!(std::abs(i < equations ? w : std::min<double>(w, z[i])) <= slack)) return false;
  }
  return true;
}

// Tries every set of rows with w = 0, for as many columns with z ≠ 0. A singular problem's
// solutions may all have sets that differ, so both are enumerated where `principal` is false.
bool solvable_by_enumeration(const LcpData& p, bool principal) {
  const int n = static_cast<int>(p.vector.size());
  const auto members = [](unsigned set) {
    std::vector<int> result;
    for (int i = 0; set >> i != 0; ++i) {
      if ((set >> i & 1U) != 0) result.push_back(i);
    }
    return result;
  };
  for (unsigned row_set = 0; row_set < 1U << n; ++row_set) {
    const auto rows = members(row_set);
    const int k = static_cast<int>(rows.size());
    for (unsigned set = principal ? row_set : 0; set < (principal ? row_set + 1 : 1U << n); ++set) {
      if (std::popcount(set) != k) continue;
      const auto columns = members(set);
      std::vector<double> block, x, z(n);
      std::vector<int> pivots(k);
      for (const int i : rows) {
        for (const int j : columns) block.push_back(p.matrix(i, j));
        x.push_back(-p.vector[i]);
      }
      if (!detail::lu_factor(block.data(), pivots.data(), k)) continue;
      detail::lu_solve(block.data(), pivots.data(), k, x.data());
      bool bounded = true;
      for (int i = 0; i < k; ++i) bounded &= std::abs(z[columns[i]] = x[i]) < 1e9;
      if (bounded && is_solution(p, z, 0, 1e-6)) return true;
    }
  }
  return false;
}

// Small whole numbers make ties, zeros and singular blocks common.
struct Dice {
  std::mt19937 engine{7};
  bool whole = true;
  int upto(int most) { return static_cast<int>(engine() % static_cast<unsigned>(most + 1)); }
  double entry() { return whole ? upto(4) - 2 : (upto(2000000) - 1000000) * 1e-6; }

  LcpData general(int n) {
    LcpData p = zeros(n);
    for (int i = 0; i < n; ++i) {
      p.vector[i] = entry();
      for (int j = 0; j < n; ++j) p.matrix(i, j) = entry();
    }
    return p;
  }

  LcpData semidefinite(int n) {
    LcpData p = zeros(n);
    const LcpData factor = general(n);
    const int rank = upto(n);
    const bool skew = upto(1) == 1;
    for (int i = 0; i < n; ++i) {
      p.vector[i] = entry();
      for (int j = 0; j < n; ++j) {
        for (int k = 0; k < rank; ++k) p.matrix(i, j) += factor.matrix(i, k) * factor.matrix(j, k);
        if (skew) p.matrix(i, j) += factor.matrix(i, j) - factor.matrix(j, i);
      }
    }
    return p;
  }

  // Triangular with a positive diagonal, or diagonally dominant: seldom semidefinite.
  LcpData p_matrix(int n) {
    LcpData p = general(n);
    const bool triangular = upto(1) == 1;
    for (int i = 0; i < n; ++i) {
      p.matrix(i, i) = 1;
      for (int j = 0; j < n; ++j) {
        if (triangular && j > i) p.matrix(i, j) = 0;
        if (!triangular && j != i) p.matrix(i, i) += std::abs(p.matrix(i, j));
      }
    }
    return p;
  }
};

enum class Coupling { none, one_way, weak };

// Shuffled groups of rows, each of its own size. F is a P-matrix, and f fits the z returned.
struct Unlike {
  LcpData p;
  Eigen::VectorXd sizes, z;
  int equations;

  Unlike(Dice& dice, int n, int range, Coupling coupling)
      : p(dice.general(n)), sizes(n), z(n), equations(dice.upto(1) * dice.upto(n)) {
    std::vector<double> groups(4);
    for (double& size : groups) size = std::ldexp(1.0, dice.upto(2 * range) - range);
    for (double& size : sizes) size = groups[dice.upto(3)];
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < n; ++j) {
        const double ratio = sizes[i] / sizes[j];
        if (ratio == 1 || (coupling == Coupling::one_way && ratio > 1)) continue;
        p.matrix(i, j) *= coupling == Coupling::weak ? std::min(ratio, 1 / ratio) : 0;
      }
      p.matrix(i, i) = 1 + p.matrix.row(i).cwiseAbs().sum();
      p.vector[i] = i < equations ? 0 : dice.upto(1) * sizes[i];
      z[i] = p.vector[i] > 0 ? 0 : (dice.upto(2) - (i < equations ? 1 : 0)) * sizes[i];
    }
    p.vector -= p.matrix.lazyProduct(z);
  }
};

template <class T, int Size>
void check_unlike_rows(int range, double slack) {
  Dice dice;
  Lemke<T, Size> lemke;
  for (int trial = 0; trial < 1200; ++trial) {
    INFO(trial);
    dice.whole = trial % 2 == 0;
    const int n = 2 + dice.upto(8);
    Unlike rows(dice, n, range, static_cast<Coupling>(trial % 3));
    auto& [matrix, vector] = rows.p;
    const auto solve = [&] {
      return lemke.solve(rows.p.matrix.cast<T>(), rows.p.vector.cast<T>(),
                         {.equations = rows.equations});
    };
    REQUIRE(solve().status.code == Code::ok);
    for (int i = 0; i < n; ++i) CHECK(std::abs(lemke.z()[i] - rows.z[i]) <= slack * rows.sizes[i]);

    // Two rows of one size that add up to less than 0, or else one that nothing can raise.
    const int i = dice.upto(n - 1);
    const int j = dice.upto(n - 1);
    const double copy = i != j && rows.sizes[i] == rows.sizes[j] ? -1 : 0;
    matrix.row(i) = copy * matrix.row(j);
    matrix.col(i) = copy * matrix.col(j);
    vector[i] = copy * vector[j] - rows.sizes[i];
    CHECK(!solve());
  }
}

std::string complaint(const std::string& text) {
  try {
    parse_lcp(text);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

}  // namespace

TEST_CASE("Lemke solves the public problems and claims no false solution") {
  if (!test::have_problems()) return;
  Lemke lemke;
  int solved = 0;
  for (const auto& file : test::problem_files("lcp", ".txt")) {
    INFO(file.string());
    const LcpData p = read_lcp(file);
    const auto result = lemke.solve(p.matrix, p.vector);
    if (result) {
      CHECK(is_solution(p, lemke.z(), 0, 1e-10));
      CHECK(file.stem() != "Pang_isolated_sol_perturbed");
      ++solved;
    } else {
      CHECK(result.status.code == Code::ray_termination);
      CHECK(lemke.z().size() == 0);
      CHECK((file.stem() == "Pang_isolated_sol_perturbed" || file.stem() == "CPS_3"));
    }
  }
  CHECK(solved >= 15);
}

TEST_CASE("Whatever Lemke returns for any matrix is a solution") {
  Dice dice;
  Lemke lemke;
  Lemke<float, 20> single;
  int solved = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    INFO(trial);
    dice.whole = trial % 3 != 0;
    const int n = 1 + dice.upto(9);
    const LcpData p = dice.general(n);
    const int equations = trial % 2 * dice.upto(n);
    const auto result = lemke.solve(p.matrix, p.vector, {.equations = equations});
    CHECK(result.status.code != Code::pivot_limit);
    if (result) CHECK(is_solution(p, lemke.z(), equations));
    solved += result ? 1 : 0;
    if (single.solve(p.matrix.cast<float>(), p.vector.cast<float>(), {.equations = equations})) {
      CHECK(is_solution(p, single.z(), equations, 1e-2));
    }
  }
  CHECK(solved > 1000);
}

TEST_CASE("Lemke solves a semidefinite or P-matrix problem exactly when enumeration does") {
  Dice dice;
  Lemke<double, 10> lemke;
  int unsolvable = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    INFO(trial);
    dice.whole = trial % 3 != 0;
    const int n = 1 + dice.upto(9);
    const LcpData p = trial % 4 == 0 ? dice.p_matrix(n) : dice.semidefinite(n);
    const auto result = lemke.solve(p.matrix, p.vector);
    const bool solvable =
        solvable_by_enumeration(p, true) || (n <= 7 && solvable_by_enumeration(p, false));
    CHECK(result.status.code == (solvable ? Code::ok : Code::ray_termination));
    if (result) CHECK(is_solution(p, lemke.z()));
    unsolvable += solvable ? 0 : 1;
  }
  CHECK(unsolvable > 100);
}

TEST_CASE("Lemke solves degenerate mixed problems in any units") {
  Dice dice;
  Lemke lemke;
  for (int trial = 0; trial < 3000; ++trial) {
    INFO(trial);
    dice.whole = trial % 3 != 0;
    const int n = 1 + dice.upto(9);
    const int equations = dice.upto(n);
    LcpData p = dice.semidefinite(n);
    // f is made to fit a chosen solution, with z and w often both 0.
    for (int j = 0; j < n; ++j) p.vector[j] = j < equations ? 0 : dice.upto(1);
    const Eigen::VectorXd w = p.vector;
    for (int j = 0; j < n; ++j) {
      const int z = j < equations ? dice.upto(2) - 1 : w[j] == 0 ? dice.upto(1) : 0;
      for (int i = 0; i < n; ++i) p.vector[i] -= p.matrix(i, j) * z;
    }
    LcpData scaled = p;
    std::vector<double> units(n);
    for (double& unit : units) unit = std::pow(10.0, dice.upto(4) - 2) * (trial % 2 ? 1e6 : 1e-6);
    for (int i = 0; i < n; ++i) {
      scaled.vector[i] *= units[i];
      for (int j = 0; j < n; ++j) scaled.matrix(i, j) *= units[i] * units[j];
    }
    const auto result = lemke.solve(scaled.matrix, scaled.vector, {.equations = equations});
    CHECK(result.status.code == Code::ok);
    if (!result) continue;
    for (int i = 0; i < n; ++i) units[i] *= lemke.z()[i];
    CHECK(is_solution(p, units, equations, 1e-5));
  }
}

TEST_CASE("A large row hides no small one from Lemke") {
  Lemke<double, 2> lemke;
  const auto code = [&](const Eigen::Matrix2d& matrix, double first, double second, int equations) {
    return lemke.solve(matrix, Eigen::Vector2d(first, second), {.equations = equations})
        .status.code;
  };
  const Eigen::Matrix2d singular{{1, 0}, {0, 0}};
  for (const double large : {1e9, 1e30}) {
    CHECK(code(singular, -large, -1, 0) == Code::ray_termination);
    CHECK(code(singular, -large, -1, 2) == Code::inconsistent);
    CHECK(code(Eigen::Matrix2d{{0, 1}, {-1, 0}}, -large, -1, 0) == Code::ray_termination);
    CHECK(code(Eigen::Matrix2d{{1, 1}, {-1, 0}}, -large, -1, 0) == Code::ray_termination);
  }
  REQUIRE(code(Eigen::Matrix2d::Identity(), -1e12, -1e-3, 0) == Code::ok);
  CHECK(lemke.z() == Eigen::Vector2d(1e12, 1e-3));
}

TEST_CASE("Lemke solves rows of unlike size, each to its own precision") {
  check_unlike_rows<double, Eigen::Dynamic>(60, 1e-7);
  check_unlike_rows<float, 20>(20, 1e-2);
}

TEST_CASE("Lemke solves a mixed problem with a condition of 5e11, in any order") {
  if (!test::have_problems()) return;
  LcpData p = read_lcp(test::problems_folder() / "mixed_lcp" / "GMP6.txt");
  Dice dice;
  Lemke lemke;
  for (int trial = 0; trial < 50; ++trial) {
    INFO(trial);
    REQUIRE(lemke.solve(p.matrix, p.vector, {.equations = 35}).status.code == Code::ok);
    CHECK(is_solution(p, lemke.z(), 35, 1e-9));
    const int i = dice.upto(34);
    const int j = dice.upto(34);
    p.matrix.row(i).swap(p.matrix.row(j));
    p.matrix.col(i).swap(p.matrix.col(j));
    std::swap(p.vector[i], p.vector[j]);
  }
}

TEST_CASE("Lemke tells redundant equations from contradictory ones") {
  LcpData p = parse_lcp("3\n1 1 0\n1 1 0\n0 0 1\n-2 -2 -1");
  Lemke lemke;
  CHECK(lemke.solve(p.matrix, p.vector, {.equations = 2}).redundant_equations == 1);
  CHECK(is_solution(p, lemke.z(), 2));
  p.vector[1] = -3;
  const Status status = lemke.solve(p.matrix, p.vector, {.equations = 2}).status;
  CHECK(status.code == Code::inconsistent);
  CHECK(status.index == 1);
}

TEST_CASE("Lemke names a pivot limit and bad input") {
  LcpData p = parse_lcp("3\n1 0 0\n2 1 0\n2 2 1\n-8 -12 -14");
  Lemke lemke;
  CHECK(lemke.solve(p.matrix, p.vector, {.pivot_limit = 1}).status.code == Code::pivot_limit);
  CHECK(lemke.z().size() == 0);
  CHECK(lemke.solve(p.matrix, p.vector).status.code == Code::ok);
  CHECK(lemke.solve(p.matrix, p.vector, {.equations = 4}).status.code == Code::bad_size);
  CHECK(lemke.solve(p.matrix, p.vector, {.tolerance = NAN}).status.code == Code::bad_setting);
  CHECK(lemke.solve(p.matrix, zeros(2).vector).status.code == Code::bad_size);
  CHECK(lemke.solve(zeros(0).matrix, zeros(0).vector).status.code == Code::ok);
  Lemke<double, 10> fixed;
  CHECK(fixed.solve(zeros(11).matrix, zeros(11).vector).status.code == Code::out_of_storage);
  static_assert(std::is_trivially_copyable_v<decltype(fixed)>);  // So it owns no heap memory.
  p.matrix(2, 0) = INFINITY;
  const Status status = lemke.solve(p.matrix, p.vector).status;
  CHECK(status.code == Code::bad_value);
  CHECK(status.index == 2);
}

TEST_CASE("The reader takes an LCP as people save it") {
  std::string wide = "\xFF\xFE";
  for (const char c : std::string("2\r\n1\t2.5\r\n-3\t4\r\n5\t-6")) (wide += c) += '\0';
  for (const std::string& text : std::vector<std::string>{
           "2\n1 2.5\n-3 4\n5 -6\n", "\uFEFF2\r\n\r\n1\t2.5 \r\n -3\t4\r\n5\t-6\r\n\r\n",
           "2,\n1,2.5\n,\n-3, 4\n5,-6,", "2\r\"1\";\"2.5\"\r-3;+4\r5\r-0.6E1", wide}) {
    const LcpData p = parse_lcp(text);
    const std::vector<double> read{p.matrix(0, 0), p.matrix(0, 1), p.matrix(1, 0),
                                   p.matrix(1, 1), p.vector[0],    p.vector[1]};
    CHECK(read == std::vector<double>{1, 2.5, -3, 4, 5, -6});
  }
}

TEST_CASE("The reader names the line of anything else") {
  CHECK(complaint("").starts_with("LCP: line 1: expected the size"));
  CHECK(complaint("\n2.5\n").starts_with("LCP: line 2: expected the size"));
  CHECK(complaint("2\r\n\r\n1 x\r\n") == "LCP: line 3: \"x\" is not a finite number");
  CHECK(complaint("1\nnan\n1") == "LCP: line 2: \"nan\" is not a finite number");
  CHECK(complaint("1\n1e999\n1") == "LCP: line 2: \"1e999\" is out of range");
  CHECK(complaint("2\n1 2\n3\n") == "LCP: line 3: row 2 of the matrix has 1 numbers, not 2");
  CHECK(complaint("999999999\n1 2\n").starts_with("LCP: line 2: row 1"));
  CHECK(complaint("2\n1 2\n3 4\n") == "LCP: line 3: the text ends before the vector");
  CHECK(complaint("1\n1\n2\n3\n") == "LCP: line 4: more numbers follow the vector");
  CHECK(complaint("2\n1,,2\n").starts_with("LCP: line 2: a cell is empty"));
  CHECK(complaint("3\n1,5 2\n").starts_with("LCP: line 2: commas are mixed"));
  CHECK_THROWS_AS(read_lcp("."), std::system_error);
  CHECK_THROWS_AS(read_lcp("no such file"), std::system_error);
}
