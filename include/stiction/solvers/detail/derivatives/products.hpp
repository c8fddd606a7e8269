// What the derivatives of every kind of problem share: the changes of v*, v and γ, the two products
// between them, and whole Jacobians. `Own` has push, pull, clear_data and unchanged.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "stiction/core/eigen.hpp"
#include "stiction/solvers/detail/derivatives/linearisation.hpp"

namespace stiction {

/// What a forward product works out. The impulses cost about as much again.
enum class Wanted : std::uint8_t { velocities, velocities_and_impulses };

namespace detail {
inline namespace STICTION_ISA {

template <class Own, class P>
class Products {
  using T = typename P::Number;
  using Values = Eigen::Map<Vector<T, Eigen::Dynamic>>;
  static constexpr T usual_margin = sizeof(T) > sizeof(float) ? T(1e-5) : T(1e-3);

 public:
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

  /// A column for each datum. Empty unless the status is ok.
  struct Jacobians {
    Status status;
    Matrix velocity{}, impulse{};
  };

  /// Of the last factorise, or `changed` if its problem is no longer what it was. It reads the
  /// whole problem.
  Status status() const {
    return !status_ || static_cast<const Own&>(*this).unchanged() ? status_ : Status{Code::changed};
  }

  // Changes, or gradients. All are zero after factorise, and empty after it has refused.
  Values free_velocity() const { return view(free_velocity_); }
  Values velocity() const { return view(velocity_); }
  Values impulse() const { return view(impulse_); }

  /// Sets all changes to zero.
  void clear() {
    if (!status_) return;
    for (const auto numbers : {free_velocity_, velocity_, impulse_}) zero(numbers);
    own().clear_data();
  }

  /// From the changes of the data to velocity() and impulse().
  Status forward(Wanted wanted = Wanted::velocities_and_impulses) {
    const Status ready = status();
    return ready ? push_checked(wanted) : ready;
  }

  /// From the gradient of a loss in velocity() and impulse(), to its gradient in all the data.
  Status reverse() {
    if (const Status ready = status(); !ready) return ready;
    if (!all_finite(velocity_) || !all_finite(impulse_)) return {Code::bad_value};
    if (const Status pulled = own().pull(); !pulled) return pulled;
    return {all_finite(free_velocity_) ? Code::ok : Code::out_of_range};
  }

  /// With respect to some numbers among the changes of the data. It clears those.
  Jacobians jacobian(std::span<T* const> data, Wanted wanted = Wanted::velocities_and_impulses) {
    return columns(std::ssize(data), wanted, [&](Eigen::Index j) -> T& { return *data[j]; });
  }
  /// With respect to v*.
  Jacobians jacobian(Wanted wanted = Wanted::velocities_and_impulses) {
    return columns(std::ssize(free_velocity_), wanted,
                   [&](Eigen::Index j) -> T& { return free_velocity_[j]; });
  }

  /// The constraints that are within this share of their island's ‖F(0)‖ of opening, closing,
  /// sticking or slipping, where a derivative is that of one side; and then the ambiguous ones. The
  /// list holds until the next call of either with another margin, and is empty unless status() is
  /// ok.
  std::span<const ConstraintId> kinks(T margin = usual_margin) const {
    return status() ? linear_.kinks(margin).all : std::span<const ConstraintId>{};
  }
  /// The end of kinks(): redundant constraints that can share their load in many ways, each with
  /// another v. No derivative is then the true one.
  std::span<const ConstraintId> ambiguous(T margin = usual_margin) const {
    return status() ? linear_.kinks(margin).ambiguous : std::span<const ConstraintId>{};
  }

 protected:
  std::span<T> numbers(std::size_t count) { return linear_.template make_array<T>(count); }
  void make_room(std::size_t velocities, std::size_t impulses) {
    for (auto* array : {&free_velocity_, &velocity_, &solved_, &work_})
      *array = numbers(velocities);
    impulse_ = numbers(impulses);
  }
  /// The largest of `solved_`.
  T speed() const {
    T most = 0;
    for (const T x : solved_) most = maximum(most, absolute(x));
    return most;
  }
  /// What the user gets of an array: nothing after a refusal.
  auto shown(auto array) const { return array.first(status_ ? array.size() : 0); }
  Values view(std::span<T> array) const { return {array.data(), std::ssize(shown(array))}; }
  static void zero(std::span<T> array) { std::ranges::fill(array, T(0)); }

  Linearisation<P> linear_;
  Status status_{Code::not_a_solution};
  std::uint64_t fingerprint_ = 0;  ///< At `factorise`.
  std::span<T> free_velocity_, velocity_, impulse_;
  std::span<T> solved_, work_;  ///< v, and a vector of its size.

 private:
  Own& own() { return static_cast<Own&>(*this); }
  static bool all_finite(std::span<T> array) {
    return std::ranges::all_of(array, [](const T& x) { return finite(x); });
  }

  Status push_checked(Wanted wanted) {
    zero(impulse_);
    if (const Status pushed = own().push(wanted != Wanted::velocities); !pushed) return pushed;
    return {all_finite(velocity_) && all_finite(impulse_) ? Code::ok : Code::bad_value};
  }

  Jacobians columns(Eigen::Index count, Wanted wanted, const auto& datum) {
    if (const Status ready = status(); !ready) return {ready};
    const bool impulses = wanted != Wanted::velocities;
    Jacobians result{
        {}, Matrix(velocity_.size(), count), Matrix(impulses ? impulse_.size() : 0, count)};
    clear();
    for (Eigen::Index j = 0; j < count; ++j) {
      datum(j) = 1;
      const Status pushed = push_checked(wanted);
      datum(j) = 0;
      if (!pushed) return {pushed};
      result.velocity.col(j) = velocity();
      if (impulses) result.impulse.col(j) = impulse();
    }
    return result;
  }
};

}  // namespace STICTION_ISA
}  // namespace detail
}  // namespace stiction
