// The geometrically implicit step of bodies that act on one another, as one mixed nonlinear
// complementarity problem in v and in the unknowns of each pair and each row:
//
//   v − v* − A⁻¹ (Σ W(q + h v) p + J'γ) = 0.
//
// Unknowns are numbered body by body, outwards from the first, which gives a chain a narrow band.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "stiction/dynamics/convex_distance.hpp"
#include "stiction/solvers/detail/lcp/row_model.hpp"
#include "stiction/solvers/detail/mcp/row_unknowns.hpp"

namespace stiction::detail {

template <class T, int D>
struct ImplicitBody {
  Placement<T, D> start;
  Mat<T, rigid_dof<D>> inverse_mass{};
  Vec<T, rigid_dof<D>> free{};      // v*
  Vec<T, rigid_dof<D>> velocity{};  // A guess, and then the answer.

  bool moves() const { return trace(inverse_mass) > 0; }
};

template <class T, int D>
struct ImplicitPair {
  Vec<int, 2> bodies{};  // The world is the last body.
  Vec<std::span<const PlacedSurface<T, D>>, 2> shapes;
  int row = 0, rows = 0;  // Its rows in the model, which are linearised at the start.
  Vec<T, D> tangent{};
  T least_gap = 0;
  bool active = false, solved = false;
  Witness<T, D> start, end;
};

template <class T, int D>
class ImplicitIsland {
  using Equations = ConvexEquations<T, D>;
  static constexpr int dof = Equations::dof;

 public:
  /// A body, a pair, or the rows [index, end) of one constraint.
  struct Member {
    enum class Kind : char { body, pair, rows } kind;
    int index;
    int end = 0;
  };

  std::vector<ImplicitBody<T, D>> bodies;
  std::vector<ImplicitPair<T, D>> pairs;
  int iterations = 0;
  T residual = 0;

  DistanceSolver<T, D> distance;

  /// Where the pair's bodies end up with velocity(body).
  Vec<Placement<T, D>, 2> ends(const ImplicitPair<T, D>& pair, T step, const auto& velocity) const {
    const auto end = [&](int i) { return moved(bodies[i].start, step * velocity(i)); };
    return {end(pair.bodies[0]), end(pair.bodies[1])};
  }

  /// On success the members hold their answers.
  Code solve(std::span<const Member> members, RowModel<T>& model, T step, T tolerance, int limit) {
    members_ = members;
    model_ = &model;
    step_ = step;
    lay_out();
    Code code = Code::stalled;
    for (int attempt = 0, left = limit; attempt < attempts && left > 0; ++attempt) {
      const int allowed = (std::min)(left, 100 << attempt);
      const T noise = start(attempt);
      code = iteration_.solve(*this, maximum(tolerance, noise), allowed,
                              attempt == 0 ? T(1e-3) : T(1));
      iterations += iteration_.iterations;
      left -= iteration_.iterations;
      if (code != Code::ok) continue;
      residual = maximum(iteration_.residual, residual);
      finish();
      break;
    }
    return code == Code::ok ? code : Code::unsolved;
  }

  void evaluate(const T* z, T* f) {
    std::copy(constant_.begin(), constant_.end(), f);
    for (const Term& term : linear_) f[term.row] += term.value * z[term.column];
    for (Equations& pair : in_use()) pair.evaluate(z, f);
  }
  void differentiate(const T* z, const auto& add) {
    for (const Term& term : linear_) add(term.row, term.column, term.value);
    for (Equations& pair : in_use()) pair.differentiate(z, add);
  }

 private:
  using Kind = typename Member::Kind;
  static constexpr int attempts = 4;
  struct Term {
    int row, column;
    T value;
  };

  std::span<Equations> in_use() { return std::span(equations_).first(pair_count_); }

  /// The radius of gyration, which turns ω into a speed.
  static T gyration(const ImplicitBody<T, D>& body) {
    Vec<T, 2> most{};
    for (int k = 0; k < dof; ++k) most[k >= D] = maximum(body.inverse_mass[k][k], most[k >= D]);
    return most[0] > 0 && most[1] > 0 ? square_root(most[0] / most[1]) : T(1);
  }
  T unit_of(int body, int k) const { return k < D ? speed_ : speed_ / gyration(bodies[body]); }

  void find_speed() {
    speed_ = tiny<T>;
    const auto include = [&](int body, T arm) {
      for (int k = 0; k < dof; ++k) {
        speed_ = maximum(absolute(bodies[body].free[k]) * (k < D ? 1 : arm), speed_);
      }
    };
    for (const auto& [kind, index, end] : members_) {
      if (kind == Kind::body) include(index, gyration(bodies[index]));
      if (kind == Kind::pair) {
        const auto& pair = pairs[index];
        const T length = DistanceSolver<T, D>::length_of(pair.shapes);
        for (const int body : pair.bodies.entries) include(body, length);
        const T least =
            maximum(pair.least_gap - pair.start.gap, square_root(epsilon<T>) * 64 * length);
        speed_ = maximum(least / step_, speed_);
      }
      for (int i = index; kind == Kind::rows && i < end; ++i) {
        speed_ = maximum(demand(*model_, i), speed_);
      }
    }
    if (speed_ <= tiny<T>) speed_ = 1;
  }

  void lay_out() {
    find_speed();
    firsts_.resize(bodies.size(), -1);
    starts_.clear();
    pair_count_ = 0;
    int size = 0;
    for (const auto& [kind, index, end] : members_) {
      starts_.push_back(size);
      if (kind == Kind::body) firsts_[index] = size;
      if (kind == Kind::pair) {
        if (pair_count_ == std::ssize(equations_)) equations_.emplace_back();
        Equations& equations = equations_[pair_count_++];
        equations.first = size;
        equations.impulses = pairs[index].rows;
        for (int s = 0; s < 2; ++s) equations.sides[s].surfaces = pairs[index].shapes[s];
        size += equations.size();
      } else {
        size += kind == Kind::body ? dof : end - index;
      }
    }
    iteration_.resize(size);
    iteration_.band = dof;
    constant_.assign(size, 0);
    row_units_.resize(size);
    linear_.clear();
    auto equations = equations_.begin();
    auto first = starts_.begin();
    for (const auto& [kind, index, end] : members_) {
      const int at = *first++;
      for (int k = 0; kind == Kind::body && k < dof; ++k) {
        constant_[at + k] = -bodies[index].free[k] / unit_of(index, k);
        linear_.push_back({at + k, at + k, 1});
        iteration_.unknowns[at + k].weight = 0;
      }
      if (kind == Kind::pair) lay_out(pairs[index], *equations++);
      if (kind == Kind::rows) lay_out(index, end, at);
    }
  }

  void span(int low, int high) { iteration_.band = (std::max)(iteration_.band, high - low); }

  void lay_out(const ImplicitPair<T, D>& pair, Equations& equations) {
    equations.length = DistanceSolver<T, D>::length_of(pair.shapes);
    equations.eta = step_ * speed_ / equations.length;
    equations.step = step_;
    equations.tangent = pair.tangent;
    const int load = equations.first + equations.load_at();
    add_rows(pair.row, pair.row + pair.rows, load);
    constant_[load] = -pair.least_gap / (step_ * speed_);
    for (int k = 0; k < pair.rows; ++k) {
      equations.impulse_units[k] = row_units_[load + k].impulse;
      equations.per_velocity[k] = row_units_[load + k].per_velocity;
    }
    int low = equations.first;
    int high = equations.first + equations.size();
    for (int s = 0; s < 2; ++s) {
      const int body = pair.bodies[s];
      auto& side = equations.sides[s];
      side.start = bodies[body].start;
      side.first = bodies[body].moves() ? firsts_[body] : -1;
      side.velocity = bodies[body].free;
      for (int k = 0; k < dof && side.first >= 0; ++k) {
        side.velocity[k] = unit_of(body, k);
        side.response[k] = (T(s == 0 ? 1 : -1) / side.velocity[k]) * bodies[body].inverse_mass[k];
        low = (std::min)(low, side.first);
        high = (std::max)(high, side.first + dof);
      }
    }
    span(low, high + 3);
  }

  /// The cones, the biases and the compliances.
  void add_rows(int first, int end, int at) {
    scale_rows(*model_, first, end, speed_, at, iteration_, row_units_);
    for (int i = first, own = at; i < end; ++i, ++own) {
      const auto [impulse, per_velocity] = row_units_[own];
      constant_[own] = model_->rows[i].bias * per_velocity;
      linear_.push_back({own, own, model_->rows[i].compliance * impulse * per_velocity});
    }
  }

  void lay_out(int first, int end, int at) {
    add_rows(first, end, at);
    for (int i = first; i < end; ++i) {
      const auto& row = model_->rows[i];
      const int own = at + i - first;
      const RowUnit<T> unit = row_units_[own];
      for (const auto& [place, value] : row.jacobian) {
        const int body = place / dof;
        const int k = place % dof;
        if (!bodies[body].moves()) {
          constant_[own] += value * bodies[body].free[k] * unit.per_velocity;
          continue;
        }
        linear_.push_back({own, firsts_[body] + k, value * unit_of(body, k) * unit.per_velocity});
        span((std::min)(at, firsts_[body]), (std::max)(at + end - first, firsts_[body] + dof) + 3);
      }
      for (const auto& [place, value] : row.response) {
        const T slope = -value * unit.impulse / unit_of(place / dof, place % dof);
        linear_.push_back({firsts_[place / dof] + place % dof, own, slope});
      }
    }
  }

  /// First from the last step's answer. Then with no impulse: from rest, and from all or half of
  /// the free velocity with the closest points that it leads to. Returns the level of rounding.
  T start(int attempt) {
    const auto velocity = [&](int body) {
      if (!bodies[body].moves() || attempt == 0) return bodies[body].velocity;
      return (attempt == 1 ? T(0) : attempt == 2 ? T(1) : T(0.5)) * bodies[body].free;
    };
    T noise = 64 * epsilon<T>;
    auto& z = iteration_.z;
    for_each_unknown(
        [&](int at, int body, int k) { z[at] = velocity(body)[k] / unit_of(body, k); },
        [&](int at, const auto& row) {
          z[at] = attempt > 0 ? 0 : row.impulse * reciprocal_or(row_units_[at].impulse, T(0));
        },
        [&](const ImplicitPair<T, D>& pair, const Equations& equations) {
          const bool again = attempt == 0 && pair.solved;
          guess_ = again ? pair.end : pair.start;
          if (attempt >= 2) distance.solve(pair.shapes, ends(pair, step_, velocity), guess_);
          for (int s = 0; s < 2 && attempt == 0 && !again; ++s) {
            // A smooth body turns under its contact point, while a corner carries it along.
            if (pair.shapes[s].size() > 1) continue;
            const auto& rotation = bodies[pair.bodies[s]].start.rotation;
            const Turn<T, D> turn(step_ * velocity(pair.bodies[s]));
            guess_.points[s] =
                transposed_times(rotation, turn(times(rotation, guess_.points[s]), true));
          }
          equations.start_from(guess_, iteration_);
          noise = maximum(equations.noise(guess_), noise);
        });
    return noise;
  }

  void finish() {
    const auto& z = iteration_.z;
    for_each_unknown(
        [&](int at, int body, int k) {
          const bool locked = bodies[body].inverse_mass[k][k] == 0;
          bodies[body].velocity[k] = locked ? bodies[body].free[k] : z[at] * unit_of(body, k);
        },
        [&](int at, auto& row) { row.impulse = iteration_.projected(at) * row_units_[at].impulse; },
        [&](ImplicitPair<T, D>& pair, const Equations& equations) {
          pair.end = pair.start;
          pair.solved = true;
          equations.read(z, pair.end);
          pair.end.error = iteration_.residual * maximum(equations.eta, T(1));
          for (int k = 1; k < pair.rows && model_->rows[pair.row].impulse == 0; ++k) {
            model_->rows[pair.row + k].impulse = 0;
          }
        });
  }

  void for_each_unknown(const auto& on_velocity, const auto& on_row, const auto& on_pair) {
    auto equations = equations_.begin();
    auto first = starts_.begin();
    for (const auto& [kind, index, end] : members_) {
      const int at = *first++;
      for (int k = 0; kind == Kind::body && k < dof; ++k) on_velocity(at + k, index, k);
      for (int i = index; kind == Kind::rows && i < end; ++i)
        on_row(at + i - index, model_->rows[i]);
      if (kind != Kind::pair) continue;
      auto& pair = pairs[index];
      for (int k = 0; k < pair.rows; ++k)
        on_row(at + equations->load_at() + k, model_->rows[pair.row + k]);
      on_pair(pair, *equations++);
    }
  }

  std::span<const Member> members_;
  RowModel<T>* model_ = nullptr;
  T step_ = 0, speed_ = 0;
  int pair_count_ = 0;
  MixedIteration<T> iteration_;
  std::vector<Equations> equations_;
  std::vector<int> firsts_, starts_;
  std::vector<Term> linear_;
  std::vector<T> constant_;
  std::vector<RowUnit<T>> row_units_;
  Witness<T, D> guess_;
};

}  // namespace stiction::detail
