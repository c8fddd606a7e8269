// Where a problem keeps its constraints, and where a solve finds its working memory.
#pragma once

#include <concepts>
#include <cstddef>
#include <limits>
#include <memory>
#include <new>
#include <span>
#include <type_traits>
#include <vector>

namespace stiction {

/// A storage policy supplies two types:
///   List<X>    push(x) and reserve(n), which say whether there was room; clear(); items(), a span.
///   Workspace  allocate(bytes), aligned to 64 or null if there is no room; reset(), freeing all.
/// With `static constexpr bool fixed = true` it also keeps the schemes off the heap.
template <class S>
concept Storage = requires(typename S::template List<int> list, typename S::Workspace workspace) {
  { list.push(0) } -> std::same_as<bool>;
  { list.reserve(0) } -> std::same_as<bool>;
  { list.items() } -> std::same_as<std::span<int>>;
  list.clear();
  { workspace.allocate(std::size_t{}) } -> std::same_as<void*>;
  workspace.reset();
};

/// The most that a problem or a stepper holds at once.
struct Capacity {
  int bodies = 0;
  int contacts = 0;
  int joints = 0;  ///< Of a stepper.
  int blocks = 0;  ///< Of each other type of constraint, such as DenseRows.
};

/// Storage on the heap. It keeps what it has grown to, so repeated solves stop allocating.
struct Growing {
  template <class X>
  class List {
   public:
    bool push(const X& item) {
      items_.push_back(item);
      return true;
    }
    bool reserve(int count) {
      items_.reserve(static_cast<std::size_t>(count));
      return true;
    }
    void clear() { items_.clear(); }
    std::span<X> items() { return items_; }
    std::span<const X> items() const { return items_; }

   private:
    std::vector<X> items_;
  };

  class Workspace {
   public:
    Workspace() = default;
    ~Workspace() = default;
    // Nothing in a workspace outlives a solve, so a copy starts empty.
    Workspace(const Workspace& /*other*/) {}
    Workspace& operator=(const Workspace& /*other*/) { return *this; }  // NOLINT(*-self-assignment)
    Workspace(Workspace&&) noexcept = default;
    Workspace& operator=(Workspace&&) noexcept = default;

    void* allocate(std::size_t bytes) {
      const std::size_t lines = (bytes + sizeof(Line) - 1) / sizeof(Line);
      const bool full = blocks_.empty() || used_ + lines > capacity_;
      if (full && !grow(lines > total_ ? lines : total_)) return nullptr;
      total_ += lines;
      used_ += lines;
      return blocks_.back().get() + (used_ - lines);
    }

    /// Makes room for a solve that takes so many bytes, as Arena::bytes counts them.
    bool reserve(std::size_t bytes) {
      if (blocks_.size() == 1 && bytes / sizeof(Line) <= capacity_) return true;
      blocks_.clear();
      capacity_ = 0;
      return grow(bytes / sizeof(Line));
    }

    /// Merges the blocks into one that would have held the last solve.
    void reset() {
      if (blocks_.size() != 1) {
        blocks_.clear();
        capacity_ = 0;
        grow(total_ + total_ / 4);
      }
      used_ = total_ = 0;
    }

   private:
    struct alignas(64) Line {
      std::byte bytes[64];  // NOLINT(*-avoid-c-arrays)
    };

    bool grow(std::size_t lines) {
      lines += 64;
      Line* const block = new (std::nothrow) Line[lines];
      if (block == nullptr) return false;
      blocks_.emplace_back(block);
      capacity_ = lines;
      used_ = 0;
      return true;
    }

    std::vector<std::unique_ptr<Line[]>> blocks_;  // NOLINT(*-avoid-c-arrays)
    std::size_t capacity_ = 0, used_ = 0, total_ = 0;
  };
};

namespace detail {

template <class S>
concept FixedStorage = requires { requires S::fixed; };

/// How many constraints X a capacity asks for. A joint has one block, and up to four single rows:
/// two limits, a motor and friction.
template <class X>
constexpr int room_for(const Capacity& capacity) {
  if constexpr (requires(X x) { x.normal; }) {
    return capacity.contacts;
  } else if constexpr (requires { decltype(X::cone)::dimension; }) {
    return capacity.blocks + capacity.joints * (decltype(X::cone)::dimension == 1 ? 4 : 1);
  } else {
    return capacity.blocks;
  }
}

/// The storage for lists with an item for each body, contact or joint.
template <class S, int Capacity::* Count>
struct StorageForEach {
  using type = S;
};
template <class S, int Capacity::* Count>
  requires requires { typename S::template ForEach<Count>; }
struct StorageForEach<S, Count> {
  using type = typename S::template ForEach<Count>;
};

/// The workspace of a problem with these types, which a storage may size to fit them.
template <class S, class BodyTypes, class ConstraintTypes>
struct WorkspaceOf {
  using type = typename S::Workspace;
};
template <class S, class BodyTypes, class ConstraintTypes>
  requires requires { typename S::template Sized<BodyTypes, ConstraintTypes>; }
struct WorkspaceOf<S, BodyTypes, ConstraintTypes> {
  using type = typename S::template Sized<BodyTypes, ConstraintTypes>::Workspace;
};

/// Typed arrays out of any workspace. After a failure every array is empty and `failed` is set.
class Arena {
 public:
  template <class Workspace>
  explicit Arena(Workspace& workspace)
      : workspace_(&workspace), allocate_([](void* from, std::size_t bytes) {
          return static_cast<Workspace*>(from)->allocate(bytes);
        }) {
    workspace.reset();
  }

  template <class X>
  std::span<X> uninitialised(std::size_t count) {
    static_assert(std::is_trivially_copyable_v<X> && alignof(X) <= 64);
    void* const memory = failed_ ? nullptr : allocate_(workspace_, count * sizeof(X));
    failed_ = memory == nullptr;
    if (failed_ || count == 0) return {static_cast<X*>(memory), std::size_t{0}};
    // A new array of bytes ends the life of what an earlier solve kept here, and starts that of Xs.
    void* const fresh = ::new (memory) std::byte[count * sizeof(X)];
    return {std::launder(static_cast<X*>(fresh)), count};
  }

  template <class X>
  std::span<X> zeroed(std::size_t count) {
    const std::span<X> result = uninitialised<X>(count);
    for (X& item : result) item = X{};
    return result;
  }

  /// The most that an array takes from a workspace.
  template <class X>
  static constexpr std::size_t bytes(std::size_t count) {
    return (count * sizeof(X) + 63) / 64 * 64;
  }

  bool failed() const { return failed_; }

 private:
  void* workspace_;
  void* (*allocate_)(void*, std::size_t);
  bool failed_ = false;
};

}  // namespace detail
}  // namespace stiction
