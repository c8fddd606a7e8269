#include <doctest/doctest.h>

#include "pour/pile.hpp"

using namespace stiction;

TEST_CASE("momentum settles a poured pile in a fraction of the paper's sweeps") {
  // Large enough to be slow. Sanitizers would take minutes over it.
#ifdef STICTION_NO_FORCED_INLINING
  constexpr int spheres = 40;
  constexpr double tolerance = 1e-4;
#else
  constexpr int spheres = 1000;
  constexpr double tolerance = 1e-3;
#endif
  const pour::Snapshot pile = pour::settled_pile(spheres);
  const auto check = [&]<class TheLaw>(TheLaw /*law*/, int factor) {
    const auto run = [&](int most, const auto& scheme) {
      Problem<pour::Marble, pour::Contact, TheLaw> problem;
      for (const auto& contact : pile.contacts) problem.add(contact);
      auto marbles = pile.marbles;
      return solve(problem, marbles,
                   {.step = pour::Pile::step, .tolerance = tolerance, .max_sweeps = most}, scheme);
    };
    const Result fast = run(10'000, FixedPoint{momentum});
    REQUIRE(fast.converged());
    CHECK_FALSE(run(factor * fast.sweeps, FixedPoint{omega<1.0>, B<Trace>, K<Lower>}).converged());
  };
  check(Relaxed{}, 5);
  check(Exact{}, 3);
}
