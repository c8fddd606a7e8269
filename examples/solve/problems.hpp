// The problem types that a file can become, under the law L.
#pragma once

#include <memory>

#include "stiction/io/fclib_problem.hpp"

namespace example {

using stiction::fclib::File;

namespace types {
using namespace stiction;

template <class L>
using Planar = fclib::BodyProblem<3, Coulomb<double, 2>, Free<>, L>;
template <class L>
using Spatial = fclib::BodyProblem<6, Coulomb<>, Rolling<double, 5>, Free<>, L>;
template <class L>
using Assembled = AssembledProblem<Coulomb<>, Coulomb<double, 2>, Rolling<double, 5>, Free<>, L>;
/// For saved problems, whose cones may go beyond the standard's.
template <class L>
using EveryCone = AssembledProblem<Coulomb<>, Coulomb<double, 2>, Rolling<double, 5>, Rolling<>,
                                   Elliptic<>, Elliptic<double, 4>, Polygon<double, 4>,
                                   Polygon<double, 8>, NonNegative<>, Interval<>, Free<>, L>;

}  // namespace types

/// Null if the file does not fit. Compiled once for each type, in problems.cpp.
template <class Problem>
std::shared_ptr<Problem> load(const File& file);

}  // namespace example
