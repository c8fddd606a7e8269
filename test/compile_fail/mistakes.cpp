// One mistake for each test. CMake defines the macro on its `#ifdef`, and the compiler must answer
// with a single error that matches the line below it.
#include <vector>

#include "stiction/stiction.hpp"

using namespace stiction;

using Touch = Contact<Coulomb<>>;
using Ball = Body<SphereMass<>>;
struct Mine {};

template <class MyBody, class X, class Scheme = FixedPoint<>>
bool use(const Scheme& scheme = Scheme()) {
  std::vector<MyBody> bodies(1);
  Problem<MyBody, X> problem;
  problem.add(X{});
  return solve(problem, bodies, {.step = 1}, scheme).converged();
}

#ifdef a_body_without_traits
// expect: specialise BodyTraits
bool done = use<Mine, Touch>();
#endif

#ifdef traits_without_set_velocity
// expect: BodyTraits lacks a static set_velocity
template <>
struct stiction::BodyTraits<Mine> {
  static SphereMass<> mass(const Mine&);
  static Twist<> velocity(const Mine&);
};
bool done = use<Mine, Touch>();
#endif

#ifdef a_mass_that_is_no_layout
// expect: mass must return a mass layout
template <>
struct stiction::BodyTraits<Mine> {
  static int size(const Mine&);
  static double mass(const Mine&, int);
};
bool done = use<Mine, Touch>();
#endif

#ifdef a_stepped_body_without_a_pose
// expect: also needs pose and set_pose
void run(std::vector<Ball>& balls) {
  Stepper<Ball, Touch> stepper({.step = 1});
  (void)stepper.step(balls, [](auto& /*step*/) {}, FixedPoint{});
}
#endif

#ifdef a_cone_without_contains
// expect: cone.contains
struct Floor {
  using Number = double;
  template <class>
  using With = Floor;
  static constexpr int dimension = 1;
  Vec<double, 1> project(const Vec<double, 1>&) const;
  bool valid() const;
};
Contact<Floor> touch;
#endif

#ifdef a_constraint_without_check
// expect: a constraint needs Code check
struct Unchecked : Touch {
  Code check() const = delete;
};
bool done = use<Ball, Unchecked>();
#endif

#ifdef a_constraint_that_is_not_listed
// expect: does not list this constraint type
Status status = Problem<Ball, Touch>().add(SphereContact<Coulomb<>>{});
#endif

#ifdef float_cones_on_double_bodies
// expect: must share one number type
bool done = use<Ball, Contact<Coulomb<float>>>();
#endif

#ifdef a_planar_contact_on_a_body_in_space
// expect: does not fit the mass layouts
bool done = use<Ball, Contact<Coulomb<double, 2>>>();
#endif

#ifdef a_rolling_cone_on_a_contact_without_tangents
// expect: use FramedContact
bool done = use<Ball, Contact<Rolling<>>>();
#endif

#ifdef a_cone_with_more_rows_than_its_jacobian
// expect: cone does not fit its Jacobian layout
struct Mismatched : Touch {
  auto jacobian() const { return Contact<NonNegative<>>().jacobian(); }
};
bool done = use<Ball, Mismatched>();
#endif

#ifdef split_steps_with_a_euclidean_projection
// expect: use projection<Metric>
bool done = use<Ball, Touch>(FixedPoint{B<Split>, projection<Euclidean>});
#endif

#ifdef substeps_in_a_plain_solve
// expect: or for solve_substeps
bool done = use<Ball, Touch, Substeps>();
#endif

#ifdef a_scheme_without_iterate
// expect: a scheme needs iterate
bool done = use<Ball, Touch, Mine>();
#endif

#ifdef a_cone_with_a_member_of_another_type
// expect: every member of a cone, mass layout or Jacobian layout
template <class S>
struct Padded : Interval<S> {
  template <class U>
  using With = Padded<U>;
  float extra = 0;
};
bool done = use<Ball, Contact<Padded<double>>>();
#endif

#ifdef mechanisms_with_a_dense_delassus
// expect: dense_delassus sweeps single blocks in list order
bool done = use<Ball, Touch>(FixedPoint{B<Mechanisms>, dense_delassus});
#endif

#ifdef colours_with_a_dense_delassus
// expect: dense_delassus sweeps single blocks in list order
bool done = use<Ball, Touch>(FixedPoint{K<Coloured>, dense_delassus});
#endif

#ifdef mechanisms_on_sparse_rows
// expect: takes free DenseRows
bool done = use<Ball, SparseRows<Free<>>>(FixedPoint{B<Mechanisms>, never_dense});
#endif

#ifdef lanes_in_list_order
// expect: has a width
bool done = use<Ball, Touch>(FixedPoint{K<Lower>, width<2>});
#endif

#ifdef a_scheme_that_fixed_storage_did_not_name
// expect: name it among the schemes of Fixed
Problem<Ball, Touch, Fixed<Capacity{.bodies = 1, .contacts = 4}, FixedPoint<>>> problem;
bool done = solve(problem, std::vector<Ball>(1), {.step = 1}, FixedPoint{momentum}).converged();
#endif

#ifdef a_bare_solve_with_momentum
// expect: bare takes ω, λ, a projection
bool done = use<Ball, Touch>(FixedPoint{bare, momentum});
#endif
