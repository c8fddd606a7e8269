#include "support/program.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <iostream>

#include "support/output.hpp"

namespace example {
namespace {

// CLI::Range lets NaN through.
CLI::Validator within(double least, double most, bool open_ended) {
  const std::string range =
      open_ended ? "at least " + to_text(least) : "from " + to_text(least) + " to " + to_text(most);
  return {[=](const std::string& text) {
            char* end = nullptr;
            const double value = std::strtod(text.c_str(), &end);
            const bool good = !text.empty() && *end == '\0' && std::isfinite(value) &&
                              value >= least && value <= most;
            return good ? std::string() : "expected a finite number, " + range + ", not " + text;
          },
          range};
}

}  // namespace

struct Program::State {
  CLI::App app;
  std::string folder;
};

Program::Program(const std::string& name, const std::string& description)
    : state_(std::make_unique<State>()) {
  state_->app.name(name)->description(description)->option_defaults()->always_capture_default();
  state_->folder = "out/" + name;
  option("--out", state_->folder, "The folder to write to");
}

Program::~Program() = default;

Program& Program::option(const std::string& name, int& value, const std::string& help, int least,
                         int most) {
  const bool open_ended = most == std::numeric_limits<int>::max();
  state_->app.add_option(name, value, help)->check(within(least, most, open_ended));
  return *this;
}

Program& Program::option(const std::string& name, double& value, const std::string& help,
                         double least, double most) {
  const bool open_ended = most >= std::numeric_limits<double>::max();
  state_->app.add_option(name, value, help)->check(within(least, most, open_ended));
  return *this;
}

Program& Program::option(const std::string& name, std::string& value, const std::string& help,
                         const std::vector<std::string>& choices) {
  CLI::Option* added = state_->app.add_option(name, value, help);
  if (!choices.empty()) added->check(CLI::IsMember(choices));
  return *this;
}

Program& Program::flag(const std::string& name, bool& value, const std::string& help) {
  state_->app.add_flag(name, value, help);
  return *this;
}

int Program::run(int argc, const char* const* argv,
                 const std::function<void(const std::string& folder)>& body) {
  try {
    try {
      state_->app.parse(argc, argv);
      if (state_->folder.empty()) throw CLI::ValidationError("--out", "the name is empty");
    } catch (const CLI::ParseError& error) {
      if (state_->app.exit(error) != 0) return 2;
      flush_output();  // The help.
      return 0;
    }
    make_folder(state_->folder);
    body(state_->folder);
    flush_output();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << state_->app.get_name() << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace example
