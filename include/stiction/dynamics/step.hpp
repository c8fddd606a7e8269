// One step in the making. The stepper fills it with the bodies' poses and free velocities, and the
// user's function adds the joints and contacts, which become the rows of one problem.
#pragma once

#include <cstddef>
#include <span>
#include <tuple>
#include <type_traits>

#include "stiction/constraints/joint_rows.hpp"
#include "stiction/core/detail/tasks.hpp"
#include "stiction/dynamics/detail/rigid/resting_gap.hpp"
#include "stiction/dynamics/detail/rigid/staged_joint.hpp"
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
  template <class X>
  using Added = detail::AddedList<X, TheStorage>;
  template <class Value, int Capacity::* Count, bool Needed>
  using Cache = std::conditional_t<
      Needed, KeyedCache<Value, typename detail::StorageForEach<TheStorage, Count>::type>,
      detail::NoCache<Value>>;

 public:
  Step() = default;

  /// A joint. Joints and contacts have separate keys.
  template <Joint J>
  void add(Key key, const J& joint) {
    if (!result_.status) return;
    const auto [a, b] = detail::joint_ends(joint).entries;
    if (!known(a) || !known(b)) return refuse(&key, Code::bad_index);
    detail::AddedJoint<J> added{key, joint, {}};
    detail::StagedJoint<TheProblem, J> rows(problem_);
    const JointSettings<T> how{settings_.step, time_, settings_.stabilisation,
                               settings_.max_push_speed, settings_.warm_start};
    const Status made = added.rows.add_to(rows, joint, pose(a), pose(b), how, joints_.find(key));
    if (!made) return refuse(&key, made.code);
    const bool ignored = motionless(a, b);
    if (ignored) added.rows.forget_rows();
    if (!has_room<true>(joints_) || !(ignored || rows.fits()) || !list<J>().push(added)) {
      return refuse(&key, Code::out_of_storage);
    }
    if (!ignored) fail(&key, rows.flush().code);
  }

  /// A contact, however wide its gap.
  template <ContactType X>
  void add(Key key, X contact, const Surface<T, space>& surface = {}) {
    const Code code = complete(key, contact, surface, cursor_);
    if (code != Code::ok || !ignores(contact)) append(key, code, contact);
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
    if (count > std::size_t{1} << 30U) return fail(nullptr, Code::bad_size);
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
    // Otherwise it is the solve that finds a bad index.
    if (settings_.skip_refused &&
        !detail::indices_exist(constraint, static_cast<int>(poses().size()), dof)) {
      return refuse(nullptr, Code::bad_index);
    }
    if (const Status added = problem_.add(constraint); !added) refuse(nullptr, added.code);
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

  /// Calls use(joint, index) for each joint in the problem, with its index among the JointBlock<J>.
  void for_each_joint(const auto& use) const {
    const auto of_type = [&]<class X>(const Added<X>& all) {
      if constexpr (Joint<X>) {
        for (const auto& added : all.items()) {
          if (added.rows.block() >= 0) use(added.joint, added.rows.block());
        }
      }
    };
    std::apply([&](const auto&... lists) { (of_type(lists), ...); }, added_);
  }

 private:
  template <class, class...>
  friend class Stepper;

  explicit Step(const StepSettings<T, space>& settings) : settings_(detail::copy_of(settings)) {}

  /// What `add_each` hands out. With a list of its own it only reads the step.
  template <class X>
  class Contacts {
   public:
    Contacts(Step* step, detail::MadeContacts<X>* made) : step_(step), made_(made) {}

    void add(Key key, X contact, const Surface<T, space>& surface = {}) {
      const Code code = step_->complete(key, contact, surface, cursor_);
      if (code == Code::ok && step_->ignores(contact)) return;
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
    if (resting_ && !detail::finite(surface.stiffness)) {
      detail::close_within_noise(contact, pose(contact.a).position, pose(contact.b).position,
                                 slop_);
    }
    const Status status =
        apply_surface<dof>(contact, surface, approach(contact.a), approach(contact.b), settings_);
    if (const auto* earlier = cursor.find(contacts_, key)) {
      warm_start(contact, *earlier, settings_.warm_start * settings_.step);
    }
    return status.code;
  }

  /// A rigid contact that no impulse can satisfy. A bad one goes on, to be refused.
  template <class X>
  bool ignores(const X& contact) const {
    if (!motionless(contact.a, contact.b)) return false;
    if constexpr (detail::HasCompliance<X>) {
      if (!detail::is_zero(contact.compliance[0])) return false;
    }
    return contact.a != contact.b && detail::check_constraint(contact) == Code::ok;
  }

  /// `code` is what `complete` said.
  template <class X>
  void append(Key key, Code code, const X& contact) {
    if (!result_.status) return;
    if constexpr ((int{ContactType<Parts>} + ...) > 1) {
      if (code == Code::ok && !has_room<false>(contacts_)) code = Code::out_of_storage;
    }
    if (code == Code::ok) code = problem_.add(contact).code;
    if (code != Code::ok) return refuse(&key, code);
    if (!list<X>().push(key)) fail(&key, Code::out_of_storage);
  }

  /// For one more joint, or contact. Each type has a list of its own, but they share the cache.
  template <bool Joints>
  bool has_room([[maybe_unused]] auto& cache) {
    if constexpr (detail::FixedStorage<TheStorage>) {
      return cache.reserve((detail::count_in<Joints>(std::get<Added<Parts>>(added_)) + ... + 1));
    }
    return true;
  }

  void begin(const StepSettings<T, space>& settings, T time, bool masses_known) {
    detail::remake(settings_, settings);
    time_ = time;
    resting_ = detail::Inside::rest(problem_) != detail::Resting::none;
    slop_ = detail::resting_slop(settings);
    masses_known_ = masses_known;
    result_ = {};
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
        if (const Status s = cache.check(); !s) {
          note(&cache.pending()[s.index].key, s.code, settings_.skip_refused);
        }
      }
    };
    check(contacts_);
    check(joints_);
  }

  template <class X>
  void read_back(const Added<X>& all) {
    if constexpr (Joint<X>) {
      for (const auto& [key, joint, rows] : all.items()) {
        const auto [a, b] = detail::joint_ends(joint).entries;
        fail(&key, joints_.put(key, rows.state(problem_, velocity(a), velocity(b))).code);
      }
    } else if constexpr (ContactType<X>) {
      const auto keys = all.items();
      const auto solved = problem_.template constraints<X>();
      for (std::size_t i = 0; i < keys.size(); ++i) {
        fail(&keys[i], contacts_.put(keys[i], reaction(solved[i], settings_.step)).code);
      }
    }
  }

  /// Null if the constraint has no key.
  const Key* key_of([[maybe_unused]] ConstraintId id) const {
    using Types = typename TheProblem::ConstraintTypes;
    const Key* key = nullptr;
    ((key = key != nullptr ? key : detail::key_in<Types>(std::get<Added<Parts>>(added_), id)), ...);
    return key;
  }

  /// For a constraint of which nothing was added, so that the step can go on without it.
  void refuse(const Key* key, Code code) {
    note(key, code, settings_.skip_refused);
    if (!settings_.skip_refused) return;
    ++result_.skipped;
    detail::Inside::forget_refusal(problem_);
  }

  /// Refuses the step, unless the code is ok.
  void fail(const Key* key, Code code) { note(key, code, false); }

  /// Keeps the first refusal, and the first constraint skipped.
  void note(const Key* key, Code code, bool skipped) {
    Code& first = skipped ? result_.skipped_code : result_.status.code;
    if (code == Code::ok || first != Code::ok) return;
    first = code;
    if (key != nullptr) (skipped ? result_.skipped_key : result_.culprit) = *key;
  }

  template <class X>
  auto& list() {
    static_assert((std::is_same_v<X, Parts> || ...),
                  "stiction: the stepper does not list this type of joint or contact");
    return std::get<Added<X>>(added_);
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
    return exists(body) && detail::responds(bodies_.items()[body].mass);
  }
  bool motionless(int a, int b) const { return masses_known_ && !moves(a) && !moves(b); }
  T speed_at(int body, const Vec<T, space>& point) const {
    return norm(detail::velocity_at(velocity(body), point - detail::to_vec(pose(body).position)));
  }

  StepSettings<T, space> settings_;
  T time_ = 0, slop_ = 0;
  bool resting_ = false;
  detail::KeyCursor cursor_;
  bool masses_known_ = true;  ///< Not where some bodies are ghosts of another process's.
  StepResult<T> result_;
  Pose<T, space> origin_;
  TheProblem problem_;
  List<Body<Mass>> bodies_;
  List<Pose<T, space>> poses_;
  List<Motion> before_;
  std::tuple<Added<Parts>...> added_;
  Cache<Wrench<T, space>, &Capacity::contacts, (ContactType<Parts> || ...)> contacts_;
  Cache<JointState<T, space>, &Capacity::joints, (Joint<Parts> || ...)> joints_;
};

}  // namespace stiction
