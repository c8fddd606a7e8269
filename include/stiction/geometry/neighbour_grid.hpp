// The pairs of spheres with   |c_a - c_b| <= reach_a + reach_b,   reach = radius + margin.
//
// In a periodic cell, a sphere near a low face has an image beyond the high one, and both are
// searched. With a skin, the search is for wider spheres, and its pairs are only sifted for as long
// as each sphere stays within its wider one.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <span>
#include <vector>

#include "stiction/core/eigen.hpp"
#include "stiction/geometry/detail/pair_search.hpp"
#include "stiction/geometry/periodic_cell.hpp"
#include "stiction/geometry/shapes.hpp"

namespace stiction::geometry {

/// Keep one from step to step: it allocates only when the spheres or pairs outgrow its memory.
template <std::floating_point T, int D = 3>
class NeighbourGrid {
  static_assert(D == 2 || D == 3, "stiction: the grid is planar or spatial");
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "stiction: the grid takes float or double");

 public:
  /// Pairs are of nearest images. A length must be more than four times any radius with its margin.
  PeriodicCell<T, D> cell;
  /// How far a sphere may move before the next search. It changes the time, and not the pairs.
  T skin = 0;

  NeighbourGrid() = default;
  /// More pairs than this are refused with out_of_storage, before they exhaust the memory.
  explicit NeighbourGrid(int pair_limit) {
    search_.pair_limit = std::clamp(pair_limit, 0, 1 << 30);
  }

  /// Finds the pairs whose gap is at most the sum of their two margins. A refusal names the
  /// sphere at fault and leaves no pairs.
  template <Executor E = Serial>
  Status update(std::span<const Sphere<T, D>> spheres, std::span<const T> margins,
                const E& executor = E()) {
    if (margins.size() != spheres.size()) return refuse({Code::bad_size});
    return update(
        spheres.size(), [&](int i) -> auto& { return spheres[i]; },
        [&](int i) { return margins[i]; }, executor);
  }

  /// The same margin for every sphere.
  template <Executor E = Serial>
  Status update(std::span<const Sphere<T, D>> spheres, T margin = 0, const E& executor = E()) {
    return update(
        spheres.size(), [&](int i) -> auto& { return spheres[i]; }, [=](int) { return margin; },
        executor);
  }

  /// For spheres in the caller's own storage. Both functions are called on this thread.
  template <std::invocable<int> SphereOf, std::invocable<int> MarginOf, Executor E = Serial>
  Status update(std::size_t count, SphereOf sphere_of, MarginOf margin_of,
                const E& executor = E()) {
    if (count > std::size_t{1} << 27) return refuse({Code::bad_size});
    if (const Status status = check(cell); !status) return refuse(status);
    if (!detail::finite_non_negative(skin)) return refuse({Code::bad_setting});
    T most_reach = detail::huge<T>;
    for (const T length : cell.length)
      most_reach = length > 0 ? minimum(length / 4, most_reach) : most_reach;

    spheres_.resize(count);
    for (int i = 0; i < static_cast<int>(count); ++i) {
      const Sphere<T, D>& sphere = sphere_of(i);
      const T margin = margin_of(i);
      const T reach = sphere.radius + margin;
      if (const Status status = check(sphere); !status) return refuse({status.code, i});
      if (!detail::finite_non_negative(margin) || reach <= 0) return refuse({Code::bad_setting, i});
      const T squared = reach * reach;
      if (squared < detail::tiny<T> || squared > detail::huge<T> / 8)
        return refuse({Code::out_of_range, i});
      if (reach >= most_reach) return refuse({Code::bad_cell, i});
      spheres_[i] = {cell.wrapped(sphere.centre), reach};
    }

    if (still_covered()) {
      rest_ = 0;
      fresh_ = false;
    } else {
      // A skin that served only once has cost time, so the next searches go without.
      rest_ = fresh_ ? searches_at_rest : (std::max)(rest_ - 1, 0);
      const Status found = search(rest_ > 0 ? 0 : minimum(skin, most_reach), executor);
      if (!found && kept_) return update_without_skin(executor);
      if (!found) return refuse(found);
    }
    if (kept_) sift();
    return {};
  }

  /// Each pair once, sorted by a and then b. Valid until the next update.
  std::span<const Pair> pairs() const { return kept_ ? sifted_ : search_.pairs; }
  /// How many updates have had to search.
  long searches() const { return searches_; }

 private:
  static constexpr int searches_at_rest = 16;

  Status refuse(Status status) {
    search_.pairs.clear();
    kept_ = fresh_ = false;
    return status;
  }

  /// The limit on pairs is for those that are reported.
  Status update_without_skin(const auto& executor) {
    rest_ = searches_at_rest;
    const Status found = search(0, executor);
    return found ? found : refuse(found);
  }

  T square_apart(const Vector<T, D>& a, const Vector<T, D>& b) const {
    const auto apart = detail::to_vec(cell.nearest(a, b)) - detail::to_vec(b);
    return dot(apart, apart);
  }

  bool still_covered() const {
    if (!kept_ || searched_.size() != spheres_.size() || searched_length_ != cell.length)
      return false;
    for (std::size_t i = 0; i < spheres_.size(); ++i) {
      const T room = searched_[i].radius - spheres_[i].radius;
      if (room < 0 || square_apart(spheres_[i].centre, searched_[i].centre) > room * room)
        return false;
    }
    return true;
  }

  Status search(T wider, const auto& executor) {
    ++searches_;
    kept_ = fresh_ = false;  // In case the executor throws, or memory runs out.
    auto& given = search_.given;
    given.resize(spheres_.size());
    T widest = 0;
    for (int i = 0; i < std::ssize(spheres_); ++i) {
      given[i] = {detail::to_vec(spheres_[i].centre), spheres_[i].radius + wider, i, 0};
      widest = maximum(given[i].reach, widest);
    }
    for (int k = 0; k < D; ++k) {
      for (std::size_t i = cell.length[k] > 0 ? given.size() : 0; i-- > 0;) {
        if (given[i].centre[k] - cell.low[k] > given[i].reach + widest) continue;
        given.push_back(given[i]);
        given.back().centre[k] += cell.length[k];
      }
    }
    const Status status = search_.run(executor);
    if (auto& found = search_.pairs; given.size() > spheres_.size()) {
      found.erase(std::unique(found.begin(), found.end()), found.end());
      std::erase_if(found, [](Pair pair) { return pair.a == pair.b; });
    }
    if (wider > 0) {
      searched_ = spheres_;
      for (Sphere<T, D>& sphere : searched_) sphere.radius += wider;
      searched_length_ = cell.length;
    }
    kept_ = fresh_ = wider > 0;
    return status;
  }

  /// Every pair is written and only a hit is counted, as a branch would be mispredicted.
  void sift() {
    sifted_.resize(search_.pairs.size());
    std::size_t count = 0;
    for (const Pair pair : search_.pairs) {
      const Sphere<T, D>&a = spheres_[pair.a], &b = spheres_[pair.b];
      sifted_[count] = pair;
      count +=
          square_apart(a.centre, b.centre) <= (a.radius + b.radius) * (a.radius + b.radius) ? 1 : 0;
    }
    sifted_.resize(count);
  }

  detail::PairSearch<T, D> search_;
  std::vector<Sphere<T, D>> spheres_, searched_;  ///< With their reaches for radii.
  Vector<T, D> searched_length_ = Vector<T, D>::Zero();
  std::vector<Pair> sifted_;
  long searches_ = 0;
  int rest_ = 0;
  bool kept_ = false, fresh_ = false;  ///< Whether the last search had a skin, and has served once.
};

}  // namespace stiction::geometry
