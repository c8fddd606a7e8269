// Each case that CTest sees starts this program on some ranks, to run one of the suites below.
#include "stiction/mpi/solve.hpp"

#include <doctest/doctest.h>

#include <filesystem>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include "stiction/cones/non_negative.hpp"
#include "stiction/constraints/dense_rows.hpp"
#include "stiction/dynamics/stepper.hpp"
#include "support/example_run.hpp"
#include "support/rigid_scene.hpp"

// Open MPI keeps memory until the end, in modules that it has unloaded by then. What its start and
// end allocate is left out, and what its own threads do; a leak in a solve still shows.
extern "C" {
[[gnu::weak]] void __lsan_disable();
[[gnu::weak]] void __lsan_enable();
const char* __asan_default_options() { return "fast_unwind_on_malloc=0"; }
const char* __lsan_default_suppressions() { return "leak:libpmix\nleak:libevent\n"; }
}

namespace {

using namespace stiction;
using test::Rigid;
using test::RigidScene;
using test::Touch;
using Spring = Compliant<BodyRows<NonNegative<>, 6>>;
using Convex = Problem<Rigid, Touch, Spring, Relaxed>;
using NotConvex = Problem<Rigid, Touch, Exact>;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr Settings<> tight{.step = RigidScene::step, .tolerance = 1e-9, .max_sweeps = 50'000};
constexpr FixedPoint over_relaxed{omega<1.2>, lambda<0.9>};

void without_leak_check(const auto& call) {
  if (__lsan_disable != nullptr) __lsan_disable();
  call();
  if (__lsan_enable != nullptr) __lsan_enable();
}

struct World {
  int rank = 0, size = 0;

  explicit World(int level) {
    int threads = 0;
    without_leak_check([&] { MPI_Init_thread(nullptr, nullptr, level, &threads); });
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }
  ~World() { without_leak_check(MPI_Finalize); }
  int last() const { return size - 1; }
};

/// The first call starts MPI, at that thread level.
const World& all(int level = MPI_THREAD_FUNNELED) {
  static const World instance(level);
  return instance;
}

bool same_everywhere(double value) {
  double first = value;
  MPI_Bcast(&first, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return first == value;
}

/// Bodies and contacts are dealt out like cards to the first `players` ranks, which is the worst of
/// cuts: nearly every body is shared, and some are owned where nothing touches them. Each player
/// also holds body 0, needed or not. Ghosts start with numbers that must not be read.
template <class P>
struct Share {
  P problem;
  std::vector<Rigid> bodies;
  std::vector<mpi::BodyId> ids;
  std::vector<int> body_names, contact_names;

  explicit Share(const RigidScene& scene, int players = all().size) {
    const int rank = all().rank;
    const auto hold = [&](int name) {
      if (name == world) return world;
      const auto place = std::ranges::find(body_names, name) - body_names.begin();
      if (place == std::ssize(body_names)) {
        const bool ghost = name % players != rank;
        body_names.push_back(name);
        ids.push_back({(std::uint64_t{1} << 60U) * (name % 16) + name / 16, ghost});
        bodies.push_back(ghost ? Rigid{{-1}, {.linear = {not_a_number, 0, 0}}}
                               : scene.bodies[name]);
      }
      return static_cast<int>(place);
    };
    if (rank >= players) return;
    for (int i = rank; i < std::ssize(scene.contacts); i += players) {
      Touch contact = scene.contacts[i];
      contact.a = hold(contact.a);
      contact.b = hold(contact.b);
      problem.add(contact);
      contact_names.push_back(i);
    }
    for (int name = rank; name < std::ssize(scene.bodies); name += players) hold(name);
    hold(0);
  }

  template <class... More>
  mpi::Result<> solve(const Settings<>& settings = tight, const More&... more) {
    const auto result = mpi::solve(MPI_COMM_WORLD, problem, bodies, ids, settings, more...);
    CHECK(same_everywhere(static_cast<int>(result.status.code)));
    CHECK(same_everywhere(result.sweeps));
    CHECK(same_everywhere(result.residual));
    CHECK(same_everywhere(result.velocity_error));
    return result;
  }

  /// The largest error in a velocity, ghosts' included.
  double error_from(const std::vector<Rigid>& expected) const {
    std::vector<Rigid> own;
    for (const int name : body_names) own.push_back(expected[name]);
    const Eigen::VectorXd error = test::velocities_of(bodies) - test::velocities_of(own);
    return error.size() == 0 ? 0 : error.cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  }

  /// The scene with the impulses of all ranks.
  RigidScene gathered(RigidScene scene) const {
    Eigen::Matrix3Xd impulses = Eigen::Matrix3Xd::Zero(3, std::ssize(scene.contacts));
    for (std::size_t i = 0; i < contact_names.size(); ++i) {
      impulses.col(contact_names[i]) = problem.constraints()[i].impulse;
    }
    MPI_Allreduce(MPI_IN_PLACE, impulses.data(), static_cast<int>(impulses.size()), MPI_DOUBLE,
                  MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < impulses.cols(); ++i) scene.contacts[i].impulse = impulses.col(i);
    return scene;
  }
};

template <class P>
P whole(const RigidScene& scene) {
  P problem;
  for (const Touch& contact : scene.contacts) problem.add(contact);
  return problem;
}

std::vector<Rigid> solved_alone(RigidScene scene, Convex problem) {
  CHECK(solve(problem, scene.bodies, tight, FixedPoint{momentum}).converged());
  return scene.bodies;
}

struct Idle {
  void iterate(auto& /*run*/) const {}
};

/// The residual of the scene's impulses in a single process, which also gives them to its bodies.
template <class P>
double residual_alone(RigidScene& scene, P problem) {
  return solve(problem, scene.bodies, {RigidScene::step, 0, 0}, Idle{}).residual;
}

/// Light boxes on a tray that is as light, and that rests on the ground.
RigidScene tray() {
  RigidScene scene = test::box_stack({1}, 3);
  test::Dice dice(7);
  for (int box = 1; box <= 5; ++box) {
    scene.add_body(1, {0.1, 0.1, 0.1}, {0.1 * dice.vector() - Eigen::Vector3d::UnitZ()});
    scene.contacts.push_back(
        {0, box, {0, 0, 1}, {dice(-0.4, 0.4), dice(-0.4, 0.4), 0.5}, {0, 0, -0.1}, 0, {0.4}});
  }
  return scene;
}

struct TwoThreads {
  static inline int runs = 0;

  void run(int count, const auto& task) const {
    ++runs;
    const auto every_other = [&](int first) {
      for (int i = first; i < count; i += 2) task(i);
    };
    const std::jthread other(every_other, 1);
    every_other(0);
  }
};

std::vector<float> stack_velocities(const auto& scheme, Code threads = Code::ok) {
  using Ball = Body<PointMass<float>>;
  // Two-high stacks, whose lower balls belong to the next rank and are pushed by it too.
  constexpr int stacks = detail::least_tiled;  // Enough to be laid out in tiles.
  Problem<Ball, Contact<NonNegative<float>>> problem;
  std::vector<Ball> balls(3 * stacks, {PointMass<float>::of(1), {0, 0, -1}});
  std::vector<mpi::BodyId> ids;
  for (int i = 0; i < stacks; ++i) {
    const auto id = [&](int rank) { return std::uint64_t{2} * (rank % all().size * stacks + i); };
    const bool alone = all().size == 1;
    ids.insert(ids.end(), {{id(all().rank)},
                           {id(all().rank) + 1},
                           {alone ? id(0) + 2 * stacks : id(all().rank + 1), !alone}});
    problem.add(Contact<NonNegative<float>>{world, 3 * i, {0, 0, 1}});
    problem.add(Contact<NonNegative<float>>{alone ? 3 * i : 3 * i + 2, 3 * i + 1, {0, 0, 1}});
  }
  const auto solved = mpi::solve(MPI_COMM_WORLD, problem, balls, ids, {0.01F, 1e-4F}, scheme);
  CHECK(solved.converged());
  CHECK(solved.threads.code == threads);
  CHECK(std::abs(balls[1].velocity.z()) < 1e-3F);
  std::vector<float> result;
  for (const Ball& ball : balls) result.push_back(ball.velocity.z());
  return result;
}

void run_on(int ranks, const std::string& suite = "together") {
  test::ExampleRun job;
  const int status =
      job.run("env", "MPIEXEC_TIMEOUT=300 '" STICTION_ON_RANKS "' " + std::to_string(ranks) + " '" +
                         std::filesystem::read_symlink("/proc/self/exe").string() +
                         "' --test-suite=" + suite + " --no-skip --no-intro --no-colors");
  INFO(job.output);
  CHECK(status == 0);
  CHECK(job.output.find("SUCCESS") != std::string::npos);
  CHECK(job.output.find(" 0 passed") == std::string::npos);
}

}  // namespace

TEST_CASE("on 1 rank") { run_on(1); }
TEST_CASE("on 2 ranks") { run_on(2); }
TEST_CASE("on 3 ranks") { run_on(3); }
TEST_CASE("on 4 ranks") { run_on(4); }
TEST_CASE("on 2 ranks that MPI allows no threads") { run_on(2, "single"); }

TEST_SUITE("single" * doctest::skip()) {
  TEST_CASE("an executor is left unused, the answer is the same, and every rank is told") {
    const bool last = all(MPI_THREAD_SINGLE).rank == all().last();
    const FixedPoint threaded{executor<TwoThreads>};
    const auto expected = stack_velocities(FixedPoint{});
    CHECK(stack_velocities(threaded, Code::no_threads) == expected);
    CHECK((last ? stack_velocities(threaded, Code::no_threads)
                : stack_velocities(FixedPoint{}, Code::no_threads)) == expected);

    // The stepper takes its executor from the plan.
    int tasks = 0;
    detail::executor_of(mpi::Distributed{MPI_COMM_WORLD, {}, threaded}).run(1, [&](int) {
      ++tasks;
    });
    CHECK(tasks == 1);
    CHECK(TwoThreads::runs == 0);
  }
}

// A REQUIRE that failed on one rank would leave the others waiting, so there is none.
TEST_SUITE("together" * doctest::skip()) {
  TEST_CASE("the largest error and its constraint are those that one process finds") {
    for (std::uint32_t seed = 1; seed <= 4; ++seed) {
      const RigidScene scene = test::random_scene(seed, 20, 16);
      Share<Convex> share(scene);
      const auto result = share.solve({.step = RigidScene::step, .max_sweeps = 1});
      RigidScene same = share.gathered(scene);
      auto problem = whole<Convex>(same);
      const Result alone = solve(problem, same.bodies, {RigidScene::step, 0, 0}, Idle{});
      CHECK(result.velocity_error == doctest::Approx(alone.velocity_error));
      if (all().rank == result.worst_rank) {
        CHECK(share.contact_names[result.worst.index] == alone.worst.index);
      }
    }
  }

  TEST_CASE("the relaxed velocities are those of a single process") {
    for (std::uint32_t seed = 1; seed <= 2; ++seed) {
      CAPTURE(seed);
      RigidScene scene = test::random_scene(seed, 20, 30);
      scene.bodies[1].mass = {};  // Kinematic.
      for (Touch& contact : scene.contacts)
        contact.gap += contact.a == 1 || contact.b == 1 ? 0.01 : 0;
      const auto expected = solved_alone(scene, whole<Convex>(scene));

      Share<Convex> accelerated(scene);
      Share<Convex> plain(scene);
      CHECK(accelerated.solve().converged());
      CHECK(plain.solve(tight, over_relaxed).converged());
      CHECK(accelerated.error_from(expected) < 1e-6);
      CHECK(plain.error_from(expected) < 1e-6);
    }
  }

  TEST_CASE("momentum saves most of the sweeps on a tall stack") {
    const RigidScene scene = test::box_stack(std::vector(12, 1.0), 1);
    const auto quick = Share<Convex>(scene).solve({RigidScene::step, 1e-4});
    CHECK(quick.converged());
    CHECK(!Share<Convex>(scene)
               .solve({RigidScene::step, 1e-4, 2 * quick.sweeps}, over_relaxed)
               .converged());
  }

  TEST_CASE("a body that every rank pushes on has one velocity, that of a single process") {
    const RigidScene scene = tray();
    Share<Convex> share(scene);
    const auto result = share.solve();
    CHECK(result.converged());
    CHECK(share.error_from(solved_alone(scene, whole<Convex>(scene))) < 1e-6);
    for (int k = 0; k < 6; ++k) CHECK(same_everywhere(share.bodies[0].velocity[k]));
    // The boxes have one contact each, so only the tray's six velocities travel.
    CHECK(result.messages_per_sweep == all().size - 1);
    CHECK(result.bytes_per_sweep == 48 * (all().size - 1));
  }

  TEST_CASE("the residual is that of a single process, and the velocities follow the impulses") {
    const RigidScene scene = tray();
    Share<Convex> share(scene);
    Spring spring{{.block = {0.2, 0, 1, 0.1, 0, 0}, .bias = Vector<double, 1>(-0.1)}};
    spring.body = 0;  // The tray, on every rank.
    spring.compliance[0] = 3;
    if (all().rank == all().last()) share.problem.add(spring);
    const auto result = share.solve({RigidScene::step, 0, 5});
    CHECK(result.status.code == Code::sweep_limit);
    CHECK(result.sweeps == 5);

    if (all().rank == all().last()) spring.impulse = share.problem.constraints<Spring>()[0].impulse;
    MPI_Bcast(spring.impulse.data(), 1, MPI_DOUBLE, all().last(), MPI_COMM_WORLD);
    CHECK(spring.impulse[0] > 0);
    RigidScene together = share.gathered(scene);
    auto problem = whole<Convex>(together);
    problem.add(spring);
    CHECK(residual_alone(together, problem) == doctest::Approx(result.residual).epsilon(1e-10));
    CHECK(share.error_from(together.bodies) < 1e-12);
  }

  TEST_CASE("the exact law meets its residual") {
    for (const RigidScene& scene :
         {tray(), test::box_stack({1, 2, 1}, 4, 0.1), test::random_scene(4, 20, 30)}) {
      Share<NotConvex> share(scene);
      CHECK(share.solve({RigidScene::step, 1e-6, 50'000}).converged());
      RigidScene together = share.gathered(scene);
      CHECK(residual_alone(together, whole<NotConvex>(together)) <= 1e-6);
      CHECK(share.error_from(together.bodies) < 1e-12);
    }
  }

  TEST_CASE("ranks may have nothing, and a solved problem needs no sweep") {
    const RigidScene scene = test::random_scene(3, 10, 10);
    Share<Convex> share(scene, (all().size + 1) / 2);
    const auto free = share.bodies;
    CHECK(share.solve().converged());
    CHECK(share.error_from(solved_alone(scene, whole<Convex>(scene))) < 1e-6);
    share.bodies = free;
    const auto again = share.solve({RigidScene::step, 1e-8});
    CHECK(again.converged());
    CHECK(again.sweeps == 0);
    CHECK(Share<Convex>(scene, 0).solve().converged());
  }

  TEST_CASE("one rank's observer or time limit stops them all") {
    const bool last = all().rank == all().last();
    Share<Convex> share(tray());
    const auto stop = [](const Progress<>& progress) { return progress.sweeps < 3; };
    const auto stopped = last ? share.solve(tight, FixedPoint{momentum}, stop) : share.solve();
    CHECK(stopped.status.code == Code::stopped);
    CHECK(stopped.sweeps == 3);

    for (const double limit : {0.0, 6.5}) {
      Settings<> settings = tight;
      if (last) settings.time_limit = limit;
      settings.clock = [] {  // A second passes at each look.
        static std::uint64_t now = 0;
        return now += 1'000'000'000;
      };
      const auto late = Share<Convex>(tray()).solve(settings);
      CHECK(late.status.code == Code::time_limit);
      CHECK(late.sweeps == (limit == 0 ? 0 : 6));
    }
  }

  TEST_CASE("bad input on one rank is refused on all, and changes nothing") {
    const int last = all().last();
    const auto refused = [&](Code code, int rank, const auto& spoil) {
      Share<Convex> share(tray());
      Settings<> settings = tight;
      int index = all().rank == last ? spoil(share, settings) : 0;
      MPI_Bcast(&index, 1, MPI_INT, last, MPI_COMM_WORLD);
      const Share<Convex> before = share;
      const auto result = share.solve(settings);
      CHECK(std::string(result.status.message()) == Status{code}.message());
      CHECK(result.status.index == index);
      CHECK(result.rank == rank);
      const auto now = test::velocities_of(share.bodies).array().eval();
      CHECK((now == test::velocities_of(before.bodies).array() || now.isNaN()).all());
      for (std::size_t i = 0; i < share.contact_names.size(); ++i) {
        CHECK(share.problem.constraints()[i].b == before.problem.constraints()[i].b);
        CHECK(share.problem.constraints()[i].impulse.isZero(0));
      }
    };
    const auto hold = [](auto& share, mpi::BodyId id, const Rigid& body = {{1}}) {
      share.ids.push_back(id);
      share.bodies.push_back(body);
      return static_cast<int>(share.ids.size()) - 1;
    };
    const auto add = [](auto& share, const Touch& contact) {
      const auto index = static_cast<int>(share.problem.constraints().size());
      share.problem.add(contact);
      return index;
    };
    refused(Code::no_owner, last, [&](auto& s, auto&) { return hold(s, {99, true}); });
    refused(Code::same_id, last, [&](auto& s, auto&) { return hold(s, {0, true}); });
    refused(Code::bad_mass, last, [&](auto& s, auto&) { return hold(s, {99}, {{-1}}); });
    refused(Code::bad_velocity, last, [&](auto& s, auto&) {
      return hold(s, {99}, {{1}, {.angular = {0, not_a_number, 0}}});
    });
    refused(Code::bad_index, last, [&](auto& s, auto&) { return add(s, {0, 99, {0, 0, 1}}); });
    refused(Code::bad_normal, last, [&](auto& s, auto&) { return add(s, {world, 0}); });
    refused(Code::out_of_range, last, [&](auto& s, auto&) {
      add(s, {.b = 0, .normal = {0, 0, 1}, .gap = -1e300});
      return -1;
    });
    refused(Code::bad_size, last, [](auto& s, auto&) { return s.ids.pop_back(), -1; });
    refused(Code::bad_step, last, [](auto&, auto& settings) { return settings.step = 0, -1; });
    if (last == 0) return;
    refused(Code::same_id, last, [](auto& s, auto&) {
      s.ids[0].ghost = false;
      s.bodies[0] = {{1}};
      return 0;
    });
    refused(Code::ranks_differ, -1,
            [](auto&, auto& settings) { return ++settings.max_sweeps, -1; });
    const auto mixed =
        all().rank == last ? Share<NotConvex>(tray()).solve() : Share<Convex>(tray()).solve();
    CHECK(mixed.status.code == Code::ranks_differ);
  }

  TEST_CASE("the communicator stays the caller's") {
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, all().rank < 2 ? 0 : MPI_UNDEFINED, 0, &half);
    Share<Convex> share(test::random_scene(3, 10, 10), std::min(all().size, 2));
    if (half == MPI_COMM_NULL) {
      CHECK(mpi::solve(half, share.problem, share.bodies, share.ids, tight).status.refused());
      return;
    }
    int received = 0;
    MPI_Request pending = MPI_REQUEST_NULL;
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &pending);
    CHECK(mpi::solve(half, share.problem, share.bodies, share.ids, tight).converged());
    const int sent = 42;
    MPI_Send(&sent, 1, MPI_INT, all().rank, 0, half);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    CHECK(received == sent);
    MPI_Comm_free(&half);
  }

  TEST_CASE("threads within a rank change no bit") {
    CHECK(stack_velocities(FixedPoint{executor<TwoThreads>}) == stack_velocities(FixedPoint{}));
    CHECK(TwoThreads::runs > 0);
  }

  TEST_CASE("steppers swing a chain together as one does alone, and refuse a step together") {
    constexpr int links = 5;
    std::vector<RigidBody<>> alone;
    std::vector<BallJoint<>> joints;
    std::vector<mpi::BodyId> ids;
    for (int i = 0; i < links; ++i) {
      alone.push_back(RigidBody<>::sphere(1, 0.2, {i + 0.5, 0, 0}));
      joints.push_back({attach(alone, i - 1, i, {1.0 * i, 0, 0})});
      ids.push_back({static_cast<std::uint64_t>(i), i % all().size != all().rank});
    }
    auto together = alone;
    const StepSettings<> settings{.step = 0.01, .solver = tight, .split_impulse = false};
    Stepper<RigidBody<>, BallJoint<>> one(settings);
    Stepper<RigidBody<>, BallJoint<>> each(settings);
    const mpi::Distributed scheme{MPI_COMM_WORLD, ids};
    const auto add = [&](int first, int stride) {
      return [&joints, first, stride](auto& step) {
        for (int i = first; i < links; i += stride) step.add(i, joints[i]);
      };
    };
    const auto own = add(all().rank, all().size);
    for (int k = 0; k < 5; ++k) {
      // With N formed, it takes whole steps too.
      CHECK(one.step(alone, add(0, 1), FixedPoint{momentum, dense_delassus}).converged());
      CHECK(each.step(together, own, scheme).converged());
    }

    // These are found before the solve, and after it.
    for (const Code code : {Code::bad_index, Code::same_key}) {
      BallJoint<> extra = joints[0];
      if (code == Code::bad_index) extra.at.b = 99;
      const auto spoilt = [&](auto& step) {
        own(step);
        if (all().rank == 0) step.add(0, extra);
      };
      const auto result = each.step(together, spoilt, scheme);
      CHECK(result.status.code == code);
      CHECK(!result.advanced);
      CHECK(result.culprit.has_value() == (all().rank == 0));
    }
    CHECK(each.time == one.time);
    CHECK(alone.back().pose.position.z() < -0.01);
    for (int i = 0; i < links; ++i) {
      CHECK((together[i].pose.position - alone[i].pose.position).norm() < 1e-8);
    }

    // A new stepper that is told the joints' states goes on as the old one does.
    Stepper<RigidBody<>, BallJoint<>> next(settings);
    CHECK(next.remember(each.joints().entries()));
    auto copies = together;
    CHECK(next.step(copies, own, scheme).residual == each.step(together, own, scheme).residual);
  }
}
