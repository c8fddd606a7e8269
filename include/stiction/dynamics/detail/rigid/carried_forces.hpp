// The forces that a stepper carries from step to step, in a cache for each kind of key. A cache
// that no part needs takes no room.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "stiction/core/detail/in_place.hpp"
#include "stiction/dynamics/detail/rigid/step_parts.hpp"
#include "stiction/dynamics/detail/world/kept_manifold.hpp"
#include "stiction/dynamics/detail/world/names.hpp"
#include "stiction/problem/detail/schedule/colouring.hpp"

namespace stiction::detail {

/// Stands in for a cache that no part needs.
template <class Value>
struct NoCache {
  static int commit_first() { return 0; }
  static void discard() {}
  static void clear() {}
  static void reserve(int /*count*/) {}
  static void archive(auto& /*self*/, auto& /*use*/) {}
};

template <class Cache>
concept InUse = requires(const Cache& cache) { cache.pending(); };

/// A manifold's force, and how its first points shared it. Each has `Size` numbers.
template <class T, int Size>
struct ManifoldForces {
  using Force = Vec<T, Size>;

  Force whole{};
  int count = 0;
  Vec<std::uint32_t, most_points> features{};
  Vec<Force, most_points> forces{};

  /// The force of the point with this feature, which is most likely point `guess`. Null if none.
  const Force* find(int of_point, int guess) const {
    const std::uint32_t feature = ContactNote<T>::tag_of(of_point);
    if (guess < count && features[guess] == feature) return &forces[guess];
    for (int k = 0; k < count; ++k) {
      if (features[k] == feature) return &forces[k];
    }
    return nullptr;
  }

  static void archive(auto& self, auto& use) {
    use(self.whole, self.count, self.features, self.forces);
  }
};

/// A pair that touches, for its events.
struct TouchingPair {
  Handle a, b;
  bool stopping = false;       ///< Whether the step has left some of a hit to the next.
  mutable bool lasts = false;  ///< While a step's events are found.

  bool joins(const TouchingPair& other) const {
    return (a.name == other.a.name && b.name == other.b.name) ||
           (a.name == other.b.name && b.name == other.a.name);
  }
  static void archive(auto& self, auto& use) { use(self.a, self.b, self.stopping); }
};

template <class X>
constexpr int rows_of_block() {
  if constexpr (Block<X>) return ConeOf<X>::dimension;
  return 1;
}

template <class T, int Space, class TheStorage, class... Parts>
struct CarriedForces {
  template <int Capacity::* Count>
  using StorageFor = typename StorageForEach<TheStorage, Count>::type;
  template <class Value, int Capacity::* Count, bool Needed>
  using Cache = std::conditional_t<Needed, KeyedCache<Value, StorageFor<Count>>, NoCache<Value>>;
  template <int Capacity::* Count>
  static constexpr bool has_room = !std::is_same_v<StorageFor<Count>, InPlace<0>>;
  static constexpr bool any_contact = (ContactType<Parts> || ...);
  /// Only a FramedContact has a torque.
  using Manifold = ManifoldForces<T, (Framed<Parts> || ...) ? rigid_dof<Space> : Space>;
  /// A block's impulse over h, and then zeros.
  using RowForces = Vec<T, (std::max)({1, rows_of_block<Parts>()...})>;

  using Touches = Cache<TouchingPair, &Capacity::contacts, is_among<Events, Parts...>>;
  using Shapes = Cache<KeptManifold<T, Space>, &Capacity::manifolds, is_among<Keeping, Parts...>>;

  /// A manifold has its whole force here.
  [[no_unique_address]] Cache<Wrench<T, Space>, &Capacity::contacts, any_contact> contacts;
  [[no_unique_address]] Cache<JointState<T, Space>, &Capacity::joints, (Joint<Parts> || ...)>
      joints;
  [[no_unique_address]] Cache<RowForces, &Capacity::blocks, (Block<Parts> || ...)> blocks;
  [[no_unique_address]] Cache<Manifold, &Capacity::manifolds,
                              any_contact && has_room<&Capacity::manifolds>> manifolds;

  void for_each(auto use) {
    use(contacts);
    use(joints);
    use(blocks);
    use(manifolds);
  }

  static void archive(auto& self, auto& use) {
    use(self.contacts, self.joints, self.blocks, self.manifolds);
  }

  void reserve(const Capacity& capacity) {
    contacts.reserve(capacity.contacts);
    joints.reserve(capacity.joints);
    blocks.reserve(capacity.blocks * (int{Block<Parts>} + ... + 0));
    manifolds.reserve(capacity.manifolds);
  }

  /// How many keys have been put into each cache.
  using Counts = Vec<int, 4>;
  Counts counts() {
    Counts counts{};
    for_each([&, k = 0]<class TheCache>(TheCache& cache) mutable {
      if constexpr (InUse<TheCache>) counts[k++] = static_cast<int>(cache.pending().size());
    });
    return counts;
  }

  /// The first among so many of those that were put, or null.
  const Key* repeated_key(const Counts& among) {
    const Key* key = nullptr;
    for_each([&, k = 0]<class TheCache>(TheCache& cache) mutable {
      if constexpr (InUse<TheCache>) {
        const Status status = cache.check();
        if (status.index < among[k++] && !status && key == nullptr)
          key = &cache.pending()[status.index].key;
      }
    });
    return key;
  }

  /// Returns how many keys were repeated.
  int commit() {
    manifolds.commit_first();
    return contacts.commit_first() + joints.commit_first() + blocks.commit_first();
  }
};

/// Users read the means over a step. Under Substeps the next step starts from the forces of the
/// last substep, since the means lag, and would shake a stack.
template <class Forces, bool WithSubsteps>
struct ForcesAndStarts {
  Forces forces;
  [[no_unique_address]] std::conditional_t<WithSubsteps, Forces, std::false_type> starts;
  [[no_unique_address]] typename Forces::Touches touches;
  [[no_unique_address]] typename Forces::Shapes shapes;

  /// That which is tried first for a start.
  const Forces& first_set() const {
    if constexpr (WithSubsteps) return starts;
    return forces;
  }

  void for_each_set(const auto& use) {
    use(forces);
    if constexpr (WithSubsteps) use(starts);
  }
  void for_each_cache(const auto& use) {
    for_each_set([&](Forces& set) { set.for_each(use); });
    use(touches);
    use(shapes);
  }
  void reserve(const Capacity& capacity) {
    for_each_set([&](Forces& set) { set.reserve(capacity); });
    touches.reserve(capacity.contacts);
    shapes.reserve(capacity.manifolds);
  }
  /// Returns how many keys were repeated.
  int commit() {
    if constexpr (WithSubsteps) starts.commit();
    touches.commit_first();
    shapes.commit_first();
    return forces.commit();
  }
  static void archive(auto& self, auto& use) {
    use(self.forces, self.touches, self.shapes);
    if constexpr (WithSubsteps) use(self.starts);
  }

  /// Replaces one cache's values by those of `entries`. A refusal changes nothing.
  template <class Cache>
  Status refill(Cache Forces::* which, const auto& entries) {
    Cache& cache = forces.*which;
    cache.discard();
    int index = 0;
    for (const auto& entry : entries) {
      if (const Status put = cache.put(entry.key, entry.value); !put) return {put.code, index};
      ++index;
    }
    const Status status = cache.commit();
    if constexpr (WithSubsteps) {
      if (status) (starts.*which).clear();
    }
    return status;
  }

  /// The value to start from, or null. `cursors` are two.
  template <class Cache>
  STICTION_INLINE auto start(Cache Forces::* cache, Key key, KeyCursor* cursors) const {
    if constexpr (WithSubsteps) {
      if (!(starts.*cache).entries().empty()) {
        if (const auto* const found = cursors[1].find(starts.*cache, key)) return found;
      }
    }
    return cursors[0].find(forces.*cache, key);
  }
};

struct KeyCursors {
  Vec<KeyCursor, 2> contacts, manifolds, blocks;
  KeyCursor joints;  ///< They have no set of starts.
};

/// What one thread keeps while it makes contacts.
template <class T>
struct ContactTrail : KeyCursors {
  T least_gap = 0;  ///< Of a rigid contact.
  Key deepest = 0;

  void note(T gap, Key key) {
    if (!(gap < least_gap)) return;
    least_gap = gap;
    deepest = key;
  }
};
template <class T>
struct KeepingTrail : ContactTrail<T> {
  KeyCursor shapes;
};

}  // namespace stiction::detail
