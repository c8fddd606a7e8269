// The problem behind AssembledProblem and GeneralisedContacts: pooled rows on one large body. It
// takes A in whatever form the user has, and once it has grown it allocates nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <type_traits>
#include <vector>

#include "stiction/problem/detail/pooled/large_body.hpp"
#include "stiction/problem/detail/pooled/row_pool.hpp"
#include "stiction/problem/problem.hpp"

namespace stiction::detail {

/// A part of the problem of rows, where the first cone is `First`.
template <class Part, class First>
struct AsPooled {
  using type = Part;
  static constexpr int velocities = unbounded;
};
template <Cone C, class First>
struct AsPooled<C, First> : AsPooled<Compliant<PooledRows<C>>, First> {};
template <class S, class First>
  requires requires { typename S::template Pooled<First>; }
struct AsPooled<S, First> {
  using type = typename S::template Pooled<First>;
  static constexpr int velocities = type::velocities;
};

template <Cone First, class... Parts>
class PooledProblem {
  using T = typename First::Number;
  using Values = Eigen::Map<const Vector<T, Eigen::Dynamic>>;
  template <class Part>
  using As = typename AsPooled<Part, First>::type;

 public:
  using Number = T;
  static constexpr int most_velocities =
      (std::max)({unbounded, AsPooled<Parts, First>::velocities...});
  static constexpr bool fixed = most_velocities != unbounded;
  /// Fixed storage has no room to list A⁻¹.
  using Listed = ListedInverse<T, fixed ? 0 : unbounded>;
  using Body = LargeBody<T, fixed ? 0 : unbounded>;
  using Rows = Problem<Body, As<First>, As<Parts>...>;
  using Types = typename Rows::ConstraintTypes;
  template <Cone C>
  static constexpr int kind_of = Types::template find<As<C>>();

  /// Of these constraint types together.
  template <class... X>
  static constexpr int most_blocks(TypeList<X...> /*types*/) {
    if constexpr (fixed) return (Rows::Storage::template room<X> + ...);
    return unbounded;
  }

  /// The rows of J are taken times `scale`.
  template <Cone C>
  Status add(const auto& jacobian, const RowsOf<C>& scale, const C& cone, const RowsOf<C>& bias,
             const RowsOf<C>& compliance) {
    auto& own = pool<C>();
    const Status added = rows_.add(Compliant<PooledRows<C>>{
        {.entries = own.read(jacobian, scale), .cone = cone, .bias = to_eigen(bias)},
        to_eigen(compliance)});
    if (added) own.keep();
    return added;
  }
  template <Cone C>
  auto& pool() {
    static_assert(kind_of<C> >= 0, "stiction: the problem does not list this cone type");
    return std::get<kind_of<C>>(pools_);
  }
  void clear() {
    rows_.clear();
    std::apply([](auto&... pools) { (pools.clear(), ...); }, pools_);
  }
  /// As RowPool's.
  template <Cone C>
  void reserve(int blocks, int reach, int velocities) {
    pool<C>().reserve(blocks, reach, velocities);
    (void)rows_.template reserve<As<C>>(blocks);
  }
  /// For each cone.
  void reserve_all(int blocks, int reach, int velocities) {
    for_each_pool([&](auto& /*own*/, auto /*blocks*/, auto kind) {
      reserve<ConeOf<typename Types::template At<kind>>>(blocks, reach, velocities);
    });
    for (auto* values : {&velocities_, &unit_, &free_unit_}) values->reserve(velocities);
  }

  /// Calls use(block, its entries of J, kind, index).
  void for_each_block(const auto& use) {
    for_each_pool([&](auto& own, auto blocks, int kind) {
      for (int i = 0; i < std::ssize(blocks); ++i) use(blocks[i], own.given(i), kind, i);
    });
  }

  /// In place of load: the caller lists A⁻¹ there.
  Listed& list(int size) {
    form_ = Form::listed;
    listed_.clear(size);
    return listed_;
  }
  Listed& listed() { return listed_; }
  /// For the blocks that have been added. A must outlive the solve. False if it gives an answer
  /// that is unsound.
  template <class Mass>
  bool load(const Mass& mass, int size) {
    list(size);
    bool sound = true;
    if constexpr (HasFactor<Mass>) {
      form_ = Form::whitened;
      factor_ = FactorOf::get(mass);
      for_each_pool([&](auto& own, auto... /*blocks*/) { own.whiten(factor_); });
    } else if constexpr (SolvesWith<Mass, T>) {
      form_ = Form::responses;
      const auto solve = [&](Columns<T> x) {
        if constexpr (fixed && requires { mass.matrixLLT(); }) {
          substitute_twice(mass.matrixL(), x);
        } else if constexpr (Factorisation<Mass, T>) {
          mass.solveInPlace(x);
        } else {
          mass(x);
        }
      };
      for_each_pool([&](auto& own, auto... /*blocks*/) { sound &= own.respond(size, solve); });
    } else if constexpr (std::is_same_v<Mass, GivenResponses>) {
      form_ = Form::given_responses;
      for_each_pool([&](auto& own, auto... /*blocks*/) { sound &= own.has_all_responses(); });
    } else {
      sound = list_inverse(mass);
    }
    return sound;
  }

  /// Their entries hold only after bodies().
  Rows& rows() { return rows_; }
  const Rows& rows() const { return rows_; }

  /// For a solve of rows() from this v*.
  std::array<Body, 1> bodies(const T* free_velocity) {
    link();
    velocities_.assign(free_velocity, free_velocity + size());
    if (form_ != Form::whitened) return {{{&listed_, velocities_}}};
    // y* = L'P v*
    free_unit_.resize(velocities_.size());
    for (int i = 0; i < size(); ++i) free_unit_[factor_.positions[i]] = velocities_[i];
    for (int k = 0; k < size(); ++k) free_unit_[k] = factor_.transposed_row(k, free_unit_.data());
    unit_ = free_unit_;
    return {{{&listed_, unit_}}};
  }

  /// For one who only reads rows().
  std::array<Body, 1> bodies_at_rest() {
    link();
    unit_.assign(size(), 0);
    return {{{&listed_, unit_}}};
  }

  /// Once after the solve. Only the change goes back, so that what no row touches keeps its v*
  /// exactly.
  void finish() {
    if (form_ != Form::whitened) return;
    for (int k = 0; k < size(); ++k) unit_[k] -= free_unit_[k];
    add_change(velocities_.data());
  }
  Values velocities() const { return {velocities_.data(), std::ssize(velocities_)}; }

  // After finish(), impulses can be tried one at a time, on a change of velocity that starts at 0.

  void clear_change() { unit_.assign(size(), 0); }
  /// Row k of J times that change.
  T rate_of_change(const auto& block, int k) const {
    T sum = 0;
    for (const auto& entry : block.entries) sum += entry.column[k] * unit_[entry.coordinate];
    return sum;
  }
  void change_by(const auto& block, int k, T impulse) {
    for (const auto& entry : block.known_response)
      unit_[entry.coordinate] += impulse * entry.column[k];
    if (form_ != Form::listed) return;
    for (const auto& entry : block.entries) {
      listed_.column(entry.coordinate,
                     [&](int i, T value) { unit_[i] += impulse * entry.column[k] * value; });
    }
  }
  /// Adds it to these velocities, which uses it up.
  void add_change(T* velocities) {
    const bool whitened = form_ == Form::whitened;
    for (int k = size() - 1; whitened && k >= 0; --k) factor_.substitute(k, unit_.data());
    for (int i = 0; i < size(); ++i) velocities[i] += unit_[whitened ? factor_.positions[i] : i];
  }

 private:
  enum class Form : std::uint8_t { listed, whitened, responses, given_responses };

  template <class... X>
  static auto pools_for(TypeList<X...>)
      -> std::tuple<RowPool<ConeOf<X>, most_blocks(TypeList<X>{}), most_velocities>...>;

  int size() const { return listed_.size(); }

  /// The pools may have moved, or been copied.
  void link() {
    for_each_pool([&](auto& own, auto blocks, int /*kind*/) {
      for (std::size_t i = 0; i < blocks.size(); ++i) {
        blocks[i].entries = form_ == Form::whitened ? own.derived(i) : own.given(i);
        blocks[i].known_response = {};
        if (form_ == Form::listed) continue;
        blocks[i].known_response =
            form_ == Form::given_responses ? own.response(i) : own.derived(i);
      }
    });
  }

  void for_each_pool(const auto& use) {
    for_each_index<Types::size>([&](auto kind) {
      use(std::get<kind>(pools_), Inside::constraints<kind>(rows_), kind);
      return Status{};
    });
  }

  /// Applies A⁻¹ once for each coordinate that some row acts on.
  bool list_inverse(const auto& mass) {
    std::vector<bool> used(size());
    for_each_block([&](const auto& /*block*/, const auto& jacobian, auto... /*place*/) {
      for (const auto& entry : jacobian) used[entry.coordinate] = true;
    });
    bool sound = true;
    for (int j = 0; j < size(); ++j) {
      listed_.begin_column();
      if (!used[j]) continue;
      mass.column(j, [&](int i, T value) {
        sound &= i == j ? finite_positive(value) : finite(value);
        listed_.append(i, value);
      });
    }
    return sound;
  }

  Rows rows_;
  decltype(pools_for(Types{})) pools_;
  Form form_ = Form::listed;
  Listed listed_;
  SparseFactor<T> factor_;
  BoundedVector<T, most_velocities> velocities_, unit_, free_unit_;  ///< v, y and y*
};

}  // namespace stiction::detail
