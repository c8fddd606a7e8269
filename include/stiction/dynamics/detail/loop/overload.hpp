// Which islands Substeps hands to Newton's method. Under n substeps, a contact whose impulse gives
// its two bodies the speed s sinks by
//
//   s H / (n π / 4)²,
//
// and the sweeps pass that impulse on as slowly. Its level is that depth over what the lighter body
// allows. The impulse is the carried one, and that which would stop a heavy body that comes at a
// light one, or under a force or a motor. An island that bears nothing yet is about to bear its own
// weight.
//
// Each body has a bar that a level must pass. It is low while its island is handed over, so that
// this does not flicker, and high for a while after a refusal, so that islands are seldom sought.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "stiction/dynamics/detail/joints/jointed_bodies.hpp"
#include "stiction/solvers/detail/convex/convex_newton.hpp"
#include "stiction/solvers/detail/linear/kept_orders.hpp"
#include "stiction/solvers/detail/mechanisms/links.hpp"

namespace stiction::detail {

struct NoOverload {
  static void reserve(int /*bodies*/) {}
  static void forget() {}
  static void forget(int /*slot*/) {}
  static void archive(auto& /*self*/, auto& /*use*/) {}
};

template <class Mass, class TheStorage>
class Overload {
  using T = typename Mass::Number;
  static constexpr int space = Mass::space;

 public:
  void reserve(int bodies) {
    bars_.reserve(bodies);
    loads_.reserve(bodies);
    islands_.reserve(bodies);
    if constexpr (!FixedStorage<TheStorage>) {
      const auto nodes = static_cast<std::size_t>(minimum(bodies, most_convex_bodies));
      orders_.reserve(nodes, 32 * nodes);
    }
  }
  void forget() {
    bars_.clear();
    last_contacts_ = 0;
  }
  /// Of a body that is removed.
  void forget(int slot) {
    if (slot < std::ssize(bars_.items())) bars_.items()[slot] = 1;
  }
  static void archive(auto& self, auto& use) { use(self.bars_, self.last_contacts_); }

  /// Gives the bodies their levels, and says whether some island may have to be handed over.
  /// `usual_step` is the H whose springs the sweeps have.
  bool weigh(const auto& step, T usual_step, int count) {
    const auto& problem = step.problem;
    const auto& bodies = step.bodies;
    const StepSettings<T, space>& settings = step.settings;
    fall_ = settings.step * magnitude(to_vec(settings.gravity));
    step_ = settings.step;
    if (!measure_bodies(step, usual_step, count)) return false;
    bool called = false;
    std::size_t contacts = 0;
    using Types = typename std::remove_cvref_t<decltype(problem)>::ConstraintTypes;
    for_each_kind<Types::size>([&](auto kind) {
      if constexpr (AxisLike<typename Types::template At<kind>>) {
        for (const auto& row : Inside::constraints<kind>(problem)) this->weigh_motor(row, bodies);
      }
    });
    for_each_kind<Types::size>([&](auto kind) {
      if constexpr (ContactType<typename Types::template At<kind>>) {
        const auto list = Inside::constraints<kind>(problem);
        called = this->weigh_contacts(list, bodies) || called;
        contacts += list.size();
      }
    });
    fresh_ = contacts > 2 * std::exchange(last_contacts_, contacts) && fall_ > 0;
    return called || fresh_;
  }

  /// Then calls hand_over(island, whether it has joints) for those that are worth it.
  void choose(const auto& island_of, const auto& bodies, const auto& hand_over) {
    const auto loads = loads_.items();
    islands_.clear();
    for (std::size_t i = 0; i < loads.size(); ++i) islands_.push({});
    for (int i = 0; i < std::ssize(loads); ++i) {
      if (island_of(i) >= 0)
        islands_.items()[island_of(i)].add(loads[i], bodies.motion(i).template segment<0, space>());
    }
    for (int k = 0; k < std::ssize(loads); ++k) {
      Island& island = islands_.items()[k];
      const T size = static_cast<T>(island.bodies) / bodies_a_level;
      // A large one is likely to spread its weight.
      if (fresh_ && !island.bears && island.touches) {
        island.level =
            maximum(island.level, 2 * fall_ * island.mass * island.softness / maximum(size, T(1)));
        island.called = island.called || island.level > 1;
      }
      if (!island.called) continue;
      const T stir = island.spread() * reciprocal_or(fall_, T(0));
      const T needed = maximum(size * (1 + stir), T(1));
      // Sweeps have no trouble with a body's own load, or with blows between equals.
      const bool easy = island.bodies == 1 || (stir > 1 && !island.jointed &&
                                               island.lightest * island.heaviest < easy_ratio);
      const bool taken =
          !easy && island.bodies <= most_convex_bodies && island.level > island.least_bar * needed;
      island.bar = taken ? low_bar : maximum(needed, 2 * island.level);
      if (taken) hand_over(k, island.jointed);
    }
  }

  /// For an island that has turned out to be beyond the budget.
  void refuse(int island) { islands_.items()[island].bar = 8 * islands_.items()[island].level; }
  /// For one whose next step is to see only this share of its load.
  void lighten(int island, T share) { islands_.items()[island].bar *= share; }

  /// After the step.
  void set_bars(const auto& island_of) {
    for (int i = 0; i < std::ssize(loads_.items()); ++i) {
      if (island_of(i) >= 0 && islands_.items()[island_of(i)].called)
        bars_.items()[loads_.items()[i].slot] = islands_.items()[island_of(i)].bar;
    }
  }

  /// The gaps and errors that the bodies of these islands need not see.
  T slop(int body, const auto& bodies) const {
    T rounding = 0;
    for (const T x : to_vec(bodies.pose(body).position).entries)
      rounding = maximum(rounding, 4 * epsilon<T> * absolute(x));
    return rounding + slop_share * loads_.items()[body].size;
  }

  /// Null in fixed storage.
  KeptOrders* orders() {
    if constexpr (FixedStorage<TheStorage>) return nullptr;
    if constexpr (!FixedStorage<TheStorage>) return &orders_;
  }

 private:
  /// Of a body's size.
  static constexpr T allowed_share = T(0.0025), slop_share = T(1e-4);
  /// Sweeps can always carry so many times a body's weight, or stop a body that is so much heavier.
  /// A figure that stands on its own light feet is held up well enough by its joints.
  static constexpr T easy_ratio = T(3.5), easy_with_joints = 50;
  /// Under so many, the depths of a stack add up to too much, however short the step.
  static constexpr T hard_ratio = 24;
  /// A larger island costs more, and a heap always has some contact with a high level.
  static constexpr T bodies_a_level = 32;
  static constexpr T low_bar = T(0.5);

  struct Load {
    int slot = 0;
    T inverse_mass = 0, size = 0;
    T limit = 0;  ///< The s of level 1.
    T bar = 1, level = 0;
    T thrust = 0, reach = 0;  ///< The s that a force or a motor may give it, and how far off.
    bool jointed = false, touches = false, bears = false;
  };

  struct Island {
    int bodies = 0;
    T mass = 0, level = 0, bar = 0, least_bar = 1;
    T lightest = 0, heaviest = 0;  ///< 1 / m, and m.
    Vec<T, space> sum{};           ///< Of the velocities, and of their squares.
    T squares = 0;
    T softness = 0;  ///< The largest level for a unit of impulse.
    bool called = false, jointed = false, touches = false, bears = false;

    /// The root mean square of its bodies' speeds about their mean.
    T spread() const {
      const auto count = static_cast<T>(bodies);
      return square_root(maximum(squares - dot(sum, sum) / count, T(0)) / count);
    }

    void add(const Load& load, const Vec<T, space>& velocity) {
      ++bodies;
      sum = sum + velocity;
      squares += dot(velocity, velocity);
      lightest = maximum(lightest, load.inverse_mass);
      heaviest = maximum(heaviest, reciprocal_or(load.inverse_mass, T(0)));
      mass += reciprocal_or(load.inverse_mass, T(0));
      level = maximum(level, load.level);
      softness = maximum(softness, load.inverse_mass / load.limit);
      called = called || load.level > load.bar;
      least_bar = minimum(least_bar, load.bar);
      jointed = jointed || load.jointed;
      touches = touches || load.touches;
      bears = bears || load.bears;
    }
  };

  bool measure_bodies(const auto& step, T usual_step, int count) {
    const auto& bodies = step.bodies;
    const StepSettings<T, space>& settings = step.settings;
    const T stiffness = static_cast<T>(count) * std::numbers::pi_v<T> / 4 / usual_step;
    const T per_size = allowed_share * stiffness * stiffness * settings.step;
    per_speed_ = stiffness * stiffness * settings.step * settings.step;
    const T fading = maximum(1 - settings.step, T(0));  // By a factor e in a second.
    loads_.clear();
    for (int i = 0; i < bodies.count(); ++i) {
      const int slot = step.sleep.handle_at(i).slot;
      while (slot >= std::ssize(bars_.items())) {
        if (!bars_.push(1)) return false;
      }
      T& bar = bars_.items()[slot];
      const Mass& mass = bodies.solved.items()[i].mass;
      if (!loads_.push({})) return false;
      Load& load = loads_.items()[i];
      load.slot = slot;
      load.bar = bar;
      load.jointed = step.jointed.has(i);
      bar = maximum(fading * bar, T(1));
      // One that cannot turn tells nothing of its size.
      load.size = 40 * minimum(settings.margin, T(0.01));
      if constexpr (Mass::dof > space) {
        const auto w = mobility_of(mass);
        load.inverse_mass = w.linear;
        if (trace(w.angular) > 0 && w.linear > 0) load.size = radius_of_gyration(mass);
      } else {
        for (int k = 0; k < space; ++k)
          load.inverse_mass = maximum(load.inverse_mass, mobility_row(mass, k)[k]);
      }
      load.limit = maximum(minimum(per_size * load.size, fall_ > 0 ? hard_ratio * fall_ : huge<T>),
                           (load.jointed ? easy_with_joints : easy_ratio) * fall_ + tiny<T>);
      const auto gain = (bodies.velocity(i) - bodies.motion(i)).template segment<0, space>();
      if (dot(gain, gain) > load.limit * load.limit / 4) {
        load.thrust = 2 * norm(gain);
        load.reach = step_ * load.thrust;
      }
    }
    return true;
  }

  /// What a motor could press its bodies with in this step. That is within its bound, and no deeper
  /// than its speed would take them.
  template <class X>
  void weigh_motor(const X& row, const auto& bodies) {
    const T bound = minimum(-row.cone.lower, row.cone.upper);
    if constexpr (!OnOneBody<X>) {
      if (!(bound > 0) || !bodies.known(row.a) || !bodies.known(row.b)) return;
      const auto jacobian = row.jacobian();
      const Vec<T, 1> one{1};
      const T mobility = bodies.mobility(row.a, jacobian.template on_a<Mass::dof>(one)) +
                         bodies.mobility(row.b, jacobian.template on_b<Mass::dof>(one));
      const T rate = absolute(row.row_bias(step_)[0]);
      if (!(mobility > 0 && rate > 0)) return;
      for (const int body : {row.a, row.b}) {
        if (!bodies.moves(body)) continue;
        Load& load = loads_.items()[body];
        const T speed = rate * square_root(load.inverse_mass / mobility);
        const T pressed = minimum(2 * bound * (speed * mobility / rate), speed * per_speed_);
        if (!(pressed > load.thrust)) continue;
        load.thrust = pressed;
        load.reach = step_ * minimum(speed, pressed);
      }
    }
  }

  /// A manifold at a time. Says whether some level has passed its bar.
  bool weigh_contacts(const auto& contacts, const auto& bodies) {
    Load fixed;
    bool called = false;
    for (std::size_t first = 0, last = 0; first < contacts.size(); first = last) {
      const int a = contacts[first].a, b = contacts[first].b;
      T impulse = 0;
      for (; last < contacts.size() && contacts[last].a == a && contacts[last].b == b; ++last)
        impulse += normal_impulse(contacts[last]);
      Load& on_a = a == world ? fixed : loads_.items()[a];
      Load& on_b = b == world ? fixed : loads_.items()[b];
      const bool b_lighter = on_b.inverse_mass > on_a.inverse_mass;
      Load& light = b_lighter ? on_b : on_a;
      const T heavy = (b_lighter ? on_a : on_b).inverse_mass, both = heavy + light.inverse_mass;
      if (!(both > 0) || !is_stiff(contacts[first], both)) continue;
      T speed = impulse * both;
      if (heavy > 0 && both > (light.jointed ? easy_with_joints : easy_ratio) * heavy) {
        for (std::size_t i = first; i < last; ++i)
          speed = maximum(speed, approach(contacts[i], bodies, b_lighter) * both / heavy);
      }
      if (const Load& driven = on_a.thrust > on_b.thrust ? on_a : on_b;
          driven.thrust > 0 && !(impulse > 0) && contacts[first].gap < driven.reach)
        speed = maximum(speed, driven.thrust);
      light.level = maximum(light.level, speed / light.limit);
      light.touches = true;
      light.bears = light.bears || impulse > 0;
      called = called || light.level > light.bar;
    }
    return called;
  }

  /// Whether it is rigid, or a spring that the sweeps would soften.
  template <class X>
  STICTION_INLINE bool is_stiff([[maybe_unused]] const X& contact, [[maybe_unused]] T both) const {
    if constexpr (HasCompliance<X>) return contact.compliance[0] * per_speed_ < 4 * both;
    return true;
  }

  /// The speed at which the heavy body of a contact comes at the other, if they meet in this step.
  T approach(const auto& contact, const auto& bodies, bool a_is_heavy) const {
    const int heavy = a_is_heavy ? contact.a : contact.b;
    const auto toward = [&](const auto& v) {
      const decltype(bodies.motion(heavy)) none{};
      return a_is_heavy ? -along_normal(contact, v, none) : -along_normal(contact, none, v);
    };
    const T own = toward(bodies.motion(heavy)), gain = toward(bodies.velocity(heavy)) - own;
    const T closing = -bodies.normal_velocity(contact);
    if (!(contact.gap < step_ * (T(1.25) * closing + gain))) return 0;
    return minimum(maximum(own, T(0)), closing) + gain;
  }

  template <class X>
  using List = ListForEach<TheStorage, &Capacity::bodies, X>;
  List<T> bars_;  ///< By slot.
  List<Load> loads_;
  List<Island> islands_;
  [[no_unique_address]] std::conditional_t<FixedStorage<TheStorage>, std::false_type, KeptOrders>
      orders_;
  std::uint64_t last_contacts_ = 0;
  T fall_ = 0, step_ = 0;  ///< g H, and H.
  T per_speed_ = 0;        ///< The s that sinks as deep as a unit of speed goes in a step.
  bool fresh_ = false;     ///< Whether most contacts are new.
};

}  // namespace stiction::detail
