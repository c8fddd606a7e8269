// The whole library, but for files (stiction/io).
#pragma once

#include "stiction/bodies/dense.hpp"
#include "stiction/bodies/planar.hpp"
#include "stiction/bodies/point.hpp"
#include "stiction/bodies/rigid.hpp"
#include "stiction/bodies/sparse.hpp"
#include "stiction/bodies/sphere.hpp"
#include "stiction/cones.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/constraints/dense_rows.hpp"
#include "stiction/constraints/framed_contact.hpp"
#include "stiction/constraints/sparse_rows.hpp"
#include "stiction/dynamics/stepper.hpp"
#include "stiction/dynamics/theta.hpp"
#include "stiction/problem/assembled.hpp"
#include "stiction/problem/problem.hpp"
#include "stiction/solvers/solve.hpp"
