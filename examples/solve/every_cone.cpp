// For rolling contacts, and for saved problems whose cones go beyond the standard's.
#include "solve/make_solver.hpp"

namespace example {

using namespace stiction;

namespace {

template <class... Cones>
struct With {
  static Solver solver(const File& file, Law law, Method method) {
    return assembled<Cones...>(file, law, method);
  }
  static double standard_error(const fclib::Equations& equations, Law law,
                               const Eigen::VectorXd& impulses) {
    return under(
        law, [&]<class L>(L /*law*/) { return equations.standard_error<L, Cones...>(impulses); });
  }
};

using EveryCone = With<Coulomb<>, Coulomb<double, 2>, Rolling<double, 3>, Rolling<double, 5>,
                       Rolling<>, Elliptic<>, Elliptic<double, 4>, Polygon<double, 4>,
                       Polygon<double, 8>, NonNegative<>, Interval<>, Free<>>;

}  // namespace

Solver any_matrices(const File& file, Law law, Method method) {
  return EveryCone::solver(file, law, method);
}

Judge judge_of(const File& file, Law law) {
  const auto equations = std::make_shared<const fclib::Equations>(file);
  return {[=](const Eigen::VectorXd& x) { return EveryCone::standard_error(*equations, law, x); },
          [=](const Eigen::VectorXd& x) { return equations->solution(x); }};
}

}  // namespace example
