// Every kind of derivative, against central differences of a tight solve and against its transpose.
#include "stiction/solvers/derivatives.hpp"

#include <doctest/doctest.h>

#include <Eigen/Geometry>
#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "stiction/stiction.hpp"
#include "support/count_allocations.hpp"
#include "support/rigid_scene.hpp"
#include "support/unoptimised.hpp"

using namespace stiction;
using Eigen::MatrixXd;
using Eigen::Vector3d;
using Eigen::VectorXd;
using test::Dice;
using test::Rigid;
using test::Touch;

namespace {

constexpr Settings<> tight{.step = 0.01, .tolerance = 1e-12, .max_sweeps = 20'000};
constexpr FixedPoint sweeps{momentum, K<Lower>};
constexpr double nudge = 1e-6;

/// A user's cone: a disc of impulses.
template <class S = double>
struct Disc {
  using Number = S;
  template <class U>
  using With = Disc<U>;
  static constexpr int dimension = 2;
  static constexpr bool is_cone = false;
  S radius{};

  Vec<S, 2> project(const Vec<S, 2>& x) const {
    return minimum(S(1), radius / maximum(norm(x), S(1e-100))) * x;
  }
  auto contains(const Vec<S, 2>& x, S slack) const { return norm(x) <= radius + slack; }
  bool valid() const { return radius >= 0; }
};

/// A number of the data, and that of its change.
struct Datum {
  double *value, *change;
};
/// The data of each kind.
using Data = std::vector<std::vector<Datum>>;

template <class Record>
void pair_up(std::vector<Datum>& data, Record& value, Record& change) {
  for (int k = 0; k < detail::numbers_in<Record, double>; ++k) {
    data.push_back({reinterpret_cast<double*>(&value) + k, reinterpret_cast<double*>(&change) + k});
  }
}

struct Answer {
  VectorXd velocity, impulse;
  bool converged;
};

/// Moves each kind of data along a random direction. False if the solves of the differences fail.
bool check_products(auto& d, const Data& data, Dice& dice, const std::function<Answer()>& solve,
                    bool unique_impulses) {
  for (std::size_t kind = 0; kind < data.size(); ++kind) {
    CAPTURE(kind);
    const VectorXd direction = dice.matrix(static_cast<int>(data[kind].size()), 1);
    const auto nudged = [&](double by) {
      std::vector<double> kept;
      for (const Datum& datum : data[kind])
        kept.push_back(
            std::exchange(*datum.value, *datum.value + by * direction[std::ssize(kept)]));
      Answer answer = solve();
      for (std::size_t k = 0; k < kept.size(); ++k) *data[kind][k].value = kept[k];
      return answer;
    };
    const Answer above = nudged(nudge), below = nudged(-nudge);
    if (!above.converged || !below.converged) return false;

    d.clear();
    for (int k = 0; k < direction.size(); ++k) *data[kind][k].change = direction[k];
    REQUIRE(d.forward());
    const VectorXd velocity = d.velocity(), impulse = d.impulse();
    CHECK((velocity - (above.velocity - below.velocity) / (2 * nudge)).norm() <
          1e-5 * (1 + velocity.norm()));
    if (unique_impulses)
      CHECK((impulse - (above.impulse - below.impulse) / (2 * nudge)).norm() <
            1e-5 * (1 + impulse.norm()));

    d.velocity() = dice.matrix(static_cast<int>(velocity.size()), 1);
    d.impulse() = dice.matrix(static_cast<int>(impulse.size()), 1);
    double miss = d.velocity().dot(velocity) + d.impulse().dot(impulse);
    REQUIRE(d.reverse());
    for (int k = 0; k < direction.size(); ++k) miss -= *data[kind][k].change * direction[k];
    CHECK(std::abs(miss) <
          (unique_impulses ? 1e-11 : 1e-6) * (1 + velocity.norm() + impulse.norm()));
  }
  return true;
}

void check_refuses_change(auto& d) {
  d.clear();
  CHECK(d.status().code == Code::changed);
  CHECK(d.forward().code == Code::changed);
  CHECK(d.reverse().code == Code::changed);
  CHECK(d.jacobian().status.code == Code::changed);
  CHECK(d.kinks(1e9).empty());
  CHECK(d.ambiguous().empty());
}

/// Rigid bodies, the last one kinematic, under one list of each constraint type.
template <class TheLaw, class... Xs>
struct Scene {
  using TheProblem = Problem<Rigid, TheLaw, Xs...>;
  std::vector<Rigid> bodies, solved;
  std::tuple<std::vector<Xs>...> lists;

  Answer solve(TheProblem& problem, std::vector<Rigid>& result) const {
    problem.clear();
    std::apply(
        [&](const auto&... list) {
          (
              [&] {
                for (const auto& x : list) problem.add(x);
              }(),
              ...);
        },
        lists);
    result = bodies;
    const bool converged = stiction::solve(problem, result, tight, sweeps).converged();
    std::vector<double> impulses;
    (
        [&] {
          for (const Xs& x : problem.template constraints<Xs>())
            impulses.insert(impulses.end(), x.impulse.begin(), x.impulse.end());
        }(),
        ...);
    return {test::velocities_of(result),
            Eigen::Map<VectorXd>(impulses.data(), std::ssize(impulses)), converged};
  }

  /// v*, masses, cones, biases and gaps, compliances, and Jacobians.
  Data data(Derivatives<TheProblem>& d) {
    Data all(6);
    for (int i = 0; i < std::ssize(bodies); ++i) {
      for (int k = 0; k < 6; ++k)
        all[0].push_back({&bodies[i].velocity[k], &d.free_velocity()[6 * i + k]});
      if (bodies[i].mass.inverse_mass > 0) pair_up(all[1], bodies[i].mass, d.masses()[i]);
    }
    const auto add = [&]<class X>(std::vector<X>& list) {
      for (std::size_t i = 0; i < list.size(); ++i) {
        auto& change = d.template constraints<X>()[i];
        X& x = list[i];
        pair_up(all[2], x.cone, change.cone);
        pair_up(all[3], x.bias, change.bias);
        if constexpr (requires { x.gap; }) pair_up(all[3], x.gap, change.gap);
        if constexpr (requires { x.compliance; }) pair_up(all[4], x.compliance, change.compliance);
        if constexpr (requires { x.normal; }) pair_up(all[5], x.normal, change.normal);
        if constexpr (requires { x.tangent; }) pair_up(all[5], x.tangent, change.tangent);
        if constexpr (requires { x.arm_a; })
          pair_up(all[5], x.arm_a, change.arm_a), pair_up(all[5], x.arm_b, change.arm_b);
        if constexpr (requires { x.radius_b; }) pair_up(all[5], x.radius_b, change.radius_b);
        if constexpr (requires { x.block_a; })
          pair_up(all[5], x.block_a, change.block_a), pair_up(all[5], x.block_b, change.block_b);
        if constexpr (requires { x.block; }) pair_up(all[5], x.block, change.block);
        if constexpr (requires { x.entries; })
          pair_up(all[5], x.entries[1].column, change.columns[1]);
      }
    };
    std::apply([&](auto&... list) { (add(list), ...); }, lists);
    return all;
  }

  /// False if it is not solved, or is on a kink.
  bool check(Dice& dice, std::size_t kinds = 6, bool unique_impulses = true) {
    TheProblem problem, other;
    if (!solve(problem, solved).converged) return false;
    Derivatives<TheProblem> d;
    REQUIRE(d.factorise(problem, solved, tight));
    if (!d.kinks(1e-3).empty()) return false;
    Data all = data(d);
    all.resize(kinds);
    std::vector<Rigid> result;
    return check_products(d, all, dice, [&] { return solve(other, result); }, unique_impulses);
  }
};

using Ball = SphereContact<NonNegative<>>;
using Pad = Compliant<FramedContact<Cohesive<Rolling<>>>>;
using Pin = DenseRows<Free<double, 3>, 6>;
using Drive = BodyRows<Interval<>, 6>;
using Brake = SparseRows<Disc<>>;

/// Only the cones that have no type of constraint above.
using Cones = AssembledProblem<Elliptic<double, 4>, Polygon<double, 5>, Coulomb<double, 2>, Exact>;

template <class TheLaw>
using BoxScene = Scene<TheLaw, Touch, Ball, Pad, Pin, Drive, Brake>;

/// How a box meets the floor. The speeds are typical ones.
struct Push {
  double slip, spin;
  int points;
  bool ambiguous;  ///< Under the exact law.
};
/// A spin on the spot is as good for one diagonal of the box as for the other.
constexpr Push pushes[] = {{1, 2, 4, true},  {0.3, 0.3, 4, true}, {1, 2, 7, true},
                           {1, 0, 4, false}, {1, 0, 7, false},    {0, 0, 4, false},
                           {0, 2, 4, false}, {1, 2, 3, false}};

/// A flat box of any size, mass and friction, on a floor that is turned any way.
test::RigidScene pushed_box(Dice& dice, const Push& push) {
  const Eigen::Matrix3d turn = Eigen::AngleAxisd(1, dice.direction()).toRotationMatrix();
  const Vector3d half{dice(0.3, 1), dice(0.3, 1), dice(0.05, 0.15)};
  const double mass = std::pow(10, dice(-2, 2)), friction = dice(0.1, 0.8);
  const double heading = dice(0, 6.28), slip = push.slip * dice(0.5, 2);
  test::RigidScene box;
  box.add_body(mass, Vector3d::Constant(mass * half.squaredNorm() / 3),
               {turn * Vector3d(slip * std::cos(heading), slip * std::sin(heading), -0.0981),
                push.spin * dice(0.5, 2) * turn.col(2)});
  for (int k = 0; k < push.points; ++k) {
    Vector3d corner(k % 2 == 0 ? -1 : 1, k < 2 ? -1 : 1, -1);
    if (k > 3) corner = {dice(), dice(), -1};
    if (k == 2 && push.points == 3) corner.x() = 0;
    box.contacts.push_back({.b = 0,
                            .normal = turn.col(2),
                            .arm_b = turn * half.cwiseProduct(corner),
                            .cone = {friction}});
  }
  return box;
}

/// The most that v differs between solves from random shares of the weight. A solve would drop a
/// start that is far off.
template <class TheLaw>
double spread_of_solves(BoxScene<TheLaw> scene, Dice& dice) {
  typename BoxScene<TheLaw>::TheProblem problem;
  std::vector<Touch>& touches = std::get<0>(scene.lists);
  const double share =
      0.0981 / scene.bodies[0].mass.inverse_mass / static_cast<double>(touches.size());
  VectorXd first;
  double spread = 0;
  for (int start = 0; start < 4; ++start) {
    for (Touch& touch : touches) touch.impulse = dice(0.5, 1.5) * share * touch.normal;
    const Answer answer = scene.solve(problem, scene.solved);
    REQUIRE(answer.converged);
    if (start == 0) first = answer.velocity;
    spread = std::max(spread, (answer.velocity - first).norm());
  }
  return spread;
}

template <class TheLaw>
BoxScene<TheLaw> scene_of(const test::RigidScene& rigid) {
  BoxScene<TheLaw> scene{.bodies = rigid.bodies, .solved = {}, .lists = {}};
  std::get<0>(scene.lists) = rigid.contacts;
  return scene;
}

/// That the ambiguous constraints are `count` in a row, and are the end of kinks().
void check_ambiguous(const auto& d, int count, int first = 0) {
  const std::span<const ConstraintId> kinks = d.kinks(), ambiguous = d.ambiguous();
  REQUIRE(std::ssize(ambiguous) == count);
  REQUIRE(std::ssize(kinks) >= count);
  for (int k = 0; k < count; ++k) {
    CHECK((ambiguous[k].index == first + k && ambiguous[k].kind == 0));
    CHECK(kinks.last(count)[k].index == first + k);
  }
}

}  // namespace

TEST_CASE_TEMPLATE(
    "on bodies, each kind of derivative is that of the solve, and reverse is its transpose", TheLaw,
    Relaxed, Exact) {
  const int seeds = test::unoptimised ? 3 : 20;
  int checked = 0;
  for (int seed = 1; seed <= seeds; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const test::RigidScene rigid = test::random_scene(seed, 6, 5);
    Scene<TheLaw, Touch, Ball, Pad, Pin, Drive, Brake> scene{
        .bodies = rigid.bodies, .solved = {}, .lists = {}};
    scene.bodies.push_back({{}, {0.1 * dice.vector(), 0.1 * dice.vector()}});
    auto& [touches, balls, pads, pins, drives, brakes] = scene.lists;
    touches = rigid.contacts;
    touches[0].a = 6;
    touches[1].bias = 0.1 * dice.vector();
    balls.push_back({0, 1, dice.direction(), 0.3, 0.2, 0.001});
    const Vector3d normal = dice.direction();
    pads.push_back({{2,
                     3,
                     normal,
                     normal.unitOrthogonal(),
                     dice.vector(),
                     dice.vector(),
                     -0.005,
                     {{0.4, 0.05, 0.02}, 0.1}},
                    dice.matrix(6, 1).cwiseAbs().array() + 0.01});
    pins.push_back({3, 4, dice.matrix(3, 6), dice.matrix(3, 6)});
    drives.push_back({5, dice.matrix(1, 6), {-0.3, 0.4}});
    brakes.push_back({{{0, 2, dice.matrix(2, 1)}, {5, 4, dice.matrix(2, 1)}}, {dice(0.1, 1)}});
    checked += scene.check(dice) ? 1 : 0;
  }
  CHECK(checked > seeds / 2);
}

TEST_CASE(
    "on redundant contacts the velocities' derivative is right, and the impulses' is the least") {
  using Boxes = Scene<Exact, Touch, Ball, Pad, Pin, Drive, Brake>;
  for (const auto& [boxes, slip] : {std::pair{1, 0.0}, {1, 1.0}, {3, 0.0}, {20, 0.0}}) {
    CAPTURE(boxes);
    CAPTURE(slip);
    Dice dice(boxes);
    const test::RigidScene stack = test::box_stack(std::vector(boxes, 1.0), 4);
    Boxes scene{.bodies = stack.bodies, .solved = {}, .lists = {}};
    scene.bodies[0].velocity.linear.x() = slip;
    auto& touches = std::get<0>(scene.lists) = stack.contacts;
    // From an even load, so that no corner is about to lift.
    for (Touch& touch : touches) touch.impulse.z() = 0.0981 * (boxes - touch.b) / 4;
    if (slip == 0 && boxes < 20) CHECK(scene.check(dice, 3, false));

    Boxes::TheProblem problem;
    REQUIRE(scene.solve(problem, scene.solved).converged);
    Derivatives<Boxes::TheProblem> d;
    REQUIRE(d.factorise(problem, scene.solved, tight));
    d.free_velocity()[6 * boxes - 4] = -1;  // More weight on top.
    REQUIRE(d.forward());
    for (int i = 0; i < 4 * boxes; ++i) {
      // Friction at the foot of a sliding cube tips it forward.
      const double load = 0.25 * (1 + (slip > 0 ? touches[i].arm_b.x() : 0));
      CHECK((d.impulse().segment<3>(3L * i) - load * Vector3d(slip > 0 ? -0.5 : 0, 0, 1)).norm() <
            1e-5);
    }
    CHECK(d.velocity()[0] == doctest::Approx(slip > 0 ? -0.5 : 0).epsilon(1e-6));
  }
}

TEST_CASE_TEMPLATE("a sliding block's derivatives have their closed form, without the heap", T,
                   float, double) {
  using Block = Body<PointMass<T>>;
  using Foot = Contact<Coulomb<T>>;
  const Settings<T> settings{.step = T(0.01)};
  std::vector<Block> block{{PointMass<T>::of(2), {3, 4, T(-0.1)}}};
  Problem<Block, Foot, Exact> problem;
  problem.add(Foot{.b = 0, .normal = {0, 0, 1}, .cone = {T(0.5)}});
  Derivatives<decltype(problem)> d;
  CHECK(d.forward().code == Code::not_a_solution);
  CHECK(d.factorise(problem, block, settings).code == Code::not_a_solution);
  CHECK((d.status().refused() && d.status().index == 0 && d.velocity().size() == 0 &&
         d.constraints().empty()));

  REQUIRE(solve(problem, block, settings, sweeps).converged());
  [[maybe_unused]] const long allocations = test::allocations_in([&] {
    REQUIRE(d.factorise(problem, block, settings));
    d.constraints()[0].cone.friction = 1;
    REQUIRE(d.forward());
    CHECK(d.kinks().empty());
  });
  CHECK(allocations == 0);
  // v = v* − μ g h v* / ‖v*‖
  CHECK((d.velocity() - Vector<T, 3>(T(-0.06), T(-0.08), 0)).norm() < T(1e-4));
  const auto whole = d.jacobian();
  CHECK(whole.velocity(0, 2) == doctest::Approx(0.3).epsilon(1e-3));
  CHECK(whole.impulse(2, 2) == doctest::Approx(-2).epsilon(1e-3));
  d.velocity()[0] = std::nanf("");
  CHECK(d.reverse().code == Code::bad_value);
}

TEST_CASE("an assembled problem's derivatives follow an unsymmetric N, r and every cone") {
  int checked = 0;
  for (int seed = 1; seed <= 10; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    MatrixXd n = dice.positive_definite(9) + 0.02 * dice.matrix(9, 9);
    VectorXd r = dice.matrix(9, 1);
    r[0] = r[4] = r[7] = -1;
    Elliptic<double, 4> ellipse{{0.3, 0.8, 0.1}};
    Polygon<double, 5> polygon{0.5};
    Coulomb<double, 2> wedge{0.4};
    Eigen::Vector2d compliance(0.1, 0.2);
    const auto solved = [&](Cones& problem) {
      problem.clear();
      problem.assign(n, r);
      problem.add(ellipse);
      problem.add(polygon);
      problem.add(wedge, compliance);
      const bool converged = solve(problem, tight, FixedPoint{momentum, never_dense}).converged();
      return Answer{problem.velocities(), problem.impulses(), converged};
    };
    Cones problem, other;
    REQUIRE(solved(problem).converged);
    Derivatives<Cones> d;
    d.matrix.resize(9, 9);
    REQUIRE(d.factorise(problem, tight));
    if (!d.kinks(1e-3).empty()) continue;
    Data data(4);
    for (int k = 0; k < 81; ++k) data[0].push_back({n.data() + k, d.matrix.data() + k});
    for (int k = 0; k < 9; ++k) data[1].push_back({&r[k], &d.free_velocity()[k]});
    for (int k = 0; k < 2; ++k) data[2].push_back({&compliance[k], &d.compliance()[7 + k]});
    pair_up(data[3], ellipse, d.cones()[0]);
    pair_up(data[3], polygon, d.cones<Polygon<double, 5>>()[0]);
    pair_up(data[3], wedge, d.cones<Coulomb<double, 2>>()[0]);
    checked += check_products(d, data, dice, [&] { return solved(other); }, true) ? 1 : 0;

    problem.assign(2 * n, r);
    check_refuses_change(d);
    problem.assign(MatrixXd::Identity(seed, seed), VectorXd::Ones(seed));
    check_refuses_change(d);
  }
  CHECK(checked >= 7);
}

TEST_CASE(
    "generalised contacts' derivatives follow A, J, v*, gaps, biases, compliances and scales") {
  using Contacts = GeneralisedContacts<Coulomb<double, 4>, Exact>;
  int checked = 0;
  for (int seed = 1; seed <= 10; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    MatrixXd a = dice.positive_definite(14), rows = dice.matrix(12, 14);
    VectorXd free = dice.matrix(14, 1);
    std::vector<GeneralisedContact<Coulomb<double, 4>>> feet(3);
    for (auto& foot : feet) {
      foot = {.cone = {0.7},
              .gap = dice(-0.005, 0),
              .spring = {1e6, 0.01},
              .bias = 0.1 * dice.matrix(4, 1),
              .compliance = Eigen::Vector4d::Constant(0.05),
              .scale = dice.matrix(4, 1).array() / 2 + 1};
    }
    const auto solved = [&](Contacts& contacts, GeneralisedMass<>& mass) {
      contacts.clear();
      for (int i = 0; i < 3; ++i) contacts.add(i, rows.middleRows(4L * i, 4), feet[i]);
      mass = GeneralisedMass<>((a + a.transpose()) / 2);
      const bool converged =
          contacts.solve({mass, free}, tight, FixedPoint{momentum, never_dense}).converged();
      VectorXd impulses(12);
      for (int i = 0; i < 3; ++i) impulses.segment(4L * i, 4) = tight.step * contacts.force(i);
      return Answer{contacts.velocities(), impulses, converged};
    };
    Contacts contacts, other;
    GeneralisedMass<> mass, other_mass;
    if (!solved(contacts, mass).converged) continue;
    Derivatives<Contacts> d;
    d.rows.resize(12, 14);
    d.matrix.resize(14, 14);
    REQUIRE(d.factorise(contacts, mass, tight));
    if (!d.kinks(1e-3).empty()) continue;
    Data data(7);
    for (int k = 0; k < 14; ++k) {
      data[0].push_back({&free[k], &d.free_velocity()[k]});
      data[1].push_back({&a(k, k), &d.matrix(k, k)});
    }
    for (int k = 0; k < rows.size(); ++k) data[2].push_back({rows.data() + k, d.rows.data() + k});
    for (int k = 0; k < 12; ++k) {
      data[3].push_back({&feet[k / 4].bias[k % 4], &d.bias()[k]});
      data[4].push_back({&feet[k / 4].compliance[k % 4], &d.compliance()[k]});
      data[5].push_back({&feet[k / 4].scale[k % 4], &d.scale()[k]});
    }
    for (int i = 0; i < 3; ++i) data[6].push_back({&*feet[i].gap, &d.gap()[i]});
    checked +=
        check_products(d, data, dice, [&] { return solved(other, other_mass); }, true) ? 1 : 0;

    const GeneralisedMass<> kept = mass;
    for (const MatrixXd& heavier :
         {MatrixXd(1.001 * a), dice.positive_definite(15), MatrixXd(-a)}) {
      mass = GeneralisedMass<>(heavier);
      check_refuses_change(d);
    }
    mass = kept;
    CHECK(d.forward());
    free[seed] += 0.1;
    solved(contacts, mass);
    check_refuses_change(d);
    contacts.add(3, rows.topRows(4), feet[0]);
    check_refuses_change(d);
    CHECK(d.factorise(contacts, mass, tight).code == Code::not_a_solution);
  }
  CHECK(checked >= 7);
}

TEST_CASE(
    "a contact that just touches is named as a kink, and smoothing gives one that nearly does a "
    "slope") {
  using Block = Body<PointMass<>>;
  std::vector<Block> blocks;
  Problem<Block, Touch, Exact> problem;
  for (const double fall : {1.0, 0.1, 0.095, 0.01}) {
    problem.add(Touch{
        .b = static_cast<int>(blocks.size()), .normal = {0, 0, 1}, .gap = 0.001, .cone = {0.5}});
    blocks.push_back({PointMass<>::of(1), {0, 0, -fall}});
  }
  REQUIRE(solve(problem, blocks, tight, sweeps).converged());
  Derivatives<decltype(problem)> d;
  REQUIRE(d.factorise(problem, blocks, tight));
  CHECK((d.kinks().size() == 1 && d.kinks()[0].index == 1));
  CHECK(d.jacobian().velocity(8, 8) == 1);

  REQUIRE(d.factorise(problem, blocks, tight, 0.02));
  const VectorXd slopes = d.jacobian(Wanted::velocities).velocity.diagonal();
  CHECK(std::abs(slopes[2]) < 1e-9);
  CHECK((slopes[8] > 0.3 && slopes[8] < 0.9 && slopes[8] > slopes[5] && slopes[11] == 1));
  CHECK(d.factorise(problem, blocks, tight, -1).code == Code::bad_setting);
}

TEST_CASE_TEMPLATE("a tall stack's derivatives have their closed form, or are refused", T, float,
                   double) {
  using Block = Body<PointMass<T>>;
  using Foot = Contact<Coulomb<T>>;
  struct Stack {
    int count;
    double top_mass;
    bool may_refuse;
  };
  for (const Stack stack : {Stack{300, 1, false},
                            {3000, 1, false},
                            {30, 1e3, false},
                            {10, 1e6, sizeof(T) == 4},
                            {10, 1e8, sizeof(T) == 4},
                            {10, 1e10, true}}) {
    CAPTURE(stack.count);
    CAPTURE(stack.top_mass);
    Dice dice(stack.count);
    const Vector<T, 3> up = dice.direction().cast<T>();
    std::vector<Block> blocks(stack.count);
    std::vector<double> masses(stack.count), loads(stack.count + 1);
    for (int i = stack.count - 1; i >= 0; --i) {
      masses[i] = i == stack.count - 1 ? stack.top_mass : dice(0.5, 2);
      blocks[i].mass = PointMass<T>::of(T(masses[i]));
      loads[i] = loads[i + 1] + 0.1 * masses[i];
    }
    Problem<Block, Foot, Exact> problem;  // At its solution: all are at rest.
    for (int i = 0; i < stack.count; ++i)
      problem.add(
          Foot{.a = i - 1, .b = i, .normal = up, .cone = {T(0.5)}, .impulse = T(loads[i]) * up});
    Derivatives<decltype(problem)> d;
    REQUIRE(d.factorise(problem, blocks, {.step = T(0.01)}));

    // γ₀ = −Σ m v*
    const double slack = sizeof(T) == 4 ? 2e-3 : 1e-5;
    d.free_velocity().template tail<3>() = up;
    if (const Status status = d.forward()) {
      CHECK(std::abs(d.impulse().template head<3>().dot(up) / stack.top_mass + 1) < slack);
      CHECK(d.velocity().cwiseAbs().maxCoeff() < slack);
    } else {
      CHECK((stack.may_refuse && status.code == Code::inaccurate));
    }
    d.clear();
    d.impulse().template head<3>() = up;
    if (const Status status = d.reverse()) {
      double worst = 0;
      for (int i = 0; i < stack.count; ++i)
        worst = std::max(
            worst, std::abs(d.free_velocity().template segment<3>(3L * i).dot(up) + masses[i]));
      CHECK(worst < slack * stack.top_mass);
    } else {
      CHECK((stack.may_refuse && status.code == Code::inaccurate));
    }
  }
}

TEST_CASE("on a large dense mass, a sticking foot's derivatives have their closed form") {
  constexpr int dof = 29;
  using Robot = Body<DenseMass<double, dof>>;
  using Foot = BodyRows<Coulomb<>, dof>;
  for (int seed = 1; seed <= 3; ++seed) {
    Dice dice(seed);
    const MatrixXd a = dice.positive_definite(dof), rows = dice.matrix(3, dof);
    std::vector<Robot> robot{{DenseMass<double, dof>::of(a), dice.matrix(dof, 1)}};
    const Vector3d impulse(1, dice(-0.2, 0.2), dice(-0.2, 0.2));
    Problem<Robot, Foot, Exact> problem;
    problem.add(Foot{0, rows, {0.5}, -rows.lazyProduct(robot[0].velocity), impulse});
    Derivatives<decltype(problem)> d;
    REQUIRE(d.factorise(problem, robot, tight));
    const VectorXd loss = d.velocity() = dice.matrix(dof, 1);
    REQUIRE(d.reverse());

    // The gradient in v* is g = l − J'y, with J A⁻¹ g = 0. That in A⁻¹ is g (J'γ)'.
    MatrixXd inverse(dof, dof), gradient(dof, dof);
    const MatrixXd change = dice.matrix(dof, dof);
    for (int i = 0; i < dof; ++i) {
      inverse.row(i) = detail::to_eigen(robot[0].mass.inverse[i]);
      gradient.row(i) = detail::to_eigen(d.masses()[0].inverse[i]);
    }
    const MatrixXd response = rows.lazyProduct(inverse);
    const Eigen::Matrix3d delassus = response.lazyProduct(rows.transpose());
    const Vector3d y = delassus.inverse() * Vector3d(response.lazyProduct(loss));
    const VectorXd g = loss - rows.transpose().lazyProduct(y),
                   load = rows.transpose().lazyProduct(impulse);
    CHECK((d.free_velocity() - g).norm() < 1e-10);
    CHECK((gradient - g.lazyProduct(load.transpose())).norm() < 1e-10);

    d.clear();
    for (int k = 0; k < dof * dof; ++k)
      d.masses()[0].inverse[k / dof][k % dof] = change(k / dof, k % dof);
    REQUIRE(d.forward());
    CHECK(d.velocity().dot(loss) == doctest::Approx(gradient.cwiseProduct(change).sum()));
  }
}

TEST_CASE("every call refuses a problem that has changed since it was factorised") {
  using Block = Body<PointMass<>>;
  for (int change = 0; change < 8; ++change) {
    CAPTURE(change);
    Dice dice(change);
    std::vector<Block> blocks(2 + dice.below(20), {PointMass<>::of(1), {dice(), 0, -1}});
    Problem<Block, Touch, Exact> problem;
    for (int i = 0; i < std::ssize(blocks); ++i)
      problem.add(Touch{.b = i, .normal = {0, 0, 1}, .cone = {0.5}});
    REQUIRE(solve(problem, blocks, tight, sweeps).converged());
    Derivatives<decltype(problem)> d;
    REQUIRE(d.factorise(problem, blocks, tight));

    std::vector<Touch> touches(problem.constraints().begin(), problem.constraints().end());
    const auto refill = [&] {
      problem.clear();
      for (const Touch& touch : touches) problem.add(touch);
    };
    refill();
    REQUIRE(d.forward());
    switch (change) {
      case 0: touches.resize(1000, touches[0]); break;
      case 1: touches.pop_back(); break;
      case 2: touches.back().b = 1000; break;
      case 3: std::swap(touches[0], touches[1]); break;
      case 4: touches.back().cone.friction = 0.6; break;
      case 5: touches.back().gap = 0.01; break;
      case 6: touches.back().arm_b.x() = 0.1; break;
      default: break;
    }
    refill();
    if (change == 7) REQUIRE(solve(problem, blocks, tight, sweeps).converged());
    check_refuses_change(d);
  }
}

TEST_CASE("a tilted stack of boxes on redundant contacts stays at rest, whatever its v*") {
  using Boxes = Scene<Exact, Touch, Ball, Pad, Pin, Drive, Brake>;
  for (const int boxes : {10, 60, test::unoptimised ? 20 : 200}) {
    CAPTURE(boxes);
    Dice dice(boxes);
    const Eigen::Matrix3d turn = Eigen::AngleAxisd(1, dice.direction()).toRotationMatrix();
    test::RigidScene stack = test::box_stack(std::vector(boxes, 1.0), 4);
    for (Rigid& box : stack.bodies) box.velocity = {};
    Boxes::TheProblem problem;
    for (Touch touch : stack.contacts) {
      touch.impulse.z() = 0.0981 * (boxes - touch.b) / 4;
      for (Vector3d* x : {&touch.normal, &touch.arm_a, &touch.arm_b, &touch.impulse})
        *x = turn * *x;
      problem.add(touch);
    }
    Derivatives<Boxes::TheProblem> d;
    REQUIRE(d.factorise(problem, stack.bodies, tight));
    d.free_velocity() = dice.matrix(6 * boxes, 1);
    REQUIRE(d.forward());
    CHECK(d.velocity().cwiseAbs().maxCoeff() < 1e-5);
    // The floor takes all the momentum.
    const Vector3d given = d.free_velocity().reshaped(6, boxes).topRows<3>().rowwise().sum();
    CHECK((d.impulse().head<12>().reshaped(3, 4).rowwise().sum() + given).norm() < 1e-4);

    const VectorXd change = d.free_velocity(), impulse = d.impulse();
    const VectorXd weights = dice.matrix(12 * boxes, 1);
    d.clear();
    d.impulse() = weights;
    REQUIRE(d.reverse());
    CHECK(std::abs(weights.dot(impulse) - change.dot(d.free_velocity())) < 1e-3 * impulse.norm());
  }
}

TEST_CASE_TEMPLATE("a box is ambiguous exactly when solves from different warm starts differ in v",
                   TheLaw, Relaxed, Exact) {
  for (int seed = 0; seed < (test::unoptimised ? 2 : 25) * std::ssize(pushes); ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const Push push = pushes[seed % std::size(pushes)];
    auto scene = scene_of<TheLaw>(pushed_box(dice, push));
    const double spread = spread_of_solves(scene, dice);
    const bool differ = spread > 1e-6;
    CHECK((differ || spread < 1e-9));
    CHECK(differ == (push.ambiguous && !TheLaw::convex));

    typename decltype(scene)::TheProblem problem;
    REQUIRE(scene.solve(problem, scene.solved).converged);
    Derivatives<decltype(problem)> d;
    for (const double smoothing : {0.0, 0.05}) {
      REQUIRE(d.factorise(problem, scene.solved, tight, smoothing));
      const auto before = d.jacobian();
      REQUIRE(before.status);
      check_ambiguous(d, differ ? push.points : 0);
      const auto after = d.jacobian();
      REQUIRE(after.status);
      CHECK((before.velocity == after.velocity && before.impulse == after.impulse));
    }
  }
}

TEST_CASE(
    "at any tolerance a family is reported, and the products answer with the least impulses") {
  for (int seed = 1; seed <= (test::unoptimised ? 3 : 40); ++seed) {
    for (const double tolerance : {1e-10, 1e-8, 1e-6, 1e-4}) {
      CAPTURE(seed);
      CAPTURE(tolerance);
      Dice dice(seed);
      const bool spins = seed % 4 != 0;
      test::RigidScene box = pushed_box(dice, {1, spins ? 2.0 : 0.0, 4, spins});
      BoxScene<Exact>::TheProblem problem;
      for (const Touch& touch : box.contacts) problem.add(touch);
      Settings<> settings = tight;
      settings.tolerance = tolerance;
      REQUIRE(solve(problem, box.bodies, settings, sweeps).converged());
      Derivatives<decltype(problem)> d;
      REQUIRE(d.factorise(problem, box.bodies, settings));
      check_ambiguous(d, spins ? 4 : 0);

      const auto whole = d.jacobian();
      REQUIRE(whole.status);
      CHECK(whole.velocity.cwiseAbs().maxCoeff() < 10);
      d.clear();
      const VectorXd loss = d.velocity() = dice.matrix(6, 1);
      REQUIRE(d.reverse());
      CHECK((d.free_velocity() - whole.velocity.transpose().lazyProduct(loss)).norm() < 1e-5);
      if (tolerance > 1e-10) continue;

      // A solution close by lies along the null space, and the impulses have no part in that.
      const auto impulses = [&] {
        VectorXd all(12);
        for (int i = 0; i < 4; ++i)
          all.segment<3>(3L * i) = problem.constraints<Touch>()[i].impulse;
        return all;
      };
      const VectorXd here = impulses();
      Dice again(seed);
      box = pushed_box(again, {1, spins ? 2.0 : 0.0, 4, spins});
      problem.clear();
      for (int i = 0; i < 4; ++i) {
        box.contacts[i].impulse = (i == 0 ? 1.001 : 1) * here.segment<3>(3L * i);
        problem.add(box.contacts[i]);
      }
      REQUIRE(solve(problem, box.bodies, tight, sweeps).converged());
      const VectorXd along = (impulses() - here).normalized();
      CHECK(whole.impulse.transpose().lazyProduct(along).norm() < 1e-3 * whole.impulse.norm());
    }
  }
}

TEST_CASE("a family is reported at its end, where a contact bears nothing") {
  for (int seed = 1; seed <= (test::unoptimised ? 2 : 20); ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    test::RigidScene box = pushed_box(dice, pushes[0]);
    // Two of the four sets of three corners can bear it alone.
    int ends = 0;
    for (int corner = 0; corner < 4; ++corner) {
      auto scene = scene_of<Exact>(box);
      std::get<0>(scene.lists)[corner].gap = 1;
      BoxScene<Exact>::TheProblem three, four;
      REQUIRE(scene.solve(three, scene.solved).converged);
      for (Touch touch : three.constraints<Touch>()) {
        touch.gap = 0;
        four.add(touch);
      }
      Derivatives<decltype(four)> d;
      if (!d.factorise(four, scene.solved, tight)) continue;
      ++ends;
      check_ambiguous(d, 4);
      REQUIRE(d.factorise(three, scene.solved, tight));
      check_ambiguous(d, 0);
    }
    CHECK(ends == 2);
  }
}

TEST_CASE("in a stack, only the contacts under a box that slides with a spin are ambiguous") {
  for (const int boxes : {3, 10}) {  // Dense and sparse factors.
    for (int moved = 0; moved < boxes; ++moved) {
      for (const double spin : {0.0, 2.0}) {
        CAPTURE(boxes);
        CAPTURE(moved);
        CAPTURE(spin);
        auto scene = scene_of<Exact>(test::box_stack(std::vector(boxes, 1.0), 4));
        for (int i = moved; i < boxes; ++i) {
          scene.bodies[i].velocity.linear.x() = 1;
          scene.bodies[i].velocity.angular.z() = spin;
        }
        for (Touch& touch : std::get<0>(scene.lists)) {
          touch.impulse.z() = 0.0981 * (boxes - touch.b) / 4;
          if (touch.b == moved) touch.cone.friction = 0.04;
        }
        // An island of its own, with an ordinary kink.
        scene.bodies.push_back({scene.bodies[0].mass, {}});
        std::get<0>(scene.lists).push_back({.b = boxes, .normal = {0, 0, 1}, .cone = {0.5}});
        BoxScene<Exact>::TheProblem problem;
        REQUIRE(scene.solve(problem, scene.solved).converged);
        Derivatives<decltype(problem)> d;
        REQUIRE(d.factorise(problem, scene.solved, tight));
        check_ambiguous(d, spin > 0 ? 4 : 0, 4 * moved);
        CHECK((d.kinks().size() == d.ambiguous().size() + 1 && d.kinks()[0].index == 4 * boxes));
        CHECK(d.jacobian().status);
        CHECK(test::allocations_in([&] { d.kinks(); }) == 0);
      }
    }
  }
}

TEST_CASE("assembled and generalised contacts are ambiguous as those on bodies are") {
  for (int seed = 0; seed < (test::unoptimised ? 1 : 5) * std::ssize(pushes); ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const Push push = pushes[seed % std::size(pushes)];
    const test::RigidScene box = pushed_box(dice, push);
    const double friction = box.contacts[0].cone.friction;
    const VectorXd free = test::velocities_of(box.bodies), masses = box.mass_diagonal();
    MatrixXd rows = MatrixXd::Zero(4L * push.points, 6);  // The cones' fourth row stays empty.
    for (int i = 0; i < push.points; ++i)
      rows.middleRows(4L * i, 3) = box.jacobian().middleRows(3L * i, 3);

    const MatrixXd response = rows * masses.cwiseInverse().asDiagonal();
    const MatrixXd n = response.lazyProduct(rows.transpose());
    const VectorXd r = rows.lazyProduct(free);
    Cones assembled;
    assembled.assign(n, r);
    for (int i = 0; i < push.points; ++i)
      assembled.add(Elliptic<double, 4>{{friction, friction, friction}});
    REQUIRE(solve(assembled, tight, FixedPoint{momentum, never_dense}).converged());
    Derivatives<Cones> of_assembled;
    REQUIRE(of_assembled.factorise(assembled, tight));
    check_ambiguous(of_assembled, push.ambiguous ? push.points : 0);
    CHECK(of_assembled.jacobian().status);

    GeneralisedContacts<Coulomb<double, 4>, Exact> contacts;
    for (int i = 0; i < push.points; ++i)
      contacts.add(i, rows.middleRows(4L * i, 4), {.cone = {friction}, .gap = 0});
    const GeneralisedMass<> mass(MatrixXd(masses.asDiagonal()));
    REQUIRE(contacts.solve({mass, free}, tight, FixedPoint{momentum, never_dense}).converged());
    Derivatives<decltype(contacts)> of_contacts;
    REQUIRE(of_contacts.factorise(contacts, mass, tight));
    check_ambiguous(of_contacts, push.ambiguous ? push.points : 0);
    CHECK(of_contacts.jacobian().status);

    // Springs settle the shares of the load.
    contacts.clear();
    for (int i = 0; i < push.points; ++i) {
      contacts.add(i, rows.middleRows(4L * i, 4),
                   {.cone = {friction}, .gap = 0, .spring = {1e6 * masses[0], 0.01}});
    }
    REQUIRE(contacts.solve({mass, free}, tight, FixedPoint{momentum, never_dense}).converged());
    REQUIRE(of_contacts.factorise(contacts, mass, tight));
    check_ambiguous(of_contacts, 0);
  }
}

TEST_CASE_TEMPLATE("a block on two feet is ambiguous if it slides and their frictions differ", T,
                   float, double) {
  using Block = Body<PointMass<T>>;
  using Foot = Contact<Coulomb<T>>;
  const Settings<T> settings{.step = T(0.01)};
  for (int seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const bool slides = seed % 2 == 0, differ = seed % 4 < 2;
    const Vector3d up = dice.direction(), velocity = (slides ? 3 : 0) * up.unitOrthogonal() - up;
    std::vector<Block> block{{PointMass<T>::of(T(dice(0.1, 10))), velocity.cast<T>()}};
    const double friction = dice(0.1, 0.5);
    Problem<Block, Foot, Exact> problem;
    for (const double own : {friction, differ ? friction + dice(0.05, 0.5) : friction})
      problem.add(Foot{.b = 0, .normal = up.cast<T>(), .cone = {T(own)}});
    REQUIRE(solve(problem, block, settings, sweeps).converged());
    Derivatives<decltype(problem)> d;
    REQUIRE(d.factorise(problem, block, settings));
    check_ambiguous(d, slides && differ ? 2 : 0);
    CHECK(test::allocations_in([&] { d.ambiguous(); }) == 0);
    CHECK(d.jacobian().status);
  }
}
