// A file as a problem of the library. Its rows are r and then l, so that
//
//   local    N = [W V; V' R]   r = (q, s)
//   global   A = M   J' = [H G]   b = (w, b)   v* = M⁻¹ f.
#pragma once

#include <algorithm>
#include <array>
#include <new>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "stiction/bodies/dense.hpp"
#include "stiction/constraints/dense_rows.hpp"
#include "stiction/io/fclib_equations.hpp"
#include "stiction/problem/assembled.hpp"
#include "stiction/solvers/solve.hpp"

namespace stiction::detail {

/// Builds a matrix from others, each put at a row and a column.
class TripletBuilder {
 public:
  TripletBuilder& put(int row, int column, double value) {
    if (value != 0) entries_.emplace_back(row, column, value);
    return *this;
  }
  TripletBuilder& put(Eigen::Index row, Eigen::Index column, const fclib::Matrix& a,
                      bool transposed = false) {
    for (int j = 0; j < a.cols(); ++j) {
      for (fclib::Matrix::InnerIterator it(a, j); it; ++it) {
        put(static_cast<int>(row + (transposed ? j : it.row())),
            static_cast<int>(column + (transposed ? it.row() : j)), it.value());
      }
    }
    return *this;
  }
  fclib::Matrix matrix(Eigen::Index rows, Eigen::Index columns) const {
    fclib::Matrix result(rows, columns);
    result.setFromTriplets(entries_.begin(), entries_.end());
    return result;
  }

 private:
  std::vector<Eigen::Triplet<double>> entries_;
};

/// The rows of J, and M⁻¹ times each, for an M that the symmetric (A, J, b) cannot stand for.
class StoredRows {
 public:
  struct Term {
    int at;
    double value;
  };

  StoredRows(const StoredMass& mass, const fclib::Matrix& columns)
      : velocities_(columns.rows()), jacobian_(columns.cols()), response_(columns.cols()) {
    for (int j = 0; j < size(); ++j) {
      const Eigen::VectorXd row = columns.col(j);
      const Eigen::VectorXd moved = mass.respond(row);
      for (int at = 0; at < row.size(); ++at) {
        if (row[at] != 0) jacobian_[j].push_back({at, row[at]});
        if (moved[at] != 0) response_[j].push_back({at, moved[at]});
      }
    }
  }

  int size() const { return static_cast<int>(jacobian_.size()); }
  std::size_t velocity_count() const { return velocities_; }
  const std::vector<Term>& jacobian(int i) const { return jacobian_[i]; }
  const std::vector<Term>& response(int i) const { return response_[i]; }

 private:
  std::size_t velocities_;
  std::vector<std::vector<Term>> jacobian_, response_;
};

/// Calls put(i, j, tile) for the tiles of J A⁻¹ J'.
template <class Tile>
void for_each_delassus_tile(const auto& rows, const auto& put) {
  HeapArena memory;
  SparseDelassus<Tile> g;
  if (!g.form(memory.arena, rows, ~std::size_t{0})) throw std::bad_alloc();
  const Tile* tile = g.tiles.data();
  for (int i = 0; i < rows.size(); ++i) {
    for (const int j : g.columns[i]) put(i, j, *tile++);
  }
}

template <class P>
P without_cones(const fclib::File& file) {
  using T = typename P::Number;
  const Eigen::Index rows = file.rows();
  const Eigen::Index all = rows + file.bilateral_rows();
  const auto local = [](const fclib::Matrix& n, const Eigen::VectorXd& r) {
    if constexpr (std::is_same_v<T, double>) {
      return P(n, r);
    } else {
      return P(n.cast<T>(), r.cast<T>());
    }
  };
  if (file.form == fclib::Form::local) {
    if (all == rows && rows > 0) return local(file.W, file.q);
    TripletBuilder n;
    n.put(0, 0, file.W).put(0, rows, file.V).put(rows, 0, file.V, true).put(rows, rows, file.R);
    return local(n.matrix(all, all), stacked(file.q, file.s));
  }
  Eigen::VectorXd bias = stacked(file.w, file.b);
  if (file.coordinates() == 0) return local(fclib::Matrix(all, all), bias);
  const fclib::Matrix jacobian = TripletBuilder()
                                     .put(0, 0, file.H, true)
                                     .put(rows, 0, file.G, true)
                                     .matrix(all, file.coordinates());
  const StoredMass mass(file.M);
  const Eigen::VectorXd free_velocity = mass.respond(file.f);
  // The file's equations hold for M as it is stored, so only its own type's rounding may be
  // dropped.
  if (stored_as(file.M, 1000 * double{epsilon<T>}) == Stored::whole) {
    P problem(file.M.cast<T>(), jacobian.cast<T>(), bias.cast<T>(), free_velocity.cast<T>());
    if (problem.status().code != Code::bad_mass) return problem;
  }
  add_product(bias, jacobian, free_velocity);
  TripletBuilder n;
  for_each_delassus_tile<double>(StoredRows(mass, jacobian.transpose()),
                                 [&](int i, int j, double value) { n.put(i, j, value); });
  return local(n.matrix(all, all), bias);
}

inline void check_status(Status status, const char* counted) {
  if (status) return;
  const std::string place = std::string(" (") + counted + " " + std::to_string(status.index) + ")";
  throw fclib::Error(status.message() + (status.index < 0 ? "" : place));
}

/// The inverse of a block of M, which need not be symmetric.
template <class S, int Dof>
struct StoredBlock : DenseMass<S, Dof> {
  template <class U>
  using With = StoredBlock<U, Dof>;
  bool valid() const { return positive_semidefinite(this->inverse); }
};

template <class Part, int Dof>
struct AsDenseRows {
  using type = Part;
};
template <Cone C, int Dof>
struct AsDenseRows<C, Dof> {
  using type = DenseRows<C, Dof>;
};

}  // namespace stiction::detail

namespace stiction::fclib {

/// Any file as an AssembledProblem. Its cones must be among those named; bilateral rows are
/// Free<T>. FCLIB files pose the law Exact.
template <Cone First, class... Parts>
AssembledProblem<First, Parts...> to_assembled(const File& file) {
  check(file);
  auto problem = detail::without_cones<AssembledProblem<First, Parts...>>(file);
  detail::for_each_cone<First, Parts...>(
      file, [&](const auto& cone, int /*row*/) { detail::check_status(problem.add(cone), "row"); });
  return problem;
}

/// A global file as a matrix-free problem over bodies of `Dof` coordinates, which takes the
/// coloured path. `Parts` are cone types over double and a law, as for to_assembled.
template <int Dof, class... Parts>
class BodyProblem {
 public:
  /// Empty unless every cone acts on two such bodies at most, and M couples those to nothing else.
  static std::optional<BodyProblem> of(const File& file) {
    check(file);
    BodyProblem result;
    if (file.coordinates() == 0 || file.coordinates() % Dof != 0) return {};
    result.numbers_.assign(file.coordinates() / Dof, world);
    result.bodies_.reserve(
        (std::min)(result.numbers_.size(), static_cast<std::size_t>(file.rows())));
    bool fits = true;
    detail::for_each_cone<Parts...>(
        file, [&](const auto& cone, int row) { fits = fits && result.take_rows(file, cone, row); });
    if (!fits) return {};
    return result;
  }

  /// Starts from the last solve's impulses. The step is not used.
  template <class Scheme = Auto, class Observer = detail::NoObserver>
  Result<double> solve(Settings<double> settings = {}, const Scheme& scheme = Scheme(),
                       Observer observer = {}) {
    settings.step = 1;
    std::vector<TheBody> bodies = bodies_;
    return stiction::solve(problem_, bodies, settings, scheme, observer);
  }

  Eigen::VectorXd impulses() const {
    Eigen::VectorXd result(rows_);
    detail::for_each_index<Inner::ConstraintTypes::size>([&](auto kind) {
      auto first = first_rows_[kind].begin();
      for (const auto& rows : detail::Inside::constraints<kind>(problem_)) {
        std::copy_n(rows.impulse.data(), rows.impulse.size(), result.data() + *first++);
      }
      return Status{};
    });
    return result;
  }

  void clear_impulses() { problem_.clear_impulses(); }

 private:
  using TheBody = Body<detail::StoredBlock<double, Dof>>;
  using Inner = Problem<TheBody, typename detail::AsDenseRows<Parts, Dof>::type...>;

  BodyProblem() = default;

  /// The body that holds a coordinate, made when it is first needed; `world` if M does not fit.
  int body_at(const File& file, Eigen::Index coordinate) {
    int& number = numbers_[coordinate / Dof];
    if (number != world) return number;
    const Eigen::Index first = coordinate - coordinate % Dof;
    Eigen::Matrix<double, Dof, Dof> block = Eigen::Matrix<double, Dof, Dof>::Zero();
    for (int j = 0; j < Dof; ++j) {
      for (Matrix::InnerIterator it(file.M, first + j); it; ++it) {
        if (it.value() == 0) continue;
        if (it.row() < first || it.row() >= first + Dof) return world;
        block(it.row() - first, j) = it.value();
      }
    }
    detail::StoredBlock<double, Dof> mass{{detail::to_mat(block)}};
    if (!detail::invert(mass.inverse) || !mass.valid()) return world;
    const auto force = detail::to_vec<double, Dof>(file.f.data() + first);
    bodies_.push_back({mass, detail::to_eigen(mass.respond(force))});
    return number = static_cast<int>(bodies_.size()) - 1;
  }

  template <class C>
  bool take_rows(const File& file, const C& cone, int row) {
    const bool bilateral = row >= file.rows();
    const Eigen::Index first = bilateral ? row - file.rows() : row;
    DenseRows<C, Dof> rows{.cone = cone};
    for (int k = 0; k < C::dimension; ++k) {
      rows.bias[k] = (bilateral ? file.b : file.w)[first + k];
      for (Matrix::InnerIterator it(bilateral ? file.G : file.H, first + k); it; ++it) {
        if (it.value() == 0) continue;
        const int body = body_at(file, it.index());
        if (body == world) return false;
        if (rows.b == world) rows.b = body;
        if (rows.a == world && body != rows.b) rows.a = body;
        if (body != rows.a && body != rows.b) return false;
        (body == rows.a ? rows.block_a : rows.block_b)(k, it.index() % Dof) = it.value();
      }
    }
    if (rows.b == world) rows.b = body_at(file, 0);  // Rows that move nothing still need a body.
    if (rows.b == world) return false;
    detail::check_status(problem_.add(rows), "constraint");
    first_rows_[Inner::ConstraintTypes::template find<DenseRows<C, Dof>>()].push_back(row);
    rows_ += C::dimension;
    return true;
  }

  Inner problem_;
  std::vector<TheBody> bodies_;
  std::vector<int> numbers_;  // From the file's bodies to those here.
  std::array<std::vector<int>, Inner::ConstraintTypes::size> first_rows_;
  int rows_ = 0;
};

}  // namespace stiction::fclib
