// Solves an FCLIB file.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cmath>
#include <exception>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "solve/to_tolerance.hpp"
#include "stiction/io/fclib_read.hpp"
#include "stiction/io/fclib_write.hpp"
#include "support/output.hpp"

namespace {

namespace fclib = stiction::fclib;
using example::print_figure;

struct Options {
  std::string file;
  std::string law = "exact";
  std::string scheme;
  double tolerance = 1e-8;
  double time_limit = 60;
  std::string out;
};

void add_options(CLI::App& app, Options& options) {
  std::vector<std::string> names;
  std::string footer = "Schemes, the default first:\n";
  for (const example::Scheme& scheme : example::schemes()) {
    names.push_back(scheme.name);
    footer += "  " + scheme.name + ": " + scheme.description + "\n";
  }
  app.footer(footer + "\nExit status: 0 solved, 1 not solved, 2 bad input or a failed write.");
  app.option_defaults()->always_capture_default();
  app.add_option("FILE", options.file, "The problem")->required();
  app.add_option("--law", options.law, "Coulomb's law, or its convex relaxation")
      ->check(CLI::IsMember({"exact", "relaxed"}));
  app.add_option("--scheme", options.scheme, "See below")->check(CLI::IsMember(names));
  app.add_option("--tol", options.tolerance, "For both the residual and the standard error");
  app.add_option("--time-limit", options.time_limit, "In seconds");
  app.add_option("--out", options.out, "Writes the problem and its /solution, solved or not");
}

/// Refuses now what would otherwise fail only after the solve.
void check(const Options& options) {
  if (!std::isfinite(options.tolerance) || options.tolerance <= 0) {
    throw std::runtime_error("--tol must be positive and finite");
  }
  if (std::isnan(options.time_limit) || options.time_limit < 0) {
    throw std::runtime_error("--time-limit must be 0 or more");
  }
  if (options.out.empty()) return;
  const std::filesystem::path out = std::filesystem::absolute(options.out);
  if (is_directory(out)) throw std::runtime_error("--out is a folder: " + options.out);
  if (!is_directory(out.parent_path())) {
    throw std::runtime_error("--out is in a folder that does not exist: " + options.out);
  }
}

bool solve(const Options& options, const fclib::File& file) {
  const example::Law law = options.law == "exact" ? example::Law::exact : example::Law::relaxed;
  const example::Scheme& scheme = example::scheme_for(options.scheme);
  const example::Judge judge = example::judge_of(file, law);
  const example::Solver solver = scheme.make(file, law);
  const example::Answer answer =
      solve_to_tolerance(solver, judge, options.tolerance, options.time_limit);
  if (answer.status.refused()) throw std::runtime_error(answer.status.message());
  if (!options.out.empty()) {
    fclib::write_solution(options.file, options.out, judge.solution(answer.impulses));
  }

  print_figure("form", file.form == fclib::Form::local ? "local" : "global");
  print_figure("contacts", file.mu.size() + std::ssize(file.blocks));
  print_figure("rows", file.rows() + file.bilateral_rows());
  print_figure("law", options.law);
  print_figure("scheme", scheme.name);
  print_figure("layout", solver.layout);
  print_figure("status", answer.status ? "converged" : answer.status.message());
  print_figure("sweeps", answer.sweeps);
  print_figure("seconds", answer.seconds);
  print_figure("residual", answer.residual);
  print_figure("standard_error", answer.standard_error);
  return static_cast<bool>(answer.status);
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app("Solves an FCLIB file.", "solve");
  Options options;
  add_options(app, options);
  try {
    app.parse(argc, argv);
    if (app.count("--out") > 0 && options.out.empty()) {
      throw CLI::ValidationError("--out", "the name is empty");
    }
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) != 0) return 2;
    example::flush_output();  // The help.
    return 0;
  }
  check(options);
  return solve(options, fclib::read(options.file)) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "solve: " << error.what() << '\n';
  return 2;
}
