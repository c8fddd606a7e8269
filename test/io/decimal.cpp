// Numbers in the two text formats, which must read alike in every locale and standard library.
#include <doctest/doctest.h>

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <locale>
#include <string>

#include "stiction/io/lcp_text.hpp"
#include "stiction/io/vtk.hpp"
#include "support/scratch_folder.hpp"

namespace {

double number(const std::string& word) { return stiction::parse_lcp("1\n1\n" + word).vector[0]; }

struct DecimalComma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

}  // namespace

TEST_CASE("a decimal is read to the last bit, over the whole range") {
  using Limits = std::numeric_limits<double>;
  for (const auto& [word, value] : {std::pair{"0.1", 0.1},
                                    {"+.5", 0.5},
                                    {"-5.", -5},
                                    {"1E+3", 1000},
                                    {"0e-999", 0},
                                    {"9007199254740993.0001", 9007199254740994.0},
                                    {"1.7976931348623157e308", Limits::max()},
                                    {"1e-310", 1e-310},
                                    {"5e-324", Limits::denorm_min()}}) {
    CHECK_MESSAGE(std::bit_cast<std::uint64_t>(number(word)) == std::bit_cast<std::uint64_t>(value),
                  std::string(word));
  }
}

TEST_CASE("a word that is no decimal, or is out of range, is named") {
  const auto complaint = [](const std::string& word) {
    return test::thrown_by([&] { number(word); });
  };
  for (const std::string word : {"nan", "inf", "-infinity", "0x10", "1e", "1e+", ".", "-", "+-1",
                                 "1.2.3", "1-2", "1f", "1d0", "e5", "1e999e"}) {
    CHECK(complaint(word) == "LCP: line 3: \"" + word + "\" is not a finite number");
  }
  for (const std::string word : {"1e999", "-1.8e308", "1e-999", "-1e-999"}) {
    CHECK(complaint(word) == "LCP: line 3: \"" + word + "\" is out of range");
  }
}

TEST_CASE("the program's locale does not change a number") {
  const test::ScratchFolder folder;
  const stiction::vtk::Points none(0, [](int) { return std::array{0.0, 0.0}; });
  const std::locale usual = std::locale::global({std::locale::classic(), new DecimalComma});
  CHECK(number("1.250") == 1.25);
  stiction::vtk::Series series(folder / "a.pvd");
  series.add(1.125, none);
  series.resume(2);
  series.add(2, none);
  std::locale::global(usual);
  CHECK(folder.read("a.pvd").find(R"("1.125" file="a/0.vtu")") != std::string::npos);
}
