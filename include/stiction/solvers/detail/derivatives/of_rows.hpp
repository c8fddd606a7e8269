// The derivatives of an AssembledProblem or of GeneralisedContacts. The solver has the rows S J and
// the impulses y, with γ = S y. At fixed y, and with ε = dS / S, the data change v and its u by
//
//   e = dv* + A⁻¹ (dJ'γ + J'ε γ − dA (v − v*)),    dq = S (J e + dJ v + db + dR γ) + ε (u + R y).
//
// For a problem given by N, J = I and e = dr + dN γ. `pull` is the transpose of `push`.
#pragma once

#include <cstdint>
#include <span>
#include <tuple>
#include <type_traits>

#include "stiction/problem/assembled.hpp"
#include "stiction/solvers/detail/derivatives/products.hpp"

namespace stiction::detail {

/// Where a block lies in the user's order, and how its data have been turned into its rows.
template <class T, int Rows>
struct RowsSource {
  int first_row;
  int contact = 0;
  T gap_rate = 0;  ///< ∂b_n / ∂gap
  Vec<T, Rows> scale = Vec<T, Rows>::filled(1);
};

inline namespace STICTION_ISA {

template <class Source,
          class Pooled = std::remove_cvref_t<decltype(Inside::pooled(std::declval<Source&>()))>,
          class Types = typename Pooled::Types>
class RowDerivatives;

template <class Source, class Pooled, class... Xs>
class RowDerivatives<Source, Pooled, TypeList<Xs...>>
    : public Products<RowDerivatives<Source>, typename Pooled::Rows> {
  using Base = Products<RowDerivatives<Source>, typename Pooled::Rows>;
  using T = typename Source::Number;
  using Numbers = std::span<T>;
  using Values = Eigen::Map<Vector<T, Eigen::Dynamic>>;
  static constexpr bool assembled = requires(const Source source) { source.impulses(); };

 public:
  using typename Base::Matrix;

  /// After a solve with these settings. The problem must last for as long as products are
  /// taken. `smoothing` is a speed, over which kinks are spread out.
  Status factorise(Source& problem, Settings<T> settings = {}, T smoothing = 0)
    requires assembled
  {
    if (this->status_ = problem.status(); !this->status_) return this->status_;
    Inside::bodies(problem);  // It works out the rows, if no solve has.
    const auto* const mass = Inside::mass(problem);
    settings.step = 1;
    return mass == nullptr ? load(problem, nullptr, settings, smoothing)
                           : factorise_with(problem, *mass, settings, smoothing);
  }
  /// The same with the solve's A, in any form that `solve` takes or as a GeneralisedMass. That must
  /// last too.
  template <class Mass>
  Status factorise(Source& contacts, const Mass& mass, const Settings<T>& settings, T smoothing = 0)
    requires(!assembled)
  {
    if (this->status_ = Inside::differentiable(contacts); !this->status_) return this->status_;
    if (!is_sound(mass)) return this->status_ = {Code::bad_mass};
    if (!has_size(mass, contacts.velocities().size())) return this->status_ = {Code::bad_size};
    return factorise_with(contacts, mass, settings, smoothing);
  }
  template <class Mass>
  Status factorise(Source&, const Mass&&, const Settings<T>&, T = 0) = delete;

  // Changes, or gradients, with a number for each row in the order added; or for each contact.
  Values bias() const { return this->view(bias_); }
  Values compliance() const { return this->view(compliance_); }
  Values scale() const
    requires(!assembled)
  {
    return this->view(scale_);
  }
  Values gap() const
    requires(!assembled)
  {
    return this->view(gap_);
  }
  template <Cone C = ConeOf<typename TypeList<Xs...>::template At<0>>>
  std::span<C> cones() const {
    return this->shown(std::get<Pooled::template kind_of<C>>(cones_));
  }

  /// Of A or N, and of J. Each takes part only once it has been given its size.
  Matrix matrix, rows;

 private:
  friend Base;
  using Base::zero;

  template <class Mass>
  Status factorise_with(Source& source, const Mass& mass, const Settings<T>& settings,
                        T smoothing) {
    fits_ = [](const void* given, Eigen::Index size) {
      const Mass& own = *static_cast<const Mass*>(given);
      return is_sound(own) && has_size(own, size);
    };
    respond_ = [](const void* given, Values impulse) {
      const Mass& own = *static_cast<const Mass*>(given);
      [[maybe_unused]] Eigen::Map<Matrix> one(impulse.data(), impulse.size(), 1);
      if constexpr (HasFactor<Mass> && requires { own.solve_in_place(impulse); }) {
        own.solve_in_place(impulse);
      } else if constexpr (requires { own.respond(impulse); }) {
        impulse = own.respond(impulse);
      } else if constexpr (Factorisation<Mass, T>) {
        own.solveInPlace(one);
      } else {
        Columns<T> columns(one);
        own(columns);
      }
    };
    return load(source, &mass, settings, smoothing);
  }

  Status load(Source& source, const void* mass, const Settings<T>& settings, T smoothing) {
    source_ = &source;
    mass_ = mass;
    auto bodies = pooled().bodies_at_rest();
    if (this->status_ = this->linear_.load(pooled().rows(), std::tie(bodies), settings);
        !this->status_)
      return this->status_;
    std::size_t count = 0, contacts = 0;
    for_each_index<sizeof...(Xs)>([&](auto kind) {
      using C = ConeOf<typename TypeList<Xs...>::template At<kind>>;
      const std::size_t own = Inside::constraints<kind>(pooled().rows()).size();
      std::get<kind>(cones_) = this->linear_.template make_array<C>(own);
      contacts += own;
      count += own * C::dimension;
      return Status{};
    });
    this->make_room(source.velocities().size(), count);
    for (Numbers* array : {&bias_, &compliance_, &scale_}) *array = this->numbers(count);
    gap_ = this->numbers(contacts);
    for (Numbers* array : {&change_, &probed_}) *array = this->numbers(this->solved_.size());
    if (this->linear_.arena().failed()) return this->status_ = {Code::out_of_storage};
    std::copy_n(source.velocities().data(), this->solved_.size(), this->solved_.begin());
    clear_data();
    this->fingerprint_ = fingerprint();
    if (!given_by_n()) probe(probed_);
    const auto moved = [&](const auto& /*x*/, auto kind, int i) {
      return rate(kind, i, this->solved_);
    };
    this->status_ = this->linear_.factorise(moved, this->speed(), smoothing);
    return this->status_;
  }

  std::uint64_t fingerprint() const {
    Fingerprint print = this->linear_.fingerprint();
    for (const T speed : source_->velocities()) print.add(speed);
    for_each([&](const auto& /*x*/, auto kind, int i, const auto& source, const auto& /*own*/) {
      print.add(source.first_row, source.gap_rate, source.scale, entries(kind, i).size());
      for (const auto& entry : entries(kind, i)) print.add(entry.coordinate, to_vec(entry.column));
    });
    for (int j = 0; given_by_n() && j < pooled().listed().size(); ++j)
      pooled().listed().column(j, [&](int i, T value) { print.add(i, j, value); });
    return print.value();
  }
  /// A⁻¹ of a fixed impulse with no pattern. An A may be a function, and can then only be asked.
  void probe(Numbers response) const {
    std::uint32_t dice = 0;
    for (T& x : response) x = 1 + static_cast<T>((dice += 0x9E3779B9U) >> 16U) / 0x10000;
    respond_(mass_, flat(response));
  }
  bool unchanged() const {
    if constexpr (assembled) {
      if (!source_->status() || Inside::mass(*source_) != mass_) return false;
    } else {
      if (!Inside::differentiable(*source_)) return false;
    }
    if (!this->linear_.same_counts() || fingerprint() != this->fingerprint_) return false;
    if (given_by_n()) return true;
    if (!fits_(mass_, std::ssize(probed_))) return false;
    probe(this->work_);
    // An iterative solver need not give the same bits twice.
    return at_most((flat(this->work_) - flat(probed_)).squaredNorm(),
                   epsilon<T> * flat(probed_).squaredNorm());
  }

  /// It does not read the problem, which may have changed.
  void clear_data() {
    for (const Numbers array : {bias_, compliance_, scale_, gap_}) zero(array);
    for_each_index<sizeof...(Xs)>([&](auto kind) {
      for (auto& cone : std::get<kind>(cones_)) detail::clear<T>(cone);
      return Status{};
    });
    matrix.setZero();
    rows.setZero();
  }

  Pooled& pooled() const { return Inside::pooled(*source_); }
  bool given_by_n() const { return mass_ == nullptr; }
  static Values flat(Numbers all) { return {all.data(), std::ssize(all)}; }

  /// Calls use(block, kind, index, its source, a function that views its rows of a vector).
  void for_each(const auto& use) const {
    this->linear_.for_each([&]<class X>(const X& x, auto kind, int i) {
      constexpr int size = ConeOf<X>::dimension;
      const auto source = Inside::source_of<RowsSource<T, size>>(*source_, kind, i);
      use(x, kind, i, source,
          [&](Numbers all) { return Eigen::Map<Vector<T, size>>(&all[source.first_row]); });
    });
  }
  auto entries(auto kind, int i) const {
    return pooled().template pool<ConeOf<typename TypeList<Xs...>::template At<kind>>>().given(i);
  }
  /// S J v
  auto rate(auto kind, int i, Numbers v) const {
    decltype(this->linear_.get(kind, i)) sum{};
    for (const auto& entry : entries(kind, i))
      sum = sum + v[entry.coordinate] * to_vec(entry.column);
    return sum;
  }
  /// sum += J'S y
  void add_impulse(auto kind, int i, const auto& impulse, Numbers sum) const {
    for (const auto& entry : entries(kind, i))
      sum[entry.coordinate] += dot(to_vec(entry.column), impulse);
  }
  /// sum += A⁻¹ p, which uses p up.
  void add_response(Numbers impulse, Numbers sum, bool transposed) const {
    if (std::ranges::all_of(impulse, [](T x) { return is_zero(x); })) return;
    if (!given_by_n()) {
      respond_(mass_, flat(impulse));
      flat(sum) += flat(impulse);
      return;
    }
    for (int j = 0; j < std::ssize(impulse); ++j) {
      pooled().listed().column(j, [&](int i, T value) {
        sum[transposed ? j : i] += value * impulse[transposed ? i : j];
      });
    }
  }
  /// What `matrix` multiplies: γ, or v − v*. It uses `work_`.
  void set_change() const {
    zero(this->work_);
    zero(change_);
    this->linear_.for_each([&](const auto& x, auto kind, int i) {
      add_impulse(kind, i, x.row_impulse(), given_by_n() ? change_ : this->work_);
    });
    add_response(this->work_, change_, false);
  }
  Status check_sizes() const {
    const auto fits = [&](const Matrix& m, std::size_t height) {
      return m.size() == 0 ||
             (std::cmp_equal(m.rows(), height) && std::cmp_equal(m.cols(), this->solved_.size()));
    };
    const bool good = fits(matrix, this->solved_.size()) &&
                      (given_by_n() ? rows.size() == 0 : fits(rows, this->impulse_.size()));
    return {good ? Code::ok : Code::bad_size};
  }
  /// ε, or its gradient. A row whose scale is 0 takes no part.
  static auto over_scale(auto x, const auto& source) {
    for (int k = 0; k < x.size(); ++k) x[k] = source.scale[k] > 0 ? x[k] / source.scale[k] : 0;
    return x;
  }
  static auto vec(const auto& view) {
    return to_vec<T, std::remove_cvref_t<decltype(view)>::SizeAtCompileTime>(view.data());
  }
  /// u + R y
  auto scaled_part(const auto& x, auto kind, int i) const {
    return this->linear_.velocity(kind, i) + each_times(to_vec(x.compliance), x.row_impulse());
  }

  Status push(bool impulses) {
    if (const Status sized = check_sizes(); !sized) return sized;
    std::ranges::copy(this->free_velocity_, this->velocity_.begin());
    if (matrix.size() > 0) set_change();
    zero(this->work_);
    if (matrix.size() > 0 && given_by_n())
      flat(this->velocity_) += matrix.lazyProduct(flat(change_));
    if (matrix.size() > 0 && !given_by_n()) flat(this->work_) -= matrix.lazyProduct(flat(change_));
    for_each([&](const auto& x, auto kind, int i, const auto& source, const auto& own) {
      const auto impulse = each_times(source.scale, x.row_impulse()),
                 share = over_scale(vec(own(scale_)), source);
      auto change = vec(own(bias_)) + each_times(vec(own(compliance_)), impulse);
      for (int k = 0; k < change.size() && rows.size() > 0; ++k) {
        change[k] += rows.row(source.first_row + k).dot(flat(this->solved_));
        flat(this->work_) += impulse[k] * rows.row(source.first_row + k).transpose();
      }
      change = each_times(source.scale, change) + each_times(share, scaled_part(x, kind, i));
      change[0] += source.gap_rate * gap_[source.contact];
      this->linear_.set(kind, i, change);
      if (!is_zero(magnitude(share)))
        add_impulse(kind, i, each_times(share, x.row_impulse()), this->work_);
    });
    add_response(this->work_, this->velocity_, false);
    this->linear_.for_each([&](const auto& /*x*/, auto kind, int i) {
      this->linear_.set_change(kind, i, this->linear_.get(kind, i) + rate(kind, i, this->velocity_),
                               std::get<kind>(cones_)[i]);
    });
    if (!this->linear_.solve(false)) return {Code::inaccurate};
    zero(this->work_);
    this->linear_.for_each([&](const auto& /*x*/, auto kind, int i) {
      add_impulse(kind, i, this->linear_.get(kind, i), this->work_);
    });
    add_response(this->work_, this->velocity_, false);
    if (!impulses) return {};
    if (!this->linear_.keep_least_norm()) return {Code::inaccurate};
    for_each([&](const auto& x, auto kind, int i, const auto& source, const auto& own) {
      const auto share = over_scale(vec(own(scale_)), source);
      own(this->impulse_) = to_eigen(each_times(
          source.scale, this->linear_.get(kind, i) + each_times(share, x.row_impulse())));
    });
    return {};
  }

  Status pull() {
    if (const Status sized = check_sizes(); !sized) return sized;
    for_each([&](const auto& /*x*/, auto kind, int i, const auto& source, const auto& own) {
      this->linear_.set(kind, i, each_times(source.scale, vec(own(this->impulse_))));
    });
    if (!this->linear_.keep_least_norm()) return {Code::inaccurate};
    // `free_velocity_` holds A⁻¹ times a gradient, for the moment.
    std::ranges::copy(this->velocity_, this->work_.begin());
    zero(this->free_velocity_);
    add_response(this->work_, this->free_velocity_, true);
    this->linear_.for_each([&](const auto& /*x*/, auto kind, int i) {
      this->linear_.set(kind, i, this->linear_.get(kind, i) + rate(kind, i, this->free_velocity_));
    });
    if (!this->linear_.solve(true)) return {Code::inaccurate};
    std::ranges::copy(this->velocity_, this->free_velocity_.begin());
    this->linear_.for_each([&](const auto& /*x*/, auto kind, int i) {
      this->linear_.set(kind, i, this->linear_.get_gradient(kind, i, std::get<kind>(cones_)[i]));
      add_impulse(kind, i, this->linear_.get(kind, i), this->free_velocity_);
    });
    if (matrix.size() > 0) set_change();
    std::ranges::copy(this->free_velocity_, this->work_.begin());
    if (!given_by_n()) respond_(mass_, flat(this->work_));
    if (matrix.size() > 0)
      matrix =
          (given_by_n() ? T(1) : T(-1)) * flat(this->work_).lazyProduct(flat(change_).transpose());
    for_each([&](const auto& x, auto kind, int i, const auto& source, const auto& own) {
      const auto gradient = this->linear_.get(kind, i), held = x.row_impulse();
      const auto direct = each_times(source.scale, gradient),
                 impulse = each_times(source.scale, held);
      own(bias_) = to_eigen(direct);
      own(compliance_) = to_eigen(each_times(direct, impulse));
      gap_[source.contact] = source.gap_rate * gradient[0];
      own(scale_) = to_eigen(over_scale(each_times(gradient, scaled_part(x, kind, i)) +
                                            each_times(held, rate(kind, i, this->work_)) +
                                            each_times(impulse, vec(own(this->impulse_))),
                                        source));
      for (int k = 0; k < direct.size() && rows.size() > 0; ++k) {
        rows.row(source.first_row + k) =
            (direct[k] * flat(this->solved_) + impulse[k] * flat(this->work_)).transpose();
      }
    });
    if (assembled) zero(scale_);
    return {};
  }

  Source* source_ = nullptr;
  const void* mass_ = nullptr;
  void (*respond_)(const void*, Values) = nullptr;     ///< p ← A⁻¹ p
  bool (*fits_)(const void*, Eigen::Index) = nullptr;  ///< Whether A is sound, and of that size.
  std::tuple<std::span<ConeOf<Xs>>...> cones_;
  Numbers bias_, compliance_, scale_, gap_, change_;
  Numbers probed_;  ///< What `probe` gave at `factorise`.
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
