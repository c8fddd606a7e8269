// Between one island of bodies and convex_newton.hpp.
#pragma once

#include <cstddef>

#include "stiction/constraints/sparse_rows.hpp"
#include "stiction/solvers/detail/convex/convex_blocks.hpp"
#include "stiction/solvers/detail/linear/symmetric_space.hpp"
#include "stiction/solvers/detail/substeps/substep_rows.hpp"

namespace stiction::detail {

/// Whether an operator has one type of body, of few velocities.
template <class N>
concept HasConvexForm =
    N::Sets::size == 1 && N::most_dof > 0 && N::most_dof <= 8 && N::Types::size > 0 && !N::pooled;

inline namespace STICTION_ISA {

template <HasConvexForm N>
class ConvexIsland : public ConvexBlocks<N, SymmetricSpace<N::Sets::template At<0>::dof>> {
  using Base = ConvexBlocks<N, SymmetricSpace<N::Sets::template At<0>::dof>>;
  using T = typename N::Number;
  using Types = typename N::Types;
  using Set = typename N::Sets::template At<0>;
  static constexpr int dof = Set::dof;
  using Motion = Vec<double, dof>;

 public:
  using Base::Base;

  /// The impulses are the operator's. bias(block, J) gives a block's r, where J(velocities)
  /// multiplies an array that is laid out like δ. guess(at) is δ at one velocity, and free(at) is
  /// v*. False if it has SparseRows or too many bodies, or the arena fails.
  bool load(Arena& arena, const auto& bias, const auto& guess, const auto& free) {
    const bool taken =
        find_bodies(arena) &&
        (this->newton.allocate(arena, bodies_.size(), this->counts_), !arena.failed());
    if (taken) {
      for (Body& body : bodies_) add_body(body, guess, free);
      this->chosen_.for_each(*this->delassus_,
                             [&](const auto& block) { this->add_block(block, bias); });
      this->newton.start(8 * double{epsilon<T>});
    }
    for (const Body& body : bodies_) this->chosen_.numbers[body.index] = 0;
    return taken;
  }

  /// Of its heaviest body over its lightest.
  double mass_ratio() const {
    double least = huge<double>, most = 0;
    for (const Body& body : bodies_) {
      if (body.inverse_mass > 0) least = minimum(least, body.inverse_mass);
      most = maximum(most, body.inverse_mass);
    }
    return most / least;
  }

  /// Calls use(at, δ) for each velocity.
  void for_each_change(const auto& use) const {
    for (int i = 0; i < std::ssize(bodies_); ++i) {
      const Motion change = this->newton.rows.unscaled(i, this->newton.y[i]);
      for (int k = 0; k < dof; ++k) use(bodies_[i].first + k, change[k]);
    }
  }

 private:
  struct Body {
    int index, first;
    double inverse_mass;
  };

  const Set& set() const { return this->delassus_->template bodies<0>(); }

  bool find_bodies(Arena& arena) {
    const auto room = arena.uninitialised<Body>(
        minimum(2 * this->chosen_.constraints.size(), static_cast<std::size_t>(set().count)));
    std::size_t count = 0, pairs = 0;
    Vec<int, 2> last{world, world};
    bool fits = !arena.failed();
    this->chosen_.for_each(*this->delassus_, [&]<class Block>([[maybe_unused]] const Block& block) {
      using X = typename Block::Constraint;
      ++this->counts_[Types::template find<X>()];
      if constexpr (HasEntries<X>) {
        fits = false;
      } else {
        const Vec<int, 2> ends = ends_of(block.given());
        pairs += ends[0] != last[0] || ends[1] != last[1] ? 1 : 0;
        last = ends;
        for (const int body : ends.entries) {
          if (body == world || !set().moves(body) || this->chosen_.numbers[body] != 0) continue;
          if (!fits) return;
          room[count++] = {body, set().first_of(body), 0};
          this->chosen_.numbers[body] = static_cast<int>(count);
        }
      }
    });
    bodies_ = room.first(count);
    return fits && count > 0 && (count <= most_convex_bodies || 2 * pairs <= 3 * count);
  }

  void add_body(Body& body, const auto& guess, const auto& free) {
    const auto mass = set().mass_in(set().slot_of(body.index));
    Mat<T, dof> mobility;
    Motion change, velocity;
    STICTION_UNROLL
    for (int k = 0; k < dof; ++k) {
      mobility[k] = mass.respond(unit<T, dof>(k));
      if (Set::Mass::space == 0 || k < Set::Mass::space)
        body.inverse_mass = maximum(body.inverse_mass, double{mobility[k][k]});
      change[k] = guess(body.first + k);
      velocity[k] = free(body.first + k);
    }
    const int number = this->newton.rows.add_body(mobility, double{epsilon<T>});
    this->newton.y[number] = this->newton.rows.scaled(number, change);
    this->newton.free[number] = this->newton.rows.scaled(number, velocity);
    this->newton.mass += body.inverse_mass > 0 ? 1 / body.inverse_mass : tiny<double>;
  }

  template <class Block>
  STICTION_INLINE void add_block([[maybe_unused]] const Block& block,
                                 [[maybe_unused]] const auto& bias) {
    using X = typename Block::Constraint;
    if constexpr (!HasEntries<X>) {
      const int fixed = this->newton.rows.body_count();
      Vec<int, 2> ends = ends_of(block.given());
      double mobility = 0;
      for (int& body : ends.entries) {
        body = body == world || this->chosen_.numbers[body] == 0 ? fixed
                                                                 : this->chosen_.numbers[body] - 1;
        mobility += body == fixed ? 0 : bodies_[body].inverse_mass;
      }
      const auto jacobian = jacobian_of(block);
      const auto rate = [&](const T* velocities) STICTION_INLINE_LAMBDA {
        const auto of = [&](int body) {
          return body == fixed ? Vec<T, dof>{} : to_vec<T, dof>(velocities + bodies_[body].first);
        };
        if constexpr (OnOneBody<X>) {
          return jacobian.velocity(of(ends[1]));
        } else {
          return jacobian.velocity(of(ends[0]), of(ends[1]));
        }
      };
      const int slot = this->add(block, bias(block, rate),
                                 maximum(this->newton.mass * mobility, static_cast<double>(fixed)));
      this->newton.rows.template add_block<Block::dimension>(
          ends, slot, Base::width, [&](auto end, int k) STICTION_INLINE_LAMBDA {
            const auto row = unit<T, Block::dimension>(k);
            if constexpr (!OnOneBody<X>) {
              if (end == 0) return jacobian.template on_a<dof>(row);
            }
            return jacobian.template on_b<dof>(row);
          });
    }
  }

  /// A joint's rows may have followed the poses.
  template <class Block>
  STICTION_INLINE static auto jacobian_of(const Block& block) {
    if constexpr (!N::listed || (JointRowsLike<typename Block::Constraint> && !N::dense)) {
      return block.jacobian();
    } else {
      return block.given().jacobian();
    }
  }

  Span<Body> bodies_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
