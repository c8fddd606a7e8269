// Stage two: A (v − v*) = J'γ and u = J v + b + R γ, for contacts given by their rows of J.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <type_traits>

#include "stiction/core/detail/bounded_vector.hpp"
#include "stiction/dynamics/detail/theta/gap_row.hpp"
#include "stiction/dynamics/detail/theta/key_set.hpp"
#include "stiction/dynamics/detail/theta/push_out.hpp"
#include "stiction/dynamics/detail/theta/scratch.hpp"
#include "stiction/dynamics/generalised_contact.hpp"
#include "stiction/dynamics/keyed_cache.hpp"
#include "stiction/dynamics/two_stage.hpp"
#include "stiction/problem/assembled.hpp"
#include "stiction/solvers/capacity.hpp"
#include "stiction/solvers/solve.hpp"

namespace stiction {

template <class T>
struct ThetaMethod;

/// `First` and `Parts` are cone types and, if wanted, a law and a Fixed storage. Keep one for the
/// whole run, and clear and fill it each step: it carries each key's force to the next solve as a
/// warm start.
template <Cone First, class... Parts>
class GeneralisedContacts {
  using T = typename First::Number;
  using Pooled = detail::PooledProblem<First, Parts...>;
  using Types = typename Pooled::Types;
  using Rows = Vec<T, detail::most_rows_of<Types>>;
  static constexpr bool fixed = Pooled::fixed;
  static constexpr int most_contacts = Pooled::most_blocks(Types{});
  using Values =
      Eigen::Matrix<T, Eigen::Dynamic, 1, Eigen::ColMajor,
                    fixed ? (std::max)(Pooled::most_velocities, Rows::size()) : Eigen::Dynamic, 1>;

  /// v* for fixed storage. An Eigen::Ref would put an expression on the heap.
  struct Copied : Values {
    template <class Velocity>
    Copied(const Eigen::MatrixBase<Velocity>& given)  // NOLINT(*-explicit-*)
        : fits(given.size() <= Pooled::most_velocities) {
      if (fits) Values::operator=(given);
    }
    bool fits;
  };
  using Given = std::conditional_t<fixed, Copied, Eigen::Ref<const Values>>;

 public:
  using Number = T;

  /// `jacobian` is dense or sparse, with the cone's rows and a column for each velocity. Keys are
  /// distinct. After a refusal, solve refuses too, until clear().
  template <Cone C = First, class Matrix>
  Status add(std::uint64_t key, const Eigen::EigenBase<Matrix>& jacobian,
             const GeneralisedContact<C>& contact) {
    constexpr int kind = Pooled::template kind_of<C>;
    static_assert(kind >= 0, "stiction: the contacts do not list this cone type");
    const auto refuse = [&](Code code, const char* cause = nullptr) {
      return note_refusal({code, static_cast<int>(notes_[kind].size()), kind}, cause);
    };
    if (jacobian.rows() != C::dimension) {
      return refuse(Code::bad_size, "a Jacobian does not have the rows of its cone");
    }
    if (!contact.spring.valid()) {
      return refuse(Code::bad_compliance,
                    "a stiffness is not positive, or a dissipation time is negative or not finite");
    }
    if (contact.gap && !detail::finite(*contact.gap)) return refuse(Code::bad_value);
    if (!detail::at_most(T(0), contact.max_push_speed) ||
        !detail::finite_non_negative(contact.slop) ||
        !detail::all_finite_non_negative(detail::to_vec(contact.scale))) {
      return refuse(Code::bad_setting,
                    "a scale, the slop or the largest push speed is negative or not a number");
    }
    if (keys_.contains(key)) return refuse(Code::same_key);
    if (!problem_.template pool<C>().has_room(jacobian.cols())) return refuse(Code::out_of_storage);

    const auto scale = detail::to_vec(contact.scale);
    const auto bias = detail::each_times(scale, detail::to_vec(contact.bias));
    const auto compliance =
        detail::each_times(detail::each_times(scale, scale), detail::to_vec(contact.compliance));
    if (const Status added =
            problem_.add(jacobian.derived(), scale, contact.cone, bias, compliance);
        !added) {
      return refuse(added.code);
    }
    const bool pulls = contact.cone.project(-detail::unit<T, C::dimension>(0))[0] < 0;
    keys_.insert(key);
    notes_[kind].push_back({key,
                            jacobian.cols(),
                            {contact.gap, contact.spring, scale[0], bias[0], compliance[0],
                             contact.max_push_speed, scale[0] * contact.slop, pulls},
                            detail::resized<Rows::size()>(scale),
                            rows_,
                            count_++});
    rows_ += C::dimension;
    differentiable_ = {Code::not_a_solution};
    return {};
  }

  /// The same with its A⁻¹J', which has a row for each velocity, for a solve that is given no A.
  template <Cone C = First, class Matrix, class Response>
  Status add(std::uint64_t key, const Eigen::EigenBase<Matrix>& jacobian,
             const Eigen::EigenBase<Response>& response, const GeneralisedContact<C>& contact) {
    constexpr int kind = Pooled::template kind_of<C>;
    const int index = static_cast<int>(notes_[kind].size());
    if (response.rows() != jacobian.cols() || response.cols() != jacobian.rows()) {
      return note_refusal({Code::bad_size, index, kind},
                          "a response does not have the shape of the transposed Jacobian");
    }
    if (const Status added = add<C>(key, jacobian, contact); !added) return added;
    if (problem_.template pool<C>().keep_response(response.derived().transpose(),
                                                  detail::to_vec(contact.scale)))
      return {};
    return note_refusal({Code::bad_mass, index, kind},
                        "a response is not finite or does negative work");
  }

  /// Makes room for so many contacts on so many velocities, and for their solve. `reach` is the
  /// most velocities that one contact's impulse changes. Fixed storage only says whether it has
  /// that room.
  Status reserve(int contacts, int velocities, int reach) {
    if (contacts < 0 || contacts > 1 << 24 || reach < 0 || velocities < reach)
      return {Code::bad_size};
    bool room = !fixed || (contacts <= most_contacts && velocities <= Pooled::most_velocities);
    if (room && velocities_.size() == 0) velocities_ = push_.setZero(velocities);
    if constexpr (!fixed) {
      problem_.reserve_all(contacts, reach, velocities);
      for (auto& notes : notes_) notes.reserve(contacts);
      keys_.reserve(contacts);
      push_out_.reserve(contacts, velocities);
      room = forces_.reserve(contacts) &&
             detail::Inside::workspace(problem_.rows())
                 .reserve(detail::pooled_workspace_bytes<Types, T>(contacts, reach, velocities));
    }
    return {room ? Code::ok : Code::out_of_storage};
  }

  /// Removes every contact, and keeps the forces.
  void clear() {
    problem_.clear();
    keys_.clear();
    for (auto& notes : notes_) notes.clear();
    refusal_ = {};
    rows_ = count_ = 0;
    differentiable_ = {Code::not_a_solution};
  }

  /// Makes the next solve a cold start.
  void clear_forces() { forces_.clear(); }

  /// Stage two alone. A contact solve whose status is usable() sets velocities() and the forces, to
  /// its best iterate if it did not converge. Nothing else changes them.
  template <class Scheme = Auto>
  ThetaResult<T> solve(const FreeMotion<T>& motion, const Settings<T>& settings,
                       const Scheme& scheme = Scheme()) {
    return kept(attempt(motion, settings, scheme), settings.step);
  }

  /// The same from A and v*, with no copy of either. A is a TreeMass, a SparseMass, a factorisation
  /// with solveInPlace such as Eigen's LLT, or a function that replaces the columns of an
  /// Eigen::Ref<Matrix> x by A⁻¹ x.
  template <detail::SolvesWith<T> Mass, class Scheme = Auto>
  ThetaResult<T> solve(const Mass& mass, const Given& free_velocity, const Settings<T>& settings,
                       const Scheme& scheme = Scheme()) {
    return kept(attempt(mass, free_velocity, {}, settings, scheme), settings.step);
  }

  /// The same from v* alone, if every contact has come with its A⁻¹J'.
  template <class Velocity, class Scheme = Auto>
  ThetaResult<T> solve(const Eigen::MatrixBase<Velocity>& free_velocity,
                       const Settings<T>& settings, const Scheme& scheme = Scheme()) {
    return kept(attempt(detail::GivenResponses{}, free_velocity, {}, settings, scheme),
                settings.step);
  }

  /// v after the last solve.
  const Values& velocities() const { return velocities_; }
  /// What removes overlap. Add it to v where you move the positions, and nowhere else.
  const Values& push_velocities() const { return push_; }

  /// γ / h after the last solve, in the contact's rows. Empty if that solve had no such key.
  Values force(std::uint64_t key) const {
    const std::span<const T> rows = force_view(key);
    return Eigen::Map<const Values>(rows.data(), std::ssize(rows));
  }
  /// The same without a copy. It holds until the next solve.
  std::span<const T> force_view(std::uint64_t key) const {
    const Force* const found = forces_.find(key);
    if (found == nullptr) return {};
    return {found->values.entries, static_cast<std::size_t>(found->rows)};
  }

 private:
  friend ThetaMethod<T>;
  friend detail::Inside;

  struct Note {
    std::uint64_t key;
    Eigen::Index columns;
    detail::GapRow<T> row;
    Rows scale;
    int first_row, number;  ///< In the order added.
  };

  using Start = typename detail::GapRow<T>::Start;

  struct Force {
    int rows;
    Rows values;
    T overlap;  ///< That the step has left.
  };

  static ThetaResult<T> failure(Status status, const char* cause = nullptr) {
    return {.status = status,
            .stage = ThetaStage::contact,
            .cause = cause == nullptr ? status.message() : cause,
            .residual = detail::infinity<T>,
            .velocity_error = detail::infinity<T>};
  }

  Status note_refusal(Status status, const char* cause) {
    if (refusal_.status) refusal_ = failure(status, cause);
    differentiable_ = status;
    return status;
  }

  template <class Mass>
  static ThetaResult<T> check(const Mass& mass, const Given& velocity, T step) {
    if (!detail::finite_positive(step)) return failure({Code::bad_step});
    if constexpr (fixed) {
      if (!velocity.fits) return failure({Code::out_of_storage});
    }
    if (!detail::is_sound(mass)) {
      return failure({Code::bad_mass}, "A is not symmetric and positive definite");
    }
    if (!detail::has_size(mass, velocity.size())) {
      return failure({Code::bad_size}, "A and the velocities disagree in size");
    }
    return detail::all_finite(velocity) ? ThetaResult<T>{} : failure({Code::bad_velocity});
  }

  /// Sets b_n, R_n and the warm start.
  void prepare(auto& block, const auto& jacobian, Note& note, const T* free, Start start,
               T step) const {
    const Force* const last = forces_.find(note.key);
    const bool warm = last != nullptr && last->rows == block.impulse.size();
    const T left = warm && last->values[0] > 0 ? last->overlap : detail::huge<T>;
    note.row.prepare(block, jacobian, note.scale, free, start, left, step);
    for (int k = 0; k < block.impulse.size(); ++k) {
      block.impulse[k] = warm && note.scale[k] > 0 ? step * last->values[k] / note.scale[k] : 0;
    }
  }

  // These solve, and change nothing that the caller can see.

  template <class Scheme>
  ThetaResult<T> attempt(const FreeMotion<T>& motion, const Settings<T>& settings,
                         const Scheme& scheme) {
    static_assert(!fixed, "stiction: a FreeMotion needs contacts without Fixed storage");
    if (!motion.result.status) return motion.result;
    if (!detail::is_fraction(motion.start_weight)) {
      return failure({Code::bad_setting}, "the start weight is not between 0 and 1");
    }
    if (motion.start_weight > 0 && motion.start_velocity.size() != motion.velocity.size()) {
      return failure({Code::bad_size}, "A and the velocities disagree in size");
    }
    if (!detail::all_finite(motion.start_velocity)) return failure({Code::bad_velocity});
    const Start start{motion.start_velocity.data(), motion.start_weight};
    ThetaResult<T> result = motion.mass.visit(
        [&](const auto& mass) { return attempt(mass, motion.velocity, start, settings, scheme); });
    result.iterations = motion.result.iterations;
    return result;
  }

  template <class Mass, class Scheme>
  ThetaResult<T> attempt(const Mass& mass, const Given& velocity, Start start,
                         const Settings<T>& settings, const Scheme& scheme) {
    differentiable_ = {Code::not_a_solution};
    if (!refusal_.status) return refusal_;
    if (const auto checked = check(mass, velocity, settings.step); !checked.status) return checked;
    Status sized;
    problem_.for_each_block([&](auto& block, const auto& jacobian, int kind, int index) {
      Note& note = notes_[kind][index];
      if (note.columns != velocity.size() && sized) sized = {Code::bad_size, index, kind};
      if (sized) prepare(block, jacobian, note, velocity.data(), start, settings.step);
    });
    if (!sized) return failure(sized, "a Jacobian does not have a column for each velocity");
    if (!problem_.load(mass, static_cast<int>(velocity.size()))) {
      return failure({Code::bad_mass},
                     std::is_same_v<Mass, detail::GivenResponses>
                         ? "a contact has no response, and the solve has no A"
                         : "the inverse of A has the wrong size, is not finite or is negative");
    }
    const Result<T> solved =
        stiction::solve(problem_.rows(), problem_.bodies(velocity.data()), settings, scheme);
    problem_.finish();
    if (solved.status.usable()) {
      push_out_.solve(
          problem_, [&](int kind, int i) -> auto& { return notes_[kind][i].row; }, settings);
    }
    // With a share of v₀ in it, a gap depends on more than the data of this solve.
    if (solved.status.usable()) differentiable_ = {start.weight > 0 ? Code::bad_setting : Code::ok};
    return {.status = solved.status,
            .stage = ThetaStage::contact,
            .sweeps = solved.sweeps,
            .residual = solved.residual,
            .velocity_error = solved.velocity_error,
            .work = solved.work};
  }

  template <class Made>
  Made source_of(int kind, int i) const {
    const Note& note = notes_[kind][i];
    return {note.first_row, note.number, note.row.gap_rate,
            detail::resized<decltype(Made::scale)::size()>(note.scale)};
  }

  auto attempted() const { return problem_.velocities(); }
  auto attempted_push() const { return push_out_.velocities(); }

  ThetaResult<T> kept(const ThetaResult<T>& result, T step) {
    if (result.stage == ThetaStage::contact && result.status.usable()) keep(step);
    return result;
  }

  void keep(T step) {
    velocities_ = attempted();
    push_ = attempted_push();
    problem_.for_each_block([&](const auto& block, const auto& /*jacobian*/, int kind, int index) {
      const Note& note = notes_[kind][index];
      Force& force = *forces_.open(note.key);
      force.rows = static_cast<int>(block.impulse.size());
      force.overlap = note.row.overlap;
      for (int k = 0; k < force.rows; ++k)
        force.values[k] = note.scale[k] * block.impulse[k] / step;
    });
    forces_.commit();
  }

  Pooled problem_;
  std::array<detail::BoundedVector<Note, most_contacts>, Types::size> notes_;
  detail::KeySet<most_contacts> keys_;  ///< So that `add` itself can refuse a key.
  KeyedCache<Force, std::conditional_t<fixed, detail::InPlace<most_contacts>, Growing>> forces_;
  detail::OverlapPush<T, most_contacts, Rows::size(), Pooled::most_velocities> push_out_;
  Values velocities_, push_;
  ThetaResult<T> refusal_;
  int rows_ = 0, count_ = 0;
  Status differentiable_{Code::not_a_solution};
  /// For the steps that it takes part in.
  std::conditional_t<fixed, detail::Absent<0>, detail::ThetaScratch<T>> scratch_;
};

}  // namespace stiction
