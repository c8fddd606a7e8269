// The rows of J for all blocks of one cone, in arrays that keep their memory, and the two ways from
// them to N = J A⁻¹ J'.
//
// With a factor P A P' = L L', the velocities y = L'P v have unit mass, and their rows G' = L⁻¹P J'
// reach only the ancestors of what J touches. With any other A, each row gets its A⁻¹J'.
#pragma once

#include "stiction/core/eigen.hpp"
// The rest of Eigen comes after it.
#include <Eigen/SparseCore>
#include <algorithm>
#include <cstddef>
#include <span>
#include <type_traits>

#include "stiction/bodies/detail/sparse_factor.hpp"
#include "stiction/constraints/sparse_rows.hpp"
#include "stiction/core/detail/bounded_vector.hpp"

namespace stiction::detail {

/// SparseRows whose entries lie in a RowPool.
template <Cone C>
struct PooledRows {
  using T = typename C::Number;
  using InRows = Vector<T, C::dimension>;
  struct Entry {
    static constexpr int body = 0, kind = 0;
    int coordinate = 0;
    InRows column = InRows::Zero();
  };

  std::span<const Entry> entries{};
  std::span<const Entry> known_response{};  ///< A⁻¹J', beyond what the mass layout gives.
  C cone{};
  InRows bias = InRows::Zero();
  InRows impulse = InRows::Zero();

  RowsOf<C> row_bias(T /*step*/) const { return to_vec(bias); }
  RowsOf<C> row_impulse() const { return to_vec(impulse); }
  void set_row_impulse(const RowsOf<C>& rows) { impulse = to_eigen(rows); }
  Code check() const {
    bool good = true;
    for (const Entry& entry : entries) good &= finite(to_vec(entry.column));
    return good ? finite_or_bad_value(row_bias(0), row_impulse()) : Code::bad_value;
  }
};

/// As a Jacobian: the rows of the identity from `first` on.
struct UnitRows {
  int first;
};

/// It holds so many blocks on so many velocities within itself, unless both are unbounded.
template <Cone C, int Blocks = unbounded, int Velocities = unbounded>
class RowPool {
  using T = typename C::Number;
  using Entry = typename PooledRows<C>::Entry;
  using Rows = RowsOf<C>;
  static constexpr int dimension = C::dimension;

  /// Runs of entries, one for each block.
  struct Runs {
    BoundedVector<Entry, Blocks, Velocities> entries;
    BoundedVector<std::size_t, Blocks> ends;

    std::size_t closed() const { return ends.empty() ? 0 : ends.back(); }
    std::span<const Entry> operator[](std::size_t i) const {
      const std::size_t first = i == 0 ? 0 : ends[i - 1];
      return {entries.data() + first, ends[i] - first};
    }
    STICTION_INLINE Entry& append(int coordinate) {
      Entry& entry = entries.emplace_back();
      entry.coordinate = coordinate;
      return entry;
    }
    void close() { ends.push_back(entries.size()); }
    void reserve(std::size_t runs, std::size_t each) {
      entries.reserve(runs * each);
      ends.reserve(runs);
    }
    void clear() {
      entries.clear();
      ends.clear();
    }
  };

 public:
  std::size_t size() const { return given_.ends.size(); }
  /// Of J.
  std::span<const Entry> given(std::size_t block) const { return given_[block]; }
  /// Of G after whiten(), and of A⁻¹J' after respond().
  std::span<const Entry> derived(std::size_t block) const { return derived_[block]; }

  /// Of A⁻¹J', as it was handed over.
  std::span<const Entry> response(std::size_t block) const { return responses_[block]; }
  bool has_all_responses() const { return responses_.ends.size() == size(); }

  /// Whether `read` may be given a further block, of so many columns.
  bool has_room(Eigen::Index columns) const {
    return Blocks == unbounded || (static_cast<int>(size()) < Blocks && columns <= Velocities);
  }

  void clear() {
    given_.clear();
    responses_.clear();
  }
  /// For blocks that reach so many velocities each, of so many in all. With 0 of those, it makes
  /// room only for J.
  void reserve(std::size_t blocks, std::size_t reach, std::size_t velocities) {
    given_.reserve(blocks, reach);
    if (velocities == 0) return;
    derived_.reserve(blocks, reach);
    responses_.reserve(blocks, reach);
    work_.reserve(velocities);
    reached_.reserve(velocities);
    order_.reserve(velocities);
    columns_.reserve(velocities * blocks_at_once * dimension);
  }

  /// Lists a block's columns that are not zero, with each row times its scale. They count only
  /// after keep().
  std::span<const Entry> read(const auto& jacobian, const Rows& scale) {
    return read(jacobian, scale, given_);
  }
  void keep() { given_.close(); }
  /// J A⁻¹ of the last block that was kept. False if it is not finite or does negative work.
  bool keep_response(const auto& transposed, const Rows& scale) {
    const std::span<const Entry> moved = read(transposed, scale, responses_);
    responses_.close();
    T work = 0;
    auto next = moved.begin();
    for (const Entry& entry : given_[size() - 1]) {
      while (next != moved.end() && next->coordinate < entry.coordinate) ++next;
      if (next != moved.end() && next->coordinate == entry.coordinate) {
        work += dot(to_vec(entry.column), to_vec(next->column));
      }
    }
    return finite_non_negative(work) && all_finite(moved);
  }

  /// Works out G.
  void whiten(const SparseFactor<T>& factor) {
    derived_.clear();
    if (size() == 0) return;
    // Both are all zeros between blocks.
    work_.resize(factor.size);
    reached_.resize(factor.size);
    order_.resize(factor.size);
    for (std::size_t block = 0; block < size(); ++block) {
      // Each path up the tree goes before those that it runs into.
      int first = factor.size;
      for (const Entry& entry : given_[block]) {
        int k = factor.positions[entry.coordinate], length = 0;
        work_[k] = to_vec(entry.column);
        for (; k >= 0 && reached_[k] == 0; k = factor.parent(k)) reached_[order_[length++] = k] = 1;
        while (length > 0) order_[--first] = order_[--length];
      }
      for (const int k : std::span(order_).subspan(first)) {
        const Rows column = factor.eliminate(k, work_.data());
        Entry& entry = derived_.append(k);
        STICTION_UNROLL
        for (int r = 0; r < dimension; ++r) entry.column[r] = column[r];
        work_[k] = {};
        reached_[k] = 0;
      }
      derived_.close();
    }
  }

  /// Works out A⁻¹J' for n velocities. solve(x) replaces the columns of a matrix x by A⁻¹ x. False
  /// if an answer is not finite or does negative work.
  bool respond(int n, const auto& solve) {
    derived_.clear();
    bool sound = true;
    for (std::size_t first = 0; first < size(); first += blocks_at_once) {
      const auto count = static_cast<int>((std::min)(blocks_at_once, size() - first));
      columns_.assign(static_cast<std::size_t>(n) * count * dimension, T(0));
      Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>> x(columns_.data(), n,
                                                                     count * dimension);
      for (int i = 0; i < count; ++i) {
        for (const Entry& entry : given_[first + i]) {
          for (int r = 0; r < dimension; ++r)
            x(entry.coordinate, i * dimension + r) = entry.column[r];
        }
      }
      solve(x);
      for (int i = 0; i < count; ++i) {
        const auto own = x.template middleCols<dimension>(i * dimension);
        T work = 0;
        for (const Entry& entry : given_[first + i]) {
          for (int r = 0; r < dimension; ++r) work += entry.column[r] * own(entry.coordinate, r);
        }
        append_columns(own.transpose(), Rows::filled(1), derived_);
        derived_.close();
        sound &= finite_non_negative(work);
      }
    }
    return sound && all_finite(derived_.entries);
  }

 private:
  static constexpr std::size_t blocks_at_once = Blocks == unbounded ? 16 : 1;

  static void append_columns(const auto& matrix, const Rows& scale, Runs& runs) {
    for (int j = 0; j < matrix.cols(); ++j) {
      bool zero = true;
      for (int r = 0; r < dimension; ++r) zero &= is_zero(T(matrix(r, j)));
      if (zero) continue;
      Entry& entry = runs.append(j);
      for (int r = 0; r < dimension; ++r) entry.column[r] = scale[r] * matrix(r, j);
    }
  }

  static bool all_finite(std::span<const Entry> entries) {
    bool all = true;
    for (const Entry& entry : entries) all &= finite(to_vec(entry.column));
    return all;
  }

  template <class Matrix>
  static std::span<const Entry> read(const Matrix& matrix, const Rows& scale, Runs& runs) {
    runs.entries.resize(runs.closed());
    if constexpr (std::is_same_v<Matrix, UnitRows>) {
      for (int r = 0; r < dimension; ++r) runs.append(matrix.first + r).column[r] = scale[r];
    } else if constexpr (requires { matrix.sparseView(); }) {
      if constexpr ((Matrix::Flags & Eigen::DirectAccessBit) != 0) {
        append_columns(matrix, scale, runs);
      } else {
        append_columns(matrix.eval(), scale, runs);
      }
    } else if constexpr (requires { matrix.valuePtr(); }) {
      append_sparse(matrix, scale, runs);
    } else {
      append_sparse(Eigen::SparseMatrix<T>(matrix), scale, runs);
    }
    return std::span(runs.entries).subspan(runs.closed());
  }

  template <class Matrix>
  static void append_sparse(const Matrix& jacobian, const Rows& scale, Runs& runs) {
    auto& entries = runs.entries;
    const std::size_t first = runs.closed();
    for (Eigen::Index outer = 0; outer < jacobian.outerSize(); ++outer) {
      // The entries are kept sorted, and each row mostly has those of the row before.
      std::size_t at = Matrix::IsRowMajor ? first : entries.size();
      for (typename Matrix::InnerIterator given(jacobian, outer); given; ++given) {
        const auto column = static_cast<int>(given.col()), row = static_cast<int>(given.row());
        if (at == entries.size() || entries[at].coordinate != column) {
          while (at > first && entries[at - 1].coordinate >= column) --at;
          while (at < entries.size() && entries[at].coordinate < column) ++at;
          if (at == entries.size()) {
            runs.append(column);
          } else if (entries[at].coordinate != column) {
            entries.insert(entries.begin() + static_cast<std::ptrdiff_t>(at),
                           {.coordinate = column});
          }
        }
        entries[at++].column[row] += scale[row] * given.value();
      }
    }
  }

  Runs given_, derived_, responses_;
  BoundedVector<Rows, Velocities> work_;
  BoundedVector<char, Velocities> reached_;
  BoundedVector<int, Velocities> order_;
  BoundedVector<T, Velocities, dimension> columns_;
};

}  // namespace stiction::detail
