// One step in the making. The stepper fills it with the bodies' poses and free velocities, and the
// user's function adds the joints and contacts, which become the rows of one problem.
#pragma once

#include <optional>
#include <span>
#include <tuple>
#include <type_traits>

#include "stiction/constraints/joint_rows.hpp"
#include "stiction/dynamics/keyed_cache.hpp"
#include "stiction/dynamics/step_settings.hpp"
#include "stiction/dynamics/surface.hpp"
#include "stiction/problem/problem.hpp"

namespace stiction {

namespace detail {

/// The problem with these parts, each named once, and each joint replaced by its rows.
template <class P, class... Parts>
struct WithParts {
  using type = P;
};
template <class... Have, class X, class... Rest>
struct WithParts<TypeList<Have...>, X, Rest...>
    : WithParts<std::conditional_t<(std::is_same_v<X, Have> || ...), TypeList<Have...>,
                                   TypeList<Have..., X>>,
                Rest...> {};
template <class... Have, Joint J, class... Rest>
struct WithParts<TypeList<Have...>, J, Rest...>
    : WithParts<TypeList<Have...>, JointBlock<J>,
                std::conditional_t<
                    HasAxis<J>, AxisRow<typename ShapeOfJoint<J>::Number, ShapeOfJoint<J>::space>,
                    JointBlock<J>>,
                Rest...> {};

template <class... Parts>
Problem<Parts...> problem_of(TypeList<Parts...>);

template <class... Parts>
struct FirstContact {
  using type = void;
};
template <class X, class... Rest>
struct FirstContact<X, Rest...>
    : std::conditional_t<ContactType<X>, std::type_identity<X>, FirstContact<Rest...>> {};

template <class TheStorage, int Capacity::* Count, class X>
using ListForEach = typename StorageForEach<TheStorage, Count>::type::template List<X>;

/// What a step keeps of each thing that was added, to read its forces back.
template <class X, class TheStorage>
struct AddedList {
  void clear() {}
  void reserve(int /*count*/) {}
};
template <ContactType X, class TheStorage>
struct AddedList<X, TheStorage> : ListForEach<TheStorage, &Capacity::contacts, Key> {};
template <class J>
struct AddedJoint {
  Key key;
  J joint;
  JointRows<J> rows;
};
template <Joint J, class TheStorage>
struct AddedList<J, TheStorage> : ListForEach<TheStorage, &Capacity::joints, AddedJoint<J>> {};

/// Stands in for a cache that no part needs.
template <class Value>
struct NoCache {
  static Status check() { return {}; }
  static Status commit() { return {}; }
  static void discard() {}
  static void clear() {}
  static void reserve(int /*count*/) {}
};

}  // namespace detail

template <class MyBody, class... Parts>
class Stepper;

template <FixedMassLayout Mass, class... Parts>
class Step {
  using T = typename Mass::Number;
  static constexpr int space = Mass::space;
  static constexpr int dof = Mass::dof;
  using Motion = Vec<T, dof>;
  using TheProblem = decltype(detail::problem_of(
      typename detail::WithParts<detail::TypeList<Body<Mass>>, Parts...>::type{}));
  using TheStorage = typename TheProblem::Storage;
  template <class X>
  using List = detail::ListForEach<TheStorage, &Capacity::bodies, X>;
  template <class Value, int Capacity::* Count, bool Needed>
  using Cache = std::conditional_t<
      Needed, KeyedCache<Value, typename detail::StorageForEach<TheStorage, Count>::type>,
      detail::NoCache<Value>>;

 public:
  /// A joint. Joints and contacts have separate keys.
  template <Joint J>
  void add(Key key, const J& joint) {
    const auto [a, b] = detail::joint_ends(joint).entries;
    if (!accepts(key, a, b)) return;
    detail::AddedJoint<J> added{key, joint, {}};
    const JointSettings<T> how{settings_.step, time_, settings_.stabilisation,
                               settings_.max_push_speed, settings_.warm_start};
    note(key, added.rows.add_to(problem_, joint, pose(a), pose(b), how, joints_.find(key)).code);
    if (!list<J>().push(added)) note(key, Code::out_of_storage);
  }

  /// A contact, however wide its gap.
  template <ContactType X>
  void add(Key key, X contact, const Surface<T, space>& surface = {}) {
    if (!accepts(key, contact.a, contact.b)) return;
    note(key,
         apply_surface<dof>(contact, surface, approach(contact.a), approach(contact.b), settings_)
             .code);
    if (const auto* earlier = contacts_.find(key)) {
      warm_start(contact, *earlier, settings_.warm_start * settings_.step);
    }
    note(key, problem_.add(contact).code);
    if (!list<X>().push(key)) note(key, Code::out_of_storage);
  }

  /// A contact of type X from the closest points of a and b, unless the gap is beyond their reach.
  template <ContactType X = typename detail::FirstContact<Parts...>::type>
  void add(Key key, int a, int b, const geometry::Proximity<T, space>& closest,
           const detail::ConeOf<X>& cone, const Surface<T, space>& surface = {}) {
    using namespace detail;
    static_assert(Isotropic<ConeOf<X>>, "stiction: this cone needs a tangent; add a FramedContact");
    if (!accepts(key, a, b)) return;
    const auto point_a = to_vec(closest.point_a);
    const auto point_b = to_vec(closest.point_b);
    const T speed = speed_at(a, point_a) + speed_at(b, point_b);
    const T ahead = settings_.step + absolute(surface.dissipation_time);
    if (closest.gap > settings_.margin + ahead * speed) return;
    // One point for both keeps angular momentum. Against a fixed body it is the other's own.
    const T share = moves(a) == moves(b) ? T(0.5) : T(moves(b) ? 1 : 0);
    add(key,
        make_contact<X>(a, b, closest, to_eigen(point_a + share * (point_b - point_a)),
                        pose(a).position, pose(b).position, cone),
        surface);
  }

  /// Any other constraint, as it is. Its impulse comes back in the stepper's problem().
  template <Constraint X>
    requires(!ContactType<X>)
  void add(const X& constraint) {
    note(std::nullopt, problem_.add(constraint).code);
  }

  /// How far to look around a body: half of the margin, and the step's travel of a point at
  /// `radius` from its centre. A sphere does not come nearer by turning, so its radius can be 0.
  T margin(int body, T radius = 0) const {
    const Motion v = approach(body).free;
    T speed = norm(v.template segment<0, space>());
    if constexpr (dof > space) speed += radius * norm(v.template segment<space, dof - space>());
    return settings_.margin / 2 + settings_.step * speed;
  }

  /// At the start of the step.
  T time() const { return time_; }
  std::span<const Pose<T, space>> poses() const { return poses_.items(); }

  /// Calls use(joint, index) for each joint, with its index among the problem's JointBlock<J>.
  void for_each_joint(const auto& use) const {
    const auto of_type = [&]<class X>(const detail::AddedList<X, TheStorage>& all) {
      if constexpr (Joint<X>) {
        for (const auto& added : all.items()) use(added.joint, added.rows.block());
      }
    };
    std::apply([&](const auto&... lists) { (of_type(lists), ...); }, added_);
  }

 private:
  template <class, class...>
  friend class Stepper;

  void begin(const StepSettings<T, space>& settings, T time) {
    settings_ = settings;
    time_ = time;
    refusal_ = Code::ok;
    culprit_.reset();
    problem_.clear();
    bodies_.clear();
    poses_.clear();
    before_.clear();
    contacts_.discard();
    joints_.discard();
    std::apply([](auto&... lists) { (lists.clear(), ...); }, added_);
  }

  /// All but the problem.
  void reserve_lists(const Capacity& capacity) {
    bodies_.reserve(capacity.bodies);
    poses_.reserve(capacity.bodies);
    before_.reserve(capacity.bodies);
    contacts_.reserve(capacity.contacts);
    joints_.reserve(capacity.joints);
    (list<Parts>().reserve(Joint<Parts> ? capacity.joints : capacity.contacts), ...);
  }

  /// Puts the solved forces into the caches, ready to be committed.
  void read_back() {
    std::apply([this](const auto&... lists) { (this->read_back(lists), ...); }, added_);
    const auto check = [this](auto& cache) {
      if constexpr (requires { cache.pending(); }) {
        if (const Status s = cache.check(); !s) note(cache.pending()[s.index].key, s.code);
      }
    };
    check(contacts_);
    check(joints_);
  }

  template <class X>
  void read_back(const detail::AddedList<X, TheStorage>& all) {
    if constexpr (Joint<X>) {
      for (const auto& [key, joint, rows] : all.items()) {
        const auto [a, b] = detail::joint_ends(joint).entries;
        note(key, joints_.put(key, rows.state(problem_, velocity(a), velocity(b))).code);
      }
    } else if constexpr (ContactType<X>) {
      const auto keys = all.items();
      const auto solved = problem_.template constraints<X>();
      for (std::size_t i = 0; i < keys.size(); ++i) {
        note(keys[i], contacts_.put(keys[i], reaction(solved[i], settings_.step)).code);
      }
    }
  }

  /// Keeps the first refusal.
  void note(std::optional<Key> key, Code code) {
    if (code == Code::ok || refusal_ != Code::ok) return;
    refusal_ = code;
    culprit_ = key;
  }

  bool accepts(Key key, int a, int b) {
    if ((a != world && !exists(a)) || (b != world && !exists(b))) note(key, Code::bad_index);
    return refusal_ == Code::ok;
  }

  template <class X>
  auto& list() {
    static_assert((std::is_same_v<X, Parts> || ...),
                  "stiction: the stepper does not list this type of joint or contact");
    return std::get<detail::AddedList<X, TheStorage>>(added_);
  }

  bool exists(int body) const { return body >= 0 && body < static_cast<int>(poses().size()); }
  const Pose<T, space>& pose(int body) const { return exists(body) ? poses()[body] : origin_; }
  Motion velocity(int body) const {
    return exists(body) ? detail::to_vec<T, dof>(bodies_.items()[body].velocity) : Motion{};
  }
  Approach<Motion> approach(int body) const {
    return {exists(body) ? before_.items()[body] : Motion{}, velocity(body)};
  }
  bool moves(int body) const {
    if (!exists(body)) return false;
    const Motion response = bodies_.items()[body].mass.respond(Motion::filled(1));
    return dot(response, response) > 0;
  }
  T speed_at(int body, const Vec<T, space>& point) const {
    return norm(detail::velocity_at(velocity(body), point - detail::to_vec(pose(body).position)));
  }

  StepSettings<T, space> settings_;
  T time_ = 0;
  Code refusal_ = Code::ok;
  std::optional<Key> culprit_;
  Pose<T, space> origin_;
  TheProblem problem_;
  List<Body<Mass>> bodies_;
  List<Pose<T, space>> poses_;
  List<Motion> before_;
  std::tuple<detail::AddedList<Parts, TheStorage>...> added_;
  Cache<Wrench<T, space>, &Capacity::contacts, (ContactType<Parts> || ...)> contacts_;
  Cache<JointState<T, space>, &Capacity::joints, (Joint<Parts> || ...)> joints_;
};

}  // namespace stiction
