// Stage two: A (v − v*) = J'γ and u = J v + b + R γ, for contacts given by their rows of J.
//
// Positions move with θ_vq v + (1 − θ_vq) v₀, so part of a gap's change is settled before the step.
// The gap that counts is ψ = φ + h (1 − θ_vq) u_n, which changes by exactly h u_n a step for every
// θ_vq. With φ in its place, a rigid impact would first sink in and then rebound.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_set>
#include <vector>

#include "stiction/dynamics/contact_spring.hpp"
#include "stiction/dynamics/keyed_cache.hpp"
#include "stiction/dynamics/two_stage.hpp"
#include "stiction/problem/assembled.hpp"
#include "stiction/solvers/solve.hpp"

namespace stiction {

template <class T>
struct ThetaMethod;

/// All of a contact, limit or motor but its rows of J.
template <Cone C>
struct GeneralisedContact {
 private:
  using T = typename C::Number;
  using InRows = Vector<T, C::dimension>;

 public:
  C cone{};
  /// φ₀, along the first row. A motor, which bounds a velocity and not a position, has none.
  std::optional<T> gap{};
  ContactSpring<T> spring{};
  /// Added to J v: minus the velocity of a moving surface, or of a motor's target.
  InRows bias = InRows::Zero();
  /// Added to the spring's R. Along a tangent it lets a loaded contact creep at R γ.
  InRows compliance = InRows::Zero();
};

/// `First` and `Parts` are cone types and, if wanted, a law. Keep one for the whole run, and clear
/// and fill it each step: it carries each key's force to the next solve as a warm start.
template <Cone First, class... Parts>
class GeneralisedContacts {
  using T = typename First::Number;
  using Values = detail::Coordinates<T>;
  using Mass = detail::ListedInverse<T>;
  using Inner = Problem<Body<Mass>, typename detail::AsRows<First>::type,
                        typename detail::AsRows<Parts>::type...>;

 public:
  using Number = T;

  /// `jacobian` is dense or sparse, with the cone's rows and a column for each velocity. Keys are
  /// distinct. After a refusal, solve refuses too, until clear().
  template <Cone C = First, class Matrix>
  Status add(std::uint64_t key, const Eigen::EigenBase<Matrix>& jacobian,
             const GeneralisedContact<C>& contact) {
    using Block = typename detail::AsRows<C>::type;
    constexpr int kind = Inner::ConstraintTypes::template find<Block>();
    static_assert(kind >= 0, "stiction: the contacts do not list this cone type");
    const auto refuse = [&](Code code, const char* cause = nullptr) {
      const Status status{code, static_cast<int>(notes_[kind].size()), kind};
      if (refusal_.status) refusal_ = failure(status, cause);
      return status;
    };
    if (jacobian.rows() != C::dimension) {
      return refuse(Code::bad_size, "a Jacobian does not have the rows of its cone");
    }
    if (!contact.spring.valid()) {
      return refuse(Code::bad_compliance,
                    "a stiffness is not positive, or a dissipation time is negative or not finite");
    }
    if (contact.gap && !detail::finite(*contact.gap)) return refuse(Code::bad_value);
    if (keys_.contains(key)) return refuse(Code::same_key);

    Block block{{.cone = contact.cone, .bias = contact.bias}, contact.compliance};
    list_entries(jacobian.derived(), block.entries);
    if (const Status added = problem_.add(block); !added) return refuse(added.code);
    keys_.insert(key);
    notes_[kind].push_back({key, jacobian.cols(), contact.gap, contact.spring, contact.bias[0],
                            contact.compliance[0]});
    return {};
  }

  /// Removes every contact, and keeps the forces.
  void clear() {
    problem_.clear();
    keys_.clear();
    for (auto& notes : notes_) notes.clear();
    refusal_ = {};
  }

  /// Makes the next solve a cold start.
  void clear_forces() { forces_.clear(); }

  /// Stage two alone. A contact solve whose status is usable() sets velocities() and the forces, to
  /// its best iterate if it did not converge. Nothing else changes them.
  template <class Scheme = Auto>
  ThetaResult<T> solve(const FreeMotion<T>& motion, const Settings<T>& settings,
                       const Scheme& scheme = Scheme()) {
    const ThetaResult<T> result = attempt(motion, settings, scheme);
    if (result.stage == ThetaStage::contact && result.status.usable()) keep(settings.step);
    return result;
  }

  /// v after the last solve.
  const Values& velocities() const { return velocities_; }

  /// γ / h after the last solve, in the contact's rows. Empty if that solve had no such key.
  Values force(std::uint64_t key) const {
    const Force* const found = forces_.find(key);
    Values result(found == nullptr ? 0 : found->rows);
    for (int k = 0; k < result.size(); ++k) result[k] = found->values[k];
    return result;
  }

 private:
  friend ThetaMethod<T>;

  /// What the first row's bias and compliance are made from, once h is known.
  struct Note {
    std::uint64_t key;
    Eigen::Index columns;
    std::optional<T> gap;
    ContactSpring<T> spring;
    T bias, compliance;
  };

  struct Force {
    int rows;
    Vec<T, detail::most_rows_of<typename Inner::ConstraintTypes>> values;
  };

  static ThetaResult<T> failure(Status status, const char* cause = nullptr) {
    return {.status = status,
            .stage = ThetaStage::contact,
            .cause = cause == nullptr ? status.message() : cause,
            .residual = detail::infinity<T>,
            .velocity_error = detail::infinity<T>};
  }

  template <class Matrix, class Entries>
  static void list_entries(const Matrix& jacobian, Entries& entries) {
    const auto put = [&](Eigen::Index row, Eigen::Index column, T value) {
      if (detail::is_zero(value)) return;
      if (entries.empty() || entries.back().coordinate != column) {
        entries.push_back({.coordinate = static_cast<int>(column)});
      }
      entries.back().column[row] = value;
    };
    if constexpr (requires { jacobian.sparseView(); }) {
      const auto& dense = jacobian.eval();
      for (Eigen::Index j = 0; j < dense.cols(); ++j) {
        for (Eigen::Index i = 0; i < dense.rows(); ++i) put(i, j, dense(i, j));
      }
    } else {
      const Eigen::SparseMatrix<T>& sparse = jacobian;
      for (Eigen::Index j = 0; j < sparse.cols(); ++j) {
        for (typename Eigen::SparseMatrix<T>::InnerIterator entry(sparse, j); entry; ++entry) {
          put(entry.row(), j, entry.value());
        }
      }
    }
  }

  /// Calls visit(block, note), and stops at the first whose answer is false.
  Status for_each_block(Code otherwise, const auto& visit) {
    return detail::for_each_index<Inner::ConstraintTypes::size>([&](auto kind) {
      int index = 0;
      for (auto& block : detail::Inside::constraints<kind>(problem_)) {
        if (!visit(block, notes_[kind][index])) return Status{otherwise, index, kind};
        ++index;
      }
      return Status{};
    });
  }

  static ThetaResult<T> check(const FreeMotion<T>& motion, T step) {
    const auto size = motion.velocity.size();
    if (!detail::finite_positive(step)) return failure({Code::bad_step});
    if (!motion.mass.valid()) {
      return failure({Code::bad_mass}, "A is not symmetric and positive definite");
    }
    if (!detail::is_fraction(motion.start_weight)) {
      return failure({Code::bad_setting}, "the start weight is not between 0 and 1");
    }
    if (motion.mass.size() != size ||
        (motion.start_weight > 0 && motion.start_velocity.size() != size)) {
      return failure({Code::bad_size}, "A and the velocities disagree in size");
    }
    if (!detail::all_finite(motion.velocity) || !detail::all_finite(motion.start_velocity)) {
      return failure({Code::bad_velocity});
    }
    return {};
  }

  /// Sets b_n, R_n and the warm start.
  void prepare(auto& block, const Note& note, const FreeMotion<T>& motion, T step) const {
    T gap = note.gap.value_or(0);
    if (note.gap && motion.start_weight > 0) {
      T speed = note.bias;
      for (const auto& entry : block.entries) {
        speed += entry.column[0] * motion.start_velocity[entry.coordinate];
      }
      gap += step * motion.start_weight * speed;
    }
    block.bias[0] = note.bias + note.spring.bias(gap, step);
    block.compliance[0] = note.compliance + note.spring.compliance(step);

    const Force* const last = forces_.find(note.key);
    const bool warm = last != nullptr && last->rows == block.impulse.size();
    for (int k = 0; k < block.impulse.size(); ++k) {
      block.impulse[k] = warm ? step * last->values[k] : 0;
    }
  }

  /// Applies A⁻¹ once for each coordinate that some row acts on. False if an answer is unsound.
  bool list_inverse(const GeneralisedMass<T>& mass, const std::vector<bool>& used) {
    auto& columns = bodies_[0].mass.columns;
    bool sound = true;
    columns.resize(mass.size(), mass.size());
    for (int j = 0; j < mass.size(); ++j) {
      columns.startVec(j);
      if (!used[j]) continue;
      mass.column(j, [&](int i, T value) {
        sound &= i == j ? detail::finite_positive(value) : detail::finite(value);
        columns.insertBack(i, j) = value;
      });
    }
    columns.finalize();
    return sound;
  }

  /// Solves, and changes nothing that the caller can see.
  template <class Scheme>
  ThetaResult<T> attempt(const FreeMotion<T>& motion, const Settings<T>& settings,
                         const Scheme& scheme) {
    if (!motion.result.status) return motion.result;
    if (!refusal_.status) return refusal_;
    if (const auto checked = check(motion, settings.step); !checked.status) return checked;

    std::vector<bool> used(motion.velocity.size());
    const Status sized = for_each_block(Code::bad_size, [&](auto& block, const Note& note) {
      if (note.columns != motion.velocity.size()) return false;
      for (const auto& entry : block.entries) used[entry.coordinate] = true;
      prepare(block, note, motion, settings.step);
      return true;
    });
    if (!sized) return failure(sized, "a Jacobian does not have a column for each velocity");
    if (!list_inverse(motion.mass, used)) {
      return failure({Code::bad_mass},
                     "the inverse of A has the wrong size, is not finite or is negative");
    }

    bodies_[0].velocity = motion.velocity;
    const Result<T> solved = stiction::solve(problem_, bodies_, settings, scheme);
    return {.status = solved.status,
            .stage = ThetaStage::contact,
            .iterations = motion.result.iterations,
            .sweeps = solved.sweeps,
            .residual = solved.residual,
            .velocity_error = solved.velocity_error};
  }

  const Values& attempted() const { return bodies_[0].velocity; }

  void keep(T step) {
    velocities_ = attempted();
    (void)for_each_block(Code::ok, [&](const auto& block, const Note& note) {
      Force force{static_cast<int>(block.impulse.size()), {}};
      for (int k = 0; k < force.rows; ++k) force.values[k] = block.impulse[k] / step;
      return static_cast<bool>(forces_.put(note.key, force));
    });
    forces_.commit();
  }

  Inner problem_;
  std::array<Body<Mass>, 1> bodies_;
  std::array<std::vector<Note>, Inner::ConstraintTypes::size> notes_;
  std::unordered_set<Key> keys_;  ///< So that `add` itself can refuse a key.
  KeyedCache<Force> forces_;
  Values velocities_;
  ThetaResult<T> refusal_;
};

}  // namespace stiction
