// The derivatives of a Problem. At fixed γ, the data change v and u by
//
//   e = dv* + d(A⁻¹) J'γ + A⁻¹ dJ'γ,    dq = J e + dJ v + db + dR γ;    and then dv = e + A⁻¹ J'dγ.
//
// `pull` is the transpose of `push`, line by line from the end.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <tuple>

#include "stiction/solvers/detail/derivatives/constraint_change.hpp"
#include "stiction/solvers/detail/derivatives/mass_change.hpp"
#include "stiction/solvers/detail/derivatives/products.hpp"
#include "stiction/solvers/solve.hpp"

namespace stiction::detail {
inline namespace STICTION_ISA {

template <class P, class BodyTypes = typename P::BodyTypes,
          class Types = typename P::ConstraintTypes>
class BodyDerivatives;

template <class P, class... MyBodies, class... Xs>
class BodyDerivatives<P, TypeList<MyBodies...>, TypeList<Xs...>>
    : public Products<BodyDerivatives<P>, P> {
  using Base = Products<BodyDerivatives<P>, P>;
  using T = typename P::Number;
  using BodyTypes = TypeList<MyBodies...>;
  using Types = TypeList<Xs...>;
  using Numbers = std::span<T>;
  static_assert((FixedMassLayout<MassOf<MyBodies>> && ...),
                "stiction: for a mass of run-time size, differentiate GeneralisedContacts or an "
                "AssembledProblem");

 public:
  /// After a solve with these settings, while the bodies still hold its v. The problem must last
  /// for as long as products are taken. `smoothing` is a speed, over which kinks are spread out.
  template <class Arrays>
  Status factorise(const P& problem, Arrays&& bodies,  // NOLINT(*-missing-std-forward)
                   const Settings<T>& settings, T smoothing = 0) {
    if (this->status_ = this->linear_.load(problem, arrays_of<BodyTypes>(bodies), settings);
        !this->status_)
      return this->status_;
    if (!make_room(problem)) return this->status_ = {Code::out_of_storage};
    for_each_index<BodyTypes::size>([&](auto kind) {
      read_bodies(array_of<kind>(arrays_of<BodyTypes>(bodies)), kind);
      return Status{};
    });
    this->fingerprint_ = fingerprint();
    this->linear_.for_each(
        [&](const auto& x, auto... /*id*/) { add_impulse(x, x.row_impulse(), load_); });
    const auto moved = [&](const auto& x, auto... /*id*/) { return rate(x, this->solved_); };
    return this->status_ = this->linear_.factorise(moved, this->speed(), smoothing);
  }

  /// The changes of the numbers in each body's mass layout, which are mostly inverses.
  template <class MyBody = typename BodyTypes::template At<0>>
  auto masses() const {
    return this->shown(std::get<BodyTypes::template find<MyBody>()>(masses_));
  }
  /// The changes of each constraint's data, under the names that it has for them.
  template <class X = typename Types::template At<0>>
  auto constraints() const {
    return this->shown(std::get<Types::template find<X>()>(changes_));
  }

 private:
  friend Base;
  using Base::zero;

  template <int Kind>
  static constexpr int dof = MassOf<typename BodyTypes::template At<Kind>>::dof;
  template <class X>
  static constexpr Vec<int, 2> ends{kinds_of<X, BodyTypes>()[OnOneBody<X> ? 1 : 0],
                                    kinds_of<X, BodyTypes>()[1]};
  template <int Kind>
  static constexpr std::integral_constant<int, Kind> of_kind{};

  /// Copies the masses and v.
  void read_bodies(const auto& array, auto kind) {
    using Own = Access<typename BodyTypes::template At<kind>>;
    for (int i = 0; i < Own::size(array); ++i) {
      std::get<kind>(given_masses_)[i] = Own::mass(array, i);
      add(this->solved_, kind, i, to_vec<T, dof<kind>>(Own::velocity(array, i)));
    }
  }

  /// One copy of its code, so that J is rounded alike each time.
  [[gnu::noinline]] std::uint64_t fingerprint() const {
    Fingerprint print = this->linear_.fingerprint();
    this->linear_.for_each([&](const auto& x, auto... /*id*/) { add_jacobian<T>(print, x); });
    return print.value();
  }
  bool unchanged() const {
    return this->linear_.same_counts() && fingerprint() == this->fingerprint_;
  }

  bool make_room(const P& problem) {
    for_each_index<BodyTypes::size>([&](auto kind) {
      const std::size_t count = this->linear_.delassus().template bodies<kind>().count;
      firsts_[kind + 1] = firsts_[kind] + count * dof<kind>;
      for (auto* array : {&std::get<kind>(masses_), &std::get<kind>(given_masses_)})
        *array =
            this->linear_.template make_array<MassOf<typename BodyTypes::template At<kind>>>(count);
      return Status{};
    });
    for_each_index<Types::size>([&](auto kind) {
      using X = typename Types::template At<kind>;
      const auto list = Inside::constraints<kind>(problem);
      first_impulses_[kind + 1] = first_impulses_[kind] + list.size() * impulse_size<X>();
      auto& changes = std::get<kind>(changes_) =
          this->linear_.template make_array<typename ChangeOf<X>::type>(list.size());
      if constexpr (HasEntries<X>) {
        for (std::size_t i = 0; i < changes.size(); ++i) {
          changes[i].columns = this->linear_.template make_array<Vector<T, ConeOf<X>::dimension>>(
              list[i].entries.size());
        }
      }
      return Status{};
    });
    Base::make_room(firsts_[BodyTypes::size], first_impulses_[Types::size]);
    load_ = this->numbers(this->solved_.size());
    if (this->linear_.arena().failed()) return false;
    clear_data();
    return true;
  }

  /// It does not read the problem, which may have changed.
  void clear_data() {
    for_each_body([&](const auto& /*mass*/, auto kind, int i) {
      detail::clear<T>(std::get<kind>(masses_)[i]);
    });
    for_each_index<Types::size>([&](auto kind) {
      for (auto& change : std::get<kind>(changes_)) {
        if constexpr (HasEntries<typename Types::template At<kind>>) {
          for (auto& column : change.columns) column.setZero();
          change.bias = change.compliance = decltype(change.bias)::Zero();
        } else {
          change = {};
        }
        detail::clear<T>(change.cone);
      }
      return Status{};
    });
  }

  // Vectors with a number for each velocity.

  /// Calls use(mass, kind, index) for each.
  void for_each_body(const auto& use) const {
    for_each_index<BodyTypes::size>([&](auto kind) {
      const auto masses = std::get<kind>(given_masses_);
      for (int i = 0; i < std::ssize(masses); ++i) use(masses[i], kind, i);
      return Status{};
    });
  }
  auto get(Numbers all, auto kind, int body) const {
    return body == world ? Vec<T, dof<kind>>{}
                         : to_vec<T, dof<kind>>(&all[firsts_[kind] + body * dof<kind>]);
  }
  void add(Numbers all, auto kind, int body, const auto& own) const {
    for (int k = 0; k < dof<kind> && body != world; ++k)
      all[firsts_[kind] + body * dof<kind> + k] += own[k];
  }
  T& at(Numbers all, const auto& entry) const {
    constexpr Vec sizes{MassOf<MyBodies>::dof...};
    return all[firsts_[entry.kind] + entry.body * sizes[entry.kind] + entry.coordinate];
  }
  /// sum += A⁻¹ p
  void add_response(Numbers impulse, Numbers sum) const {
    for_each_body([&](const auto& mass, auto kind, int i) {
      add(sum, kind, i, mass.respond(get(impulse, kind, i)));
    });
  }

  /// J v, for a layout over S. `drift` is added to the velocity of b.
  template <class S, class X, class Drift = Vec<T, 1>>
  auto rate(const X& x, const auto& layout, Numbers v, const Drift& drift = {}) const {
    const auto [a, b] = ends_of(x).entries;
    const auto second =
        converted<S>(get(v, of_kind<ends<X>[1]>, b) + resized<dof<ends<X>[1]>>(drift));
    if constexpr (OnOneBody<X>) {
      return layout.velocity(second);
    } else {
      return layout.velocity(converted<S>(get(v, of_kind<ends<X>[0]>, a)), second);
    }
  }
  template <class X>
  RowsOf<ConeOf<X>> rate(const X& x, Numbers v) const {
    if constexpr (HasEntries<X>) {
      RowsOf<ConeOf<X>> sum{};
      for (const auto& entry : x.entries) sum = sum + at(v, entry) * to_vec(entry.column);
      return sum;
    } else {
      return rate<T>(x, x.jacobian(), v);
    }
  }
  /// sum += part(J'γ)
  template <class X>
  void add_impulse(const X& x, const auto& layout, const auto& impulse, Numbers sum,
                   const auto& part) const {
    const auto [a, b] = ends_of(x).entries;
    if constexpr (!OnOneBody<X>)
      add(sum, of_kind<ends<X>[0]>, a, part(layout.template on_a<dof<ends<X>[0]>>(impulse)));
    add(sum, of_kind<ends<X>[1]>, b, part(layout.template on_b<dof<ends<X>[1]>>(impulse)));
  }
  template <class X>
  void add_impulse(const X& x, const RowsOf<ConeOf<X>>& impulse, Numbers sum) const {
    if constexpr (HasEntries<X>) {
      for (const auto& entry : x.entries) at(sum, entry) += dot(to_vec(entry.column), impulse);
    } else {
      add_impulse(x, x.jacobian(), impulse, sum, [](const auto& own) { return own; });
    }
  }

  /// Where a constraint's part of impulse() lies.
  template <class X>
  T* impulse_of(const X& /*x*/, int kind, int i) const {
    return &this->impulse_[first_impulses_[kind] + std::size_t(i) * impulse_size<X>()];
  }
  /// A bias in world axes turns with the rows, just as b's velocity does.
  template <class X>
  static auto drift_of([[maybe_unused]] const X& x) {
    if constexpr (InWorldAxes<X>) {
      return to_vec(x.bias);
    } else {
      return Vec<T, 1>{};
    }
  }
  /// Calls use(block, kind, body) for the dense blocks of a constraint's change.
  template <class X>
  static void for_each_block(const X& x, auto& change, const auto& use) {
    if constexpr (OnOneBody<X>) {
      use(change.block, of_kind<ends<X>[1]>, x.body);
    } else {
      use(change.block_a, of_kind<ends<X>[0]>, x.a);
      use(change.block_b, of_kind<ends<X>[1]>, x.b);
    }
  }

  /// Returns dJ v, adds dJ'γ to `work_`, and starts its part of impulse().
  template <class X>
  RowsOf<ConeOf<X>> push_jacobian([[maybe_unused]] const X& x, [[maybe_unused]] const auto& change,
                                  [[maybe_unused]] T* impulse) const {
    RowsOf<ConeOf<X>> rows{};
    if constexpr (HasEntries<X>) {
      for (std::size_t e = 0; e < change.columns.size(); ++e) {
        rows = rows + at(this->solved_, x.entries[e]) * to_vec(change.columns[e]);
        at(this->work_, x.entries[e]) += dot(to_vec(change.columns[e]), x.row_impulse());
      }
    } else if constexpr (DenseBlocks<X>) {
      for_each_block(x, change, [&](const auto& block, auto kind, int body) {
        const auto entries = to_mat(block);
        rows = rows + times(entries, get(this->solved_, kind, body));
        add(this->work_, kind, body, transposed_times(entries, x.row_impulse()));
      });
    } else if constexpr (KnownRows<X>) {
      using J = Jet<T, 1>;
      Vec<T, numbers_in<decltype(x.jacobian()), T>> seeds{};
      T* next = seeds.entries;
      for_each_jacobian_number(change, [&](T number) { *next++ = number; });
      if (is_zero(magnitude(seeds))) return rows;
      const auto layout = varied_jacobian<1, KnownBase<X>>(x, [&](int k) { return Vec{seeds[k]}; });
      const auto slope = [](const auto& jets) { return times(slopes(jets), Vec{T(1)}); };
      const auto held = converted<J>(x.row_impulse());
      add_impulse(x, layout, held, this->work_, slope);
      rows = slope(rate<J>(x, layout, this->solved_, drift_of(x)));
      if constexpr (InWorldAxes<X>) {
        std::copy_n(slope(transposed_times(layout.frame(), held)).entries, impulse_size<X>(),
                    impulse);
      }
    }
    return rows;
  }
  /// From the gradient for dq, and that for dJ'γ in `work_`.
  template <class X>
  void pull_jacobian([[maybe_unused]] const X& x, [[maybe_unused]] auto& change,
                     [[maybe_unused]] const RowsOf<ConeOf<X>>& gradient,
                     [[maybe_unused]] const T* impulse) const {
    if constexpr (HasEntries<X>) {
      for (std::size_t e = 0; e < change.columns.size(); ++e) {
        change.columns[e] = to_eigen(at(this->solved_, x.entries[e]) * gradient +
                                     at(this->work_, x.entries[e]) * x.row_impulse());
      }
    } else if constexpr (DenseBlocks<X>) {
      const auto held = x.row_impulse();
      for_each_block(x, change, [&](auto& block, auto kind, int body) {
        const auto v = get(this->solved_, kind, body), work = get(this->work_, kind, body);
        for (int k = 0; k < v.size(); ++k) {
          for (int r = 0; r < held.size(); ++r)
            block(r, k) = gradient[r] * v[k] + held[r] * work[k];
        }
      });
    } else if constexpr (KnownRows<X>) {
      constexpr int count = numbers_in<decltype(x.jacobian()), T>, most = 12;
      decltype(drift_of(x)) turning{};
      if constexpr (InWorldAxes<X>) turning = to_vec<T, impulse_size<X>()>(impulse);
      using J = Jet<T, (std::min)(count, most)>;
      J sum{};
      int k = 0;
      for_each_jacobian_number(change, [&](T& number) {
        if (k % most == 0) {  // So many at a time.
          const auto layout = varied_jacobian<(std::min)(count, most), KnownBase<X>>(
              x, [&](int j) { return unit<T, (std::min)(count, most)>(j - k); });
          sum = dot(converted<J>(gradient), rate<J>(x, layout, this->solved_, drift_of(x))) +
                dot(converted<J>(x.row_impulse()), rate<J>(x, layout, this->work_, turning));
        }
        number = sum.slope[k++ % most];
      });
    }
  }

  Status push(bool impulses) {
    std::ranges::copy(this->free_velocity_, this->velocity_.begin());
    for_each_body([&](const auto& mass, auto kind, int i) {
      add(this->velocity_, kind, i,
          push_mass(mass, std::get<kind>(masses_)[i], get(load_, kind, i)));
    });
    zero(this->work_);
    this->linear_.for_each([&]<class X>(const X& x, auto kind, int i) {
      const auto& change = std::get<kind>(changes_)[i];
      auto rows = push_jacobian(x, change, impulse_of(x, kind, i)) +
                  in_rows(x, to_vec(change.bias)) +
                  each_times(to_vec(change.compliance), x.row_impulse());
      if constexpr (KnownRows<X> && HasGap<X>) rows[0] += change.gap / this->linear_.step();
      this->linear_.set(kind, i, rows);
    });
    add_response(this->work_, this->velocity_);
    this->linear_.for_each([&](const auto& x, auto kind, int i) {
      this->linear_.set_change(kind, i, this->linear_.get(kind, i) + rate(x, this->velocity_),
                               std::get<kind>(changes_)[i].cone);
    });
    if (!this->linear_.solve(false)) return {Code::inaccurate};
    zero(this->work_);
    this->linear_.for_each([&](const auto& x, auto kind, int i) {
      add_impulse(x, this->linear_.get(kind, i), this->work_);
    });
    add_response(this->work_, this->velocity_);
    if (!impulses) {
      zero(this->impulse_);
      return {};
    }
    if (!this->linear_.keep_least_norm()) return {Code::inaccurate};
    this->linear_.for_each([&](const auto& x, auto kind, int i) {
      T* own = impulse_of(x, kind, i);
      for (const T part : in_own_axes(x, this->linear_.get(kind, i)).entries) *own++ += part;
    });
    return {};
  }

  Status pull() {
    this->linear_.for_each([&]<class X>(const X& x, auto kind, int i) {
      this->linear_.set(kind, i, in_rows(x, to_vec<T, impulse_size<X>()>(impulse_of(x, kind, i))));
    });
    if (!this->linear_.keep_least_norm()) return {Code::inaccurate};
    zero(this->work_);
    add_response(this->velocity_, this->work_);
    this->linear_.for_each([&](const auto& x, auto kind, int i) {
      this->linear_.set(kind, i, this->linear_.get(kind, i) + rate(x, this->work_));
    });
    if (!this->linear_.solve(true)) return {Code::inaccurate};
    std::ranges::copy(this->velocity_, this->free_velocity_.begin());
    this->linear_.for_each([&](const auto& x, auto kind, int i) {
      this->linear_.set(kind, i,
                        this->linear_.get_gradient(kind, i, std::get<kind>(changes_)[i].cone));
      add_impulse(x, this->linear_.get(kind, i), this->free_velocity_);
    });
    zero(this->work_);
    add_response(this->free_velocity_, this->work_);
    this->linear_.for_each([&]<class X>(const X& x, auto kind, int i) {
      auto& change = std::get<kind>(changes_)[i];
      const auto gradient = this->linear_.get(kind, i);
      pull_jacobian(x, change, gradient, impulse_of(x, kind, i));
      change.bias = to_eigen(in_own_axes(x, gradient));
      change.compliance = to_eigen(each_times(gradient, x.row_impulse()));
      if constexpr (KnownRows<X> && HasGap<X>) change.gap = gradient[0] / this->linear_.step();
    });
    for_each_body([&](const auto& mass, auto kind, int i) {
      pull_mass(mass, std::get<kind>(masses_)[i], get(load_, kind, i),
                get(this->free_velocity_, kind, i));
    });
    return {};
  }

  std::tuple<std::span<MassOf<MyBodies>>...> given_masses_, masses_;  ///< And their changes.
  std::tuple<std::span<typename ChangeOf<Xs>::type>...> changes_;
  Vec<std::size_t, BodyTypes::size + 1> firsts_{};
  Vec<std::size_t, Types::size + 1> first_impulses_{};
  Numbers load_;  ///< J'γ
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
