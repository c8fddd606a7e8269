#include <doctest/doctest.h>

#include "pour/pile.hpp"
#include "support/problems.hpp"

TEST_CASE("momentum settles a poured pile in a fraction of the paper's sweeps") {
#ifndef __OPTIMIZE__
  test::skip("pouring 1,000 spheres takes minutes without optimisation");
#else
  using namespace stiction;
  const pour::Snapshot pile = pour::settled_pile(1000);
  const auto check = [&]<class TheLaw>(TheLaw /*law*/, int factor) {
    const auto run = [&](int most, const auto& scheme) {
      Problem<pour::Marble, pour::Contact, TheLaw> problem;
      for (const auto& contact : pile.contacts) problem.add(contact);
      auto marbles = pile.marbles;
      return solve(problem, marbles,
                   {.step = pour::Pile::step, .tolerance = 1e-3, .max_sweeps = most}, scheme);
    };
    const Result fast = run(10'000, FixedPoint{momentum});
    REQUIRE(fast.converged());
    CHECK_FALSE(run(factor * fast.sweeps, FixedPoint{omega<1.0>, B<Trace>, K<Lower>}).converged());
  };
  check(Relaxed{}, 5);
  check(Exact{}, 3);
#endif
}
