// The Jacobian layouts of contacts.
#include <doctest/doctest.h>

#include "stiction/cones.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/constraints/framed_contact.hpp"
#include "support/random.hpp"

using namespace stiction;

namespace {

/// γ · J v = J'γ · v, whatever γ and v are.
template <class X>
void check_transpose(const X& contact, test::Dice& dice) {
  REQUIRE(contact.check() == Code::ok);
  Vec<double, 6> a{};
  Vec<double, 6> b{};
  auto impulse = contact.row_impulse();
  for (auto* v : {&a, &b}) {
    for (double& x : v->entries) x = dice();
  }
  for (double& x : impulse.entries) x = dice();
  const auto j = contact.jacobian();
  const double work = dot(j.template on_a<6>(impulse), a) + dot(j.template on_b<6>(impulse), b);
  CHECK(dot(impulse, j.velocity(a, b)) == doctest::Approx(work).epsilon(1e-13));
  CHECK(j.velocity(a, b)[0] != 0);
}

}  // namespace

TEST_CASE("each contact applies the transpose of the rows that it measures with") {
  for (std::uint32_t seed = 1; seed <= 20; ++seed) {
    test::Dice dice(seed);
    const Eigen::Vector3d n = dice.direction();
    const Eigen::Vector3d t = n.unitOrthogonal();
    check_transpose(Contact<Coulomb<>>{0, 1, n, dice.vector(), dice.vector()}, dice);
    check_transpose(SphereContact<Coulomb<>>{0, 1, n, dice(0.1, 1), dice(0.1, 1)}, dice);
    check_transpose(FramedContact<Rolling<>>{0, 1, n, t, dice.vector(), dice.vector()}, dice);
    check_transpose(FramedContact<Elliptic<double, 4>>{0, 1, n, t, dice.vector(), dice.vector()},
                    dice);
  }
}

TEST_CASE("a framed contact's tangent must cross its normal") {
  FramedContact<Elliptic<double, 4>> contact{.b = 0, .normal = {0, 0, 1}, .tangent = {0, 0.6, 0.8}};
  CHECK(contact.check() == Code::bad_tangent);
  contact.tangent = {0, 1, 0};
  CHECK(contact.check() == Code::ok);
  // With four rows the last is the spin about the normal.
  CHECK(contact.jacobian().velocity(Vec<double, 6>{}, Vec<double, 6>{0, 0, 0, 1, 2, 3})[3] == 3);
}
