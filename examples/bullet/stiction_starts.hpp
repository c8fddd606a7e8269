// Warm starts under substeps. Bullet's points report the impulses of the whole step, impacts
// included. The last substep's are the better start, and a point has no place for them.
#pragma once

#include <LinearMath/btScalar.h>

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <vector>

namespace stiction_bullet {

class Starts {
 public:
  /// Of a point. The owner is its manifold, which is only compared, and may be gone. The tag is the
  /// impulses that it reports, so a new manifold at the same address finds nothing.
  struct Name {
    const void* owner;
    std::array<btScalar, 3> tag;
  };
  using Impulse = Eigen::Matrix<float, 6, 1>;

  /// A world calls these around each step. A pool of solvers does not, and nothing is kept.
  void begin_step() { in_step_ = true; }
  void end_step() {
    in_step_ = false;
    last_.swap(next_);
    next_.clear();
    runs_.clear();
    for (std::size_t i = 0; i < last_.size(); ++i) {
      const void* const owner = last_[i].name.owner;
      if (runs_.empty() || runs_.back().owner != owner) runs_.push_back({owner, i, i});
      ++runs_.back().end;
    }
    std::ranges::sort(runs_, std::less(), &Run::owner);
  }

  void keep(const Name& name, const Impulse& impulse) {
    if (in_step_) next_.push_back({name, impulse});
  }

  /// What the last step kept, or null.
  const Impulse* find(const Name& name) const {
    auto run = std::ranges::lower_bound(runs_, name.owner, std::less(), &Run::owner);
    for (; run != runs_.end() && run->owner == name.owner; ++run) {
      for (std::size_t i = run->begin; i < run->end; ++i) {
        if (last_[i].name.tag == name.tag) return &last_[i].impulse;
      }
    }
    return nullptr;
  }

 private:
  struct Entry {
    Name name;
    Impulse impulse;
  };
  /// Consecutive entries of one owner.
  struct Run {
    const void* owner;
    std::size_t begin, end;
  };

  std::vector<Entry> last_, next_;
  std::vector<Run> runs_;
  bool in_step_ = false;
};

}  // namespace stiction_bullet
