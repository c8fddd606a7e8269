// FCLIB files: reading, writing, judging a solution, and the way to and from the library's
// problems. Link with stiction::io.
#pragma once

#include "stiction/io/fclib_capture.hpp"
#include "stiction/io/fclib_equations.hpp"
#include "stiction/io/fclib_problem.hpp"
#include "stiction/io/fclib_read.hpp"
#include "stiction/io/fclib_write.hpp"
