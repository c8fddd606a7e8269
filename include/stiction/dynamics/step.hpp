// One step in the making. The stepper fills it with the bodies' poses and free velocities, and the
// user's function adds the joints and contacts, which become the rows of one problem.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>

#include "stiction/constraints/joint_rows.hpp"
#include "stiction/core/detail/tasks.hpp"
#include "stiction/dynamics/detail/rigid/step_parts.hpp"
#include "stiction/dynamics/keyed_cache.hpp"
#include "stiction/dynamics/step_settings.hpp"
#include "stiction/dynamics/surface.hpp"
#include "stiction/problem/problem.hpp"

namespace stiction {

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
    const Code code = complete(key, contact, surface, cursor_);
    append(key, code, contact);
  }

  /// A contact of type X from the closest points of a and b, unless the gap is beyond their reach.
  template <ContactType X = typename detail::FirstContact<Parts...>::type>
  void add(Key key, int a, int b, const geometry::Proximity<T, space>& closest,
           const detail::ConeOf<X>& cone, const Surface<T, space>& surface = {}) {
    add_if_near<X>(*this, key, a, b, closest, cone, surface);
  }

  /// Calls add_item(i, contacts) for each i below `count`, on the executor and so perhaps at once.
  /// `contacts` has the two `add` above, for the type X. The step gets them in the order of i.
  template <ContactType X = typename detail::FirstContact<Parts...>::type, class AddItem,
            Executor E>
  void add_each(std::size_t count, const AddItem& add_item, const E& executor) {
    if (count > std::size_t{1} << 30U) return note(std::nullopt, Code::bad_size);
    const int items = static_cast<int>(count);
    if constexpr (!detail::is_serial<E> && !detail::FixedStorage<TheStorage>) {
      if (const detail::Cut cut{items}; cut.pieces() > 1) {
        auto& made = list<X>().made;
        made.resize(detail::wave_size);
        const auto work = [&](detail::Piece piece) {
          made[piece.slot].entries.clear();
          add_items<X>(piece.begin, piece.end, add_item, &made[piece.slot]);
          return &made[piece.slot].entries;
        };
        detail::map_in_order(executor, cut, work,
                             [&](detail::Piece /*piece*/, const auto* entries) {
                               for (const auto& [key, code, contact] : *entries)
                                 append(key, code, contact);
                               return Status{};
                             });
        return;
      }
    }
    add_items<X>(0, items, add_item, nullptr);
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

  /// What `add_each` hands out. With a list of its own it only reads the step.
  template <class X>
  class Contacts {
   public:
    Contacts(Step* step, detail::MadeContacts<X>* made) : step_(step), made_(made) {}

    void add(Key key, X contact, const Surface<T, space>& surface = {}) {
      const Code code = step_->complete(key, contact, surface, cursor_);
      if constexpr (!detail::FixedStorage<TheStorage>) {
        if (made_ != nullptr) return made_->entries.push_back({key, code, contact});
      }
      step_->append(key, code, contact);
    }
    void add(Key key, int a, int b, const geometry::Proximity<T, space>& closest,
             const detail::ConeOf<X>& cone, const Surface<T, space>& surface = {}) {
      step_->template add_if_near<X>(*this, key, a, b, closest, cone, surface);
    }

   private:
    Step* step_;
    detail::MadeContacts<X>* made_;
    detail::KeyCursor cursor_;
  };

  /// Out of line, so that the caller's narrow phase rounds alike for every executor.
  template <class X, class AddItem>
  [[gnu::noinline]] void add_items(int begin, int end, const AddItem& add_item,
                                   detail::MadeContacts<X>* made) {
    Contacts<X> contacts(this, made);
    for (int i = begin; i < end; ++i) add_item(i, contacts);
  }

  template <class X>
  void add_if_near(auto& target, Key key, int a, int b,
                   const geometry::Proximity<T, space>& closest, const detail::ConeOf<X>& cone,
                   const Surface<T, space>& surface) const {
    using namespace detail;
    static_assert(Isotropic<ConeOf<X>>, "stiction: this cone needs a tangent; add a FramedContact");
    const auto point_a = to_vec(closest.point_a);
    const auto point_b = to_vec(closest.point_b);
    const T speed = speed_at(a, point_a) + speed_at(b, point_b);
    const T ahead = settings_.step + absolute(surface.dissipation_time);
    // A bad index is refused at any gap.
    if (below(opaque(settings_.margin) + ahead * speed, closest.gap) && known(a) && known(b))
      return;
    // One point for both keeps angular momentum. Against a fixed body it is the other's own.
    const T share = moves(a) == moves(b) ? T(0.5) : T(moves(b) ? 1 : 0);
    target.add(key,
               make_contact<X>(a, b, closest, to_eigen(point_a + share * (point_b - point_a)),
                               pose(a).position, pose(b).position, cone),
               surface);
  }

  /// Gives a contact its surface and its warm start.
  template <class X>
  Code complete(Key key, X& contact, const Surface<T, space>& surface,
                detail::KeyCursor& cursor) const {
    if (!known(contact.a) || !known(contact.b)) return Code::bad_index;
    const Status status =
        apply_surface<dof>(contact, surface, approach(contact.a), approach(contact.b), settings_);
    if (const auto* earlier = cursor.find(contacts_, key)) {
      warm_start(contact, *earlier, settings_.warm_start * settings_.step);
    }
    return status.code;
  }

  /// `code` is what `complete` said.
  template <class X>
  void append(Key key, Code code, const X& contact) {
    if (refusal_ != Code::ok) return;
    note(key, code);
    if (code == Code::bad_index) return;
    note(key, problem_.add(contact).code);
    if (!list<X>().push(key)) note(key, Code::out_of_storage);
  }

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
    if (!known(a) || !known(b)) note(key, Code::bad_index);
    return refusal_ == Code::ok;
  }

  template <class X>
  auto& list() {
    static_assert((std::is_same_v<X, Parts> || ...),
                  "stiction: the stepper does not list this type of joint or contact");
    return std::get<detail::AddedList<X, TheStorage>>(added_);
  }

  bool exists(int body) const { return body >= 0 && body < static_cast<int>(poses().size()); }
  bool known(int body) const { return body == world || exists(body); }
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
  detail::KeyCursor cursor_;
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
