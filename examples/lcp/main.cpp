// Solves the linear complementarity problem in a text file by Lemke's algorithm.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>

#include "stiction/io/lcp_text.hpp"
#include "stiction/solvers/lemke.hpp"
#include "support/output.hpp"

namespace {

std::string joined(const auto& numbers) {
  std::string text;
  for (const double number : numbers)
    text += (text.empty() ? "" : " ") + example::to_text(number + 0.0);
  return text;
}

bool solve(const std::string& file, const stiction::LemkeSettings<>& settings) {
  const stiction::LcpData problem = stiction::read_lcp(file);
  if (settings.equations < 0 || settings.equations > problem.vector.size()) {
    throw std::runtime_error("--equations is not between 0 and the size of the problem");
  }
  stiction::Lemke lemke;
  const auto result = lemke.solve(problem.matrix, problem.vector, settings);
  if (result.status.refused()) throw std::runtime_error(result.status.message());
  example::print_figure("status", result.status.message());
  example::print_figure("pivots", result.pivots);
  if (!result) return false;
  example::print_figure("error", result.error);
  example::print_figure("w", joined(lemke.w()));
  example::print_figure("z", joined(lemke.z()));
  return true;
}

}  // namespace

int main(int argc, char** argv) try {
  std::string file;
  stiction::LemkeSettings settings;
  CLI::App app("Finds z >= 0 with w = F z + f >= 0 and z'w = 0.", "lcp");
  app.footer("Exits with 0 for a solution, 1 if none is found and 2 for bad input.");
  app.add_option("FILE", file, "The size n, the n rows of F, then f")->required();
  app.add_option("--equations", settings.equations, "The first rows that are w = 0, with z free");
  app.add_option("--pivot-limit", settings.pivot_limit, "When to give up")->capture_default_str();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) != 0) return 2;
    example::flush_output();  // The help.
    return 0;
  }
  return solve(file, settings) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "lcp: " << error.what() << '\n';
  return 2;
}
