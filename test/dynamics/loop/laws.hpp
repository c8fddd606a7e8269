// Seeded random mechanisms, held to laws that need no reference, and to a much shorter step.
#pragma once

#include <cstdlib>

#include "dynamics/loop/rig.hpp"

namespace {

/// A tree of 2 to 10 links of 0.1 to 1,000 kg, on joints of every kind and with up to two loops.
template <class T>
struct RandomRig : Rig<T> {
  double release = 0;  ///< The energy that it would give up if every link hung straight down.
  std::vector<double>
      lengths;  ///< For each joint: its own, or that of the shorter link that it joins.

  RandomRig(unsigned seed, bool hung) : dice_(seed) {
    struct End {
      Vector3d point;
      double path;  ///< To the origin.
    };
    std::vector<End> ends{{{0, 0, 0}, 0}};  // Of the world, and then of each link.
    const int links = 2 + dice_.below(9), first = hung ? world : 0;
    for (int i = 0; i < links; ++i) {
      const int parent = dice_.below(2) == 0 || i == 0 ? i - 1 : first + dice_.below(i - first);
      const int kind = dice_.below(12);
      const auto [from, path] = ends[parent + 1];
      const Vector3d top = from + (kind < 3 ? dice_(0.1, 0.6) : 0) * dice_.direction();
      const Vector3d link = dice_(0.1, 0.6) * dice_.direction();
      const double mass = std::pow(10, dice_(-1, 3)), reach = path + (top - from).norm() + travel;
      ends.push_back({top + link, reach + link.norm()});
      this->add_link(mass, top, top + link, 0.02 * std::cbrt(std::max(mass, 1.0)));
      release += mass * g * (this->place(i).z() + reach + link.norm() / 2);
      links_.push_back(link.norm());
      if (parent >= first) join(kind, parent, i, from, top, mass);
    }
    for (int loops = dice_.below(3); loops > 0; --loops) {
      const int b = 1 + dice_.below(links - 1), a = first + dice_.below(b - first);
      const Vector3d &from = ends[a + 1].point, &to = ends[b + 1].point;
      const int kind = dice_.below(hung ? 4 : 3);
      if (kind == 3) {
        this->joints.emplace_back(Gear<T>::between(this->bodies, a, b, T(dice_(-2, 2))));
        lengths.push_back(1);
      } else {
        join(kind + 1, a, b, kind == 2 ? to : from, to, 1);
      }
    }
  }

  /// Sets it turning as one body, with each link's own spin left to the joints to sort out.
  void throw_up(const Vector3d& velocity) {
    const Vector3d spin = 3 * dice_.direction();
    for (int i = 0; i <= this->last(); ++i) {
      this->bodies[i].velocity = {(velocity + spin.cross(this->place(i))).template cast<T>(),
                                  (spin + dice_.direction()).template cast<T>()};
    }
  }
  double any_step() { return dice_(0.1, 1) / 60; }

 private:
  static constexpr double travel = 0.1;

  void join(int kind, int a, int b, const Vector3d& from, const Vector3d& to, double mass) {
    using Axis = JointAxis<T>;
    const Attachment<T> at = this->at(a, b, to, dice_.direction());
    const Limits<T> turn{T(dice_(-1, -0.1)), T(dice_(0.1, 1))}, slide{T(-travel), T(travel)};
    const Motor<T> spring{.stiffness = T(mass * std::pow(10, dice_(0, 4)))};
    auto& all = this->joints;
    lengths.push_back(kind < 3 ? (to - from).norm()
                               : std::min(links_[b], links_[a == world ? b : a]));
    switch (kind) {
      case 0:
      case 1: return this->tie(a, b, from, to);
      case 2:
        all.emplace_back(
            DistanceJoint<T>::between(this->bodies, a, b, from.cast<T>(), to.cast<T>()));
        return;
      case 3:
      case 4: all.emplace_back(BallJoint<T>{at}); return;
      case 5: all.emplace_back(BallJoint<T>{at, T(dice_(0.3, 2)), turn}); return;
      case 6: all.emplace_back(Hinge<T>{at}); return;
      case 7: all.emplace_back(Hinge<T>{at, turn, spring, T(dice_(0, 0.1) * mass)}); return;
      case 8: all.emplace_back(Weld<T>{at}); return;
      case 9: all.emplace_back(Slider<T>{at, slide}); return;
      case 10:
        all.emplace_back(SixAxisJoint<T>{at,
                                         {Axis{slide, spring}, Axis::locked(), Axis::locked()},
                                         {Axis{turn}, Axis::locked(), Axis::free()}});
        return;
      default: all.emplace_back(Soft{BallJoint<T>{at}, T(dice_(100, 300)), T(dice_(0, 1))});
    }
  }

  test::Dice dice_;
  std::vector<double> links_;
};

/// MECHANISMS=1000 asks for the whole run.
int count_of_mechanisms() {
  const char* const asked = std::getenv("MECHANISMS");  // NOLINT(*-mt-unsafe)
  return asked != nullptr ? std::stoi(asked) : unoptimised ? 1 : 20;
}

}  // namespace

TEST_CASE_TEMPLATE("random mechanisms stay whole and gain no energy, or say so", T, double, float) {
  const int count = count_of_mechanisms();
  int said = 0;
  double widest = 0, most_gained = 0, substeps = 0;
  for (int seed = 0; seed < count; ++seed) {
    INFO("seed ", seed);
    RandomRig<T> rig(seed, true);
    const double start = rig.energy();
    double gap = 0, gain = 0;
    for (int k = 0; k < (unoptimised ? 50 : 500) && rig.bad_steps == 0; ++k) {
      gap = std::max(gap, rig.widest_gap(rig.lengths));
      gain = std::max(gain, (rig.energy() - start) / rig.release);
      rig.step(rig.any_step());
      substeps += rig.result.substeps / 500.0;
    }
    CHECK(gap < 0.01);
    CHECK(gain < 0.02);
    said += rig.bad_steps;
    if (rig.bad_steps > 0)
      MESSAGE(rig.stepper.time, " s: ", std::string(rig.result.status.message()));
    widest = std::max(widest, gap);
    most_gained = std::max(most_gained, gain);
  }
  MESSAGE(said, " of ", count, " said so. The widest gap was ", widest,
          " links, and the largest gain ", most_gained, ", in ", substeps / count, " substeps.");
  CHECK(said <= count / 101);
}

TEST_CASE_TEMPLATE("random mechanisms in flight keep their momenta", T, double, float) {
  for (int seed = 0; seed < count_of_mechanisms(); ++seed) {
    INFO("seed ", seed);
    RandomRig<T> rig(seed, false);
    rig.throw_up({1, 2, 3});
    const Vector3d velocity = rig.momentum() / rig.mass(), spin = rig.angular_momentum();
    for (int k = 0; k < (unoptimised ? 10 : 100); ++k) rig.step(rig.any_step());
    const Vector3d fall(0, 0, -g * rig.stepper.time);
    CHECK((rig.momentum() / rig.mass() - velocity - fall).norm() < (sizeof(T) == 4 ? 1e-3 : 1e-9));
    CHECK((rig.angular_momentum() - spin).norm() / spin.norm() < 0.01);
  }
}

TEST_CASE_TEMPLATE("the forces of random mechanisms are the changes of momentum", T, double,
                   float) {
  for (int seed = 0; seed < count_of_mechanisms(); ++seed) {
    INFO("seed ", seed);
    RandomRig<T> rig(seed, true);
    double worst = 0;
    for (int k = 0; k < (unoptimised ? 10 : 100); ++k) {
      const auto before = rig.bodies;
      const double step = rig.any_step();
      rig.step(step);
      std::vector<Vector3d> sums(rig.bodies.size() + 1, Vector3d::Zero());  // The world first.
      double scale = rig.mass() * g;
      for (Key key = 0; key < rig.joints.size(); ++key) {
        const auto ends =
            std::visit([](const auto& j) { return detail::joint_ends(j); }, rig.joints[key]);
        sums[ends[0] + 1] -= rig.force(key);
        sums[ends[1] + 1] += rig.force(key);
        scale += rig.force(key).norm();
      }
      for (int i = 0; i <= rig.last(); ++i) {
        const Vector3d change = rig.speed(i) - before[i].velocity.linear.template cast<double>();
        const Vector3d needed = rig.bodies[i].mass * (change / step + Vector3d(0, 0, g));
        worst = std::max(worst, (sums[i + 1] - needed).norm() / scale);
      }
    }
    CHECK(worst < (sizeof(T) == 4 ? 1e-3 : 1e-8));
  }
}

TEST_CASE_TEMPLATE("random mechanisms move alike in a moving frame", T, double, float) {
  for (int seed = 0; seed < count_of_mechanisms(); ++seed) {
    INFO("seed ", seed);
    const Vector3d frame(10, -20, 5);
    RandomRig<T> still(seed, false), moving(seed, false);
    still.throw_up({0, 0, 0});
    moving.throw_up(frame);
    still.run(0.2);
    moving.run(0.2);
    double apart = 0;
    for (int i = 0; i <= still.last(); ++i)
      apart = std::max(apart, (moving.place(i) - 0.2 * frame - still.place(i)).norm());
    CHECK(apart < (sizeof(T) == 4 ? 1e-3 : 1e-6));
  }
}

TEST_CASE_TEMPLATE("random mechanisms move as they do at a hundredth of the step", T, double,
                   float) {
  for (int seed = 0; seed < count_of_mechanisms(); ++seed) {
    INFO("seed ", seed);
    constexpr double time = unoptimised ? 0.05 : 0.3;
    RandomRig<T> rig(seed, true);
    RandomRig<double> fine(seed, true);
    fine.stepper.settings.step /= 100;
    rig.run(time);
    fine.run(time);
    double square = 0;
    for (int i = 0; i <= rig.last(); ++i)
      square += rig.bodies[i].mass * (rig.place(i) - fine.place(i)).squaredNorm();
    // A whole step puts a body that falls freely ahead by h / t of its way.
    CHECK(std::sqrt(square / rig.mass()) < 1.1 * g * time / 2 / 60);
  }
}
