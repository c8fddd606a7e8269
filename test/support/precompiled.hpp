// What nearly every test parses.
#pragma once

#include <doctest/doctest.h>

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <Eigen/Geometry>
#include <Eigen/SparseCore>
#include <algorithm>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "stiction/stiction.hpp"
