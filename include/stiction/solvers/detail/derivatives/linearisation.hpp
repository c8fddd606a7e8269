// A solved problem's conditions to first order, in the space of its rows. With du = N dγ + dq,
// where dq is all that the data change u by at fixed γ:
//
//   (I − P + C N) dγ = E dθ − C dq.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <optional>
#include <span>

#include "stiction/core/detail/in_place.hpp"
#include "stiction/solvers/detail/derivatives/family_search.hpp"
#include "stiction/solvers/detail/derivatives/fingerprint.hpp"
#include "stiction/solvers/detail/derivatives/linear_cone.hpp"
#include "stiction/solvers/detail/derivatives/linear_island.hpp"
#include "stiction/solvers/detail/sweep/plan.hpp"
#include "stiction/solvers/scheme.hpp"

namespace stiction::detail {

/// Within itself for a small problem, and then on a heap that it keeps.
class SmallWorkspace {
 public:
  void* allocate(std::size_t bytes) {
    void* const memory = inside_.allocate(bytes);
    return memory != nullptr ? memory : heap_.allocate(bytes);
  }
  void reset() {
    inside_.reset();
    heap_.reset();
  }

 private:
  InPlaceWorkspace<std::size_t{48} << 10U> inside_;
  Growing::Workspace heap_;
};

inline namespace STICTION_ISA {

/// A constraint is named by its kind, as an integral constant, and its index.
template <class P>
class Linearisation {
  using T = typename P::Number;
  using Types = typename P::ConstraintTypes;
  static constexpr int D = most_rows_of<Types>;
  using Island = LinearIsland<T, D>;
  template <int Kind>
  using Point = ConePoint<ConeOf<typename Types::template At<Kind>>, typename P::Law>;
  template <int Kind>
  using WideCone = typename ConeOf<typename Types::template At<Kind>>::template With<double>;
  template <int Kind>
  using WidePoint = ConePoint<WideCone<Kind>, typename P::Law>;

 public:
  Linearisation() = default;
  Linearisation(const Linearisation&) = delete;
  Linearisation& operator=(const Linearisation&) = delete;
  ~Linearisation() { std::destroy(islands_.begin(), islands_.end()); }

  /// Forgets the last problem, and packs this one. It is never written to, and must stay as it is.
  Status load(const P& problem, const auto& bodies, const Settings<T>& settings) {
    std::destroy(islands_.begin(), islands_.end());
    islands_ = {};
    arena_.emplace(workspace_);
    problem_ = const_cast<P*>(&problem);  // NOLINT(*-const-cast)
    if (const Status status = check_settings(settings, Absent<0>{}); !status) return status;
    if (!problem.status()) return problem.status();
    settings_ = settings;
    delassus_.emplace(CpuBackend<T, Serial>(arena(), {}));
    return delassus_->load(*problem_, bodies, settings.step, {.in_islands = true});
  }

  /// moved(constraint, kind, index) is its J v, and `speed` is the largest of all velocities.
  Status factorise(const auto& moved, T speed, T smoothing) {
    if (!finite_non_negative(smoothing)) return {Code::bad_setting};
    if (!lay_out()) return {Code::out_of_storage};
    for_each([&](const auto& constraint, auto kind, int i) {
      linearise(constraint, kind, i, moved(constraint, kind, i), smoothing);
    });
    if (arena().failed()) return {Code::out_of_storage};
    if (const Status solved = judge(speed); !solved) return solved;
    for (Island& island : islands_) {
      if (!island.x.empty() && !island.solver.factorise(island.coefficients))
        return {Code::inaccurate};
    }
    return {};
  }

  Arena& arena() { return *arena_; }
  const RowsOperator<P>& delassus() const { return *delassus_; }
  T step() const { return settings_.step; }
  /// An array of X{} that lasts until the next load.
  template <class X>
  std::span<X> make_array(std::size_t count) {
    static_assert(std::is_trivially_destructible_v<X>);
    const Span<std::byte> memory = arena().template uninitialised<std::byte>(count * sizeof(X));
    if (memory.empty()) return {};
    X* const first = reinterpret_cast<X*>(memory.data());
    std::uninitialized_value_construct_n(first, count);
    return {first, count};
  }

  /// Calls use(constraint, kind, index) for each, in list order.
  void for_each(const auto& use) const {
    for_each_index<Types::size>([&](auto kind) {
      const auto list = Inside::constraints<kind>(std::as_const(*problem_));
      for (int i = 0; i < std::ssize(list); ++i) use(list[i], kind, i);
      return Status{};
    });
  }

  /// The constraints as they are now, but for their Jacobians.
  Fingerprint fingerprint() const {
    Fingerprint print;
    print.add(static_cast<int>(problem_->status().code));
    for_each([&]<class X>(const X& x, auto kind, int /*index*/) {
      print.add(int{kind}, numbers_of<T>(x.cone), x.row_bias(step()), x.row_impulse());
      if constexpr (HasCompliance<X>) print.add(to_vec(x.compliance));
    });
    return print;
  }
  /// Whether each list is as long as it was at `factorise`.
  bool same_counts() const {
    return static_cast<bool>(for_each_index<Types::size>([&](auto kind) {
      const std::size_t count = Inside::constraints<kind>(*problem_).size();
      return Status{count == firsts_[kind + 1] - firsts_[kind] ? Code::ok : Code::changed};
    }));
  }

  /// u at the solution.
  auto velocity(auto kind, int i) const {
    return resized<Point<kind>::rows>(block(kind, i).velocity);
  }
  /// The unknown, or the right side, of the solves below.
  auto get(auto kind, int i) const { return converted<T>(wide(kind, i)); }
  void set(auto kind, int i, const auto& rows) const {
    *block(kind, i).x = resized<D>(converted<double>(rows));
  }

  /// Sets the right side from dq and dθ.
  void set_change(auto kind, int i, const auto& rows, const auto& cone) const {
    const auto& slopes = slopes_of(kind, i);
    set(kind, i,
        times(slopes.cone, converted<double>(numbers_of<T>(cone))) -
            times(slopes.coupling, converted<double>(rows)));
  }
  /// The transpose of that: returns the gradient for dq, and writes the one for dθ.
  template <class C>
  auto get_gradient(auto kind, int i, C& cone) const {
    const auto& slopes = slopes_of(kind, i);
    cone = from_numbers<C>(converted<T>(transposed_times(slopes.cone, wide(kind, i))));
    return converted<T>(-transposed_times(slopes.coupling, wide(kind, i)));
  }

  /// Both are false if the answer is not accurate.
  bool solve(bool transposed) const {
    return std::all_of(islands_.begin(), islands_.end(),
                       [&](Island& island) { return island.solve(transposed); });
  }
  bool keep_least_norm() const {
    return std::all_of(islands_.begin(), islands_.end(),
                       [](Island& island) { return island.keep_least_norm(); });
  }

  /// `ambiguous` is the end of `all`.
  struct Kinks {
    std::span<const ConstraintId> all, ambiguous;
  };
  Kinks kinks(T margin) const {
    if constexpr (!P::Law::convex) search_for_families(margin);
    const auto in_family = [&](int kind, int i) {
      return block(kind, i).island->slides && magnitude(*block(kind, i).x) > 0;
    };
    std::size_t count = 0;
    for_each([&](const auto& constraint, auto kind, int i) {
      if (!in_family(kind, i) && point(constraint, kind, i).near_kink(reach(kind, i, margin)))
        kinks_[count++] = {i, kind};
    });
    const std::size_t on_edges = count;
    for_each([&](const auto& /*constraint*/, auto kind, int i) {
      if (in_family(kind, i)) kinks_[count++] = {i, kind};
    });
    const std::span<const ConstraintId> all(kinks_.data(), count);
    return {all, all.subspan(on_edges)};
  }

 private:
  struct Block {
    Island* island;
    Vec<double, D>* x;
    Vec<T, D> velocity;
    std::size_t place;  ///< Within its island.
  };

  Block& block(int kind, int i) const { return blocks_[firsts_[kind] + i]; }
  auto wide(auto kind, int i) const { return resized<Point<kind>::rows>(*block(kind, i).x); }
  auto& slopes_of(auto kind, int i) const {
    return static_cast<typename WidePoint<kind>::Slopes*>(slopes_[kind])[i];
  }
  auto point(const auto& constraint, auto kind, int i) const {
    return Point<kind>{constraint.cone, constraint.row_impulse(), velocity(kind, i),
                       delassus_->template block<kind>(i).rho()};
  }

  static auto widened(auto kind, const auto& given) {
    return WidePoint<kind>{widen<T, WideCone<kind>, double>(given.cone),
                           converted<double>(given.impulse), converted<double>(given.velocity),
                           converted<double>(given.rho)};
  }
  T reach(int kind, int i, T margin) const {
    return margin * maximum(block(kind, i).island->reference, square_root(tiny<T>));
  }

  /// Exports each island, and analyses its matrix.
  bool lay_out() {
    Arena& memory = arena();
    for_each_index<Types::size>([&](auto kind) {
      const std::size_t count = Inside::constraints<kind>(*problem_).size();
      firsts_[kind + 1] = firsts_[kind] + count;
      slopes_[kind] = memory.uninitialised<typename WidePoint<kind>::Slopes>(count).data();
      return Status{};
    });
    blocks_ = memory.uninitialised<Block>(delassus_->constraint_count());
    kinks_ = memory.uninitialised<ConstraintId>(blocks_.size());
    const Lists<int> members = constraints_by_island(memory, *delassus_);
    const auto numbers = memory.zeroed<int>(delassus_->body_changes().size() + 1);
    const auto room =
        memory.uninitialised<std::byte>(delassus_->islands().all.size() * sizeof(Island));
    if (memory.failed()) return false;
    budget_ = {.bytes = settings_.memory_limit, .kept = &(kept_ = {})};
    kept_.renew(memory, settings_.memory_limit / 16);

    for (int k = 0; k < members.size(); ++k) {
      const std::size_t count = members[k].size();
      if (count == 0) continue;
      islands_ = {reinterpret_cast<Island*>(room.data()), islands_.size() + 1};
      Island& island = *::new (&islands_.back()) Island;
      const Selection chosen{members[k], numbers};
      island.rows = {memory, *delassus_, chosen};
      island.coefficients = memory.uninitialised<Coefficients<double, D>>(count);
      const auto fields = memory.zeroed<Vec<double, D>>(8 * count);
      island.velocities = memory.uninitialised<double>(island.rows.velocity_count());
      const auto solution = memory.zeroed<Vec<T, D>>(2 * count);
      const Space space =
          dense_suits(chosen.counts(*delassus_), D) ? Space::dense : Space::constraints;
      if (memory.failed() || !island.solver.analyse(island.rows, budget_, memory, space) ||
          !island.solver.allocate()) {
        return false;
      }
      island.shift = fields.first(count);
      island.x = fields.subspan(count, count);
      island.mobility = fields.subspan(2 * count, count);
      for (int f = 0; f < 5; ++f) island.scratch[f] = fields.subspan((3 + f) * count, count);
      island.impulse = solution.first(count);
      island.moved = solution.subspan(count, count);
      for (std::size_t i = 0; i < count; ++i)
        blocks_[members[k][i]] = {&island, &island.x[i], {}, i};
    }
    return true;
  }

  template <class X>
  void linearise(const X& constraint, auto kind, int i, const RowsOf<ConeOf<X>>& moved,
                 T smoothing) {
    Block& own = block(kind, i);
    Island& island = *own.island;
    const Vec<T, D> compliance = island.rows.blocks[own.place].compliance;
    const Vec<T, D> impulse = island.impulse[own.place] = resized<D>(constraint.row_impulse());
    own.velocity =
        resized<D>(moved + constraint.row_bias(step())) + each_times(compliance, impulse);
    const auto at = widened(kind, point(constraint, kind, i));
    slopes_of(kind, i) = at.linearise(double{smoothing});
    island.mobility[own.place] = resized<D>(reciprocals(at.rho));
    set_for_products(kind, i);
  }

  void set_for_products(auto kind, int i) const {
    const auto& slopes = slopes_of(kind, i);
    const double error = slopes.oblique() ? double{settings_.tolerance} : 0;
    set_coefficients(block(kind, i), slopes, Island::regularisation(error));
  }
  /// Its part of M + S. One copy of its code, so that they are rounded alike each time.
  [[gnu::noinline]] static void set_coefficients(const Block& own, const auto& slopes,
                                                 double regularisation) {
    Island& island = *own.island;
    island.shift[own.place] = regularisation * island.mobility[own.place];
    const Vec<double, D> softness =
        converted<double>(island.rows.blocks[own.place].compliance) + island.shift[own.place];
    auto& [diagonal, coupling] = island.coefficients[own.place] = {identity<double, D>(), {}};
    for (int r = 0; r < slopes.coupling.size(); ++r) {
      coupling[r] = resized<D>(slopes.coupling[r]);
      diagonal[r] =
          (diagonal[r] - resized<D>(slopes.projection[r])) + each_times(coupling[r], softness);
    }
  }

  /// Leaves x nonzero on the blocks of a family, in each island that slides. It needs factors of
  /// its own: without smoothing, and with a contact that just touches taken as closed, since a
  /// solve often stops at that end of a family. Afterwards it restores those of the products.
  void search_for_families(T margin) const {
    using Search = FamilySearch<T, D>;
    for (Island& island : islands_) island.slides = false;
    for_each([&](const auto& constraint, auto kind, int i) {
      auto at = point(constraint, kind, i);
      if (at.near_kink(reach(kind, i, margin))) at = at.pressed(reach(kind, i, margin));
      const auto slopes = widened(kind, at).linearise(0);
      block(kind, i).island->slides |= slopes.oblique();
      set_coefficients(block(kind, i), slopes, Search::regularisation);
    });
    for (Island& island : islands_) {
      if (!island.slides) continue;
      std::fill(island.x.begin(), island.x.end(), Vec<double, D>{});
      if (island.solver.factorise(island.coefficients)) Search(island, settings_.tolerance).run();
    }
    for_each([&](const auto& /*constraint*/, auto kind, int i) { set_for_products(kind, i); });
    for (Island& island : islands_) {
      if (island.slides) island.solver.factorise(island.coefficients);  // As it did before.
    }
  }

  /// Works out each island's residual anew, from γ and the user's v.
  Status judge(T speed) {
    struct Sums {
      T square, at_zero, load, largest;
      ConstraintId worst;
    };
    const auto sums = arena().template zeroed<Sums>(islands_.size());
    if (arena().failed()) return {Code::out_of_storage};
    for (Island& island : islands_) island.rows.multiply(island.impulse, island.moved, false);
    for_each([&](const auto& constraint, auto kind, int i) {
      const Block& own = block(kind, i);
      const auto at = point(constraint, kind, i);
      const auto figures = [&](const auto& impulse, const auto& u) {
        return block_figures([&](const auto& x) { return at.project(x); }, impulse, at.shifted(u),
                             at.rho, reciprocals(at.rho));
      };
      const auto free = at.velocity - resized<Point<kind>::rows>(own.island->moved[own.place]);
      const auto now = figures(at.impulse, at.velocity);
      Sums& sum = sums[own.island - islands_.data()];
      sum.square += now.square;
      sum.at_zero += figures(decltype(free){}, free).square;
      sum.load += now.load + at.rho[0] * speed * speed;
      if (!at_most(now.square, sum.largest)) {
        sum.largest = now.square;
        sum.worst = {i, kind};
      }
    });
    for (std::size_t k = 0; k < islands_.size(); ++k) {
      // The solve's own residual has a floor too, and other rounding.
      const T size = square_root(sums[k].load);
      islands_[k].reference = maximum(square_root(sums[k].at_zero), 10 * reference_floor<T> * size);
      const T allowed = 2 * settings_.tolerance * islands_[k].reference + 16 * epsilon<T> * size;
      if (!at_most(square_root(sums[k].square), allowed))
        return {Code::not_a_solution, sums[k].worst.index, sums[k].worst.kind};
    }
    return {};
  }

  SmallWorkspace workspace_;
  std::optional<Arena> arena_;
  P* problem_ = nullptr;
  Settings<T> settings_;
  std::optional<RowsOperator<P>> delassus_;
  KeptHeap kept_;
  Budget budget_;
  Span<Island> islands_;
  Span<Block> blocks_;
  Span<ConstraintId> kinks_;
  Vec<std::size_t, Types::size + 1> firsts_{};
  Vec<void*, Types::size + 1> slopes_{};
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
