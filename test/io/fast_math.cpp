// Built with -ffast-math, under which a compiler drops std::isfinite and std::isnan.
#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string>

#include "io/fclib_samples.hpp"
#include "stiction/io/fclib_file.hpp"
#include "stiction/io/vtk.hpp"

namespace {

namespace fclib = stiction::fclib;
using test::check_refused;

/// Bits that the compiler cannot see, as if they came from a file.
void spoil(double& x, bool not_a_number) {
  const volatile std::uint64_t hidden = not_a_number ? 0x7FF8ULL << 48U : 0x7FF0ULL << 48U;
  const std::uint64_t bits = hidden;
  std::memcpy(&x, &bits, sizeof x);
}

}  // namespace

TEST_CASE("under -ffast-math a problem's NaN and infinities are still refused") {
  for (const bool not_a_number : {false, true}) {
    const std::string cause = not_a_number ? " is NaN" : " is infinite";
    fclib::File file = test::random_file(fclib::Form::local, 3, 1, 0);
    const auto check = [&] { fclib::check(file); };
    spoil(file.W.coeffRef(1, 2), not_a_number);
    check_refused(check, "W[1, 2]" + cause);
    spoil(file.q[1], not_a_number);
    check_refused(check, "q[1]" + cause);
    spoil(file.mu[0], not_a_number);
    check_refused(check, "mu[0]" + cause);
  }
  fclib::File file{.dimension = 0, .blocks = {{"interval", 1, {0, 1}}}};
  spoil(file.blocks[0].parameters[1], true);
  check_refused([&] { fclib::check(file); }, "block 0 has a parameter that is NaN");
}

TEST_CASE("under -ffast-math VTK still refuses what is not finite") {
  const test::ScratchFolder folder;
  std::array<double, 2> position{};
  const auto point = [&] { return stiction::vtk::Points(1, [&](int) { return position; }); };
  const stiction::vtk::Points good = point();
  stiction::vtk::Series series(folder / "a.pvd");
  for (const bool not_a_number : {false, true}) {
    spoil(position[1], not_a_number);
    check_refused(point, "the position of point 0 is not finite");
    check_refused([&] { series.add(position[1], good); }, "is not finite");
  }
  check_refused([&] { series.resume(position[1]); }, "is NaN");
}
