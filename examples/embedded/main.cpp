// A cube, a gripper and a quadruped on a Cortex-M4F under QEMU: their code, memory and
// instructions.
#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <string>
#include <vector>

#include "emulator.hpp"
#include "gripper.hpp"
#include "quadruped.hpp"
#include "support/output.hpp"
#include "support/program.hpp"

namespace {

using emulator::Firmware;
using example::print_figure;

constexpr auto untimed = [](const auto& work) { return work(); };

/// All figures are printed before the first miss is reported.
std::vector<std::string> misses;

void at_most(const std::string& name, double value, double most) {
  print_figure(name, value);
  if (!(value <= most)) misses.push_back(name + " is over " + std::to_string(most));
}

void require_success(int code) {
  emulator::require(code == 0, stiction::Status{static_cast<stiction::Code>(code)}.message());
}

void check_symbols(const std::string& prefix, const auto& firmware) {
  at_most(prefix + "heap_symbols", firmware.heap_symbols, 0);
  at_most(prefix + "double_symbols", firmware.double_symbols, 0);
  at_most(prefix + "stream_or_exception_symbols", firmware.runtime_symbols, 0);
}

struct CubeReport {
  std::int32_t sweeps;
  std::array<float, 8> speeds;

  /// Landing at 1 m/s with μ = 0.5, it loses up to 0.5 m/s.
  double error() const {
    double most = 0, speed = 0;
    for (const float left : speeds) {
      most = std::max(most, std::abs(left - std::max(speed - 0.5, 0.0)));
      speed += 0.2;
    }
    return most;
  }
};

void cube() {
  using Cube = Firmware<CubeReport>;
  const Cube unsolved("unsolved"), by_hand("by_hand"), bare("bare"), usual("default");
  const auto print = [&](const std::string& name, const Cube& cube, long bytes,
                         double instructions) {
    emulator::require(cube.report.sweeps == by_hand.report.sweeps, name + " left sweeps out");
    at_most(name + "_code_bytes", double(cube.flash - unsolved.flash), double(bytes));
    at_most(name + "_instructions", cube.mean, instructions);
    print_figure(name + "_worst_instructions", cube.worst);
    at_most(name + "_speed_error", cube.report.error(), 0.1);
  };
  print("default", usual, 16'000, 20'000);
  print("bare", bare, usual.flash - unsolved.flash, usual.mean);
  print("by_hand", by_hand, bare.flash - unsolved.flash, bare.mean);

  const Cube bare_small("bare_small"), usual_small("default_small");
  print_figure("default_code_bytes_for_size", usual_small.flash - unsolved.flash);
  print_figure("bare_code_bytes_for_size", bare_small.flash - unsolved.flash);
  at_most("size_vs_speed_instructions",
          std::max(bare_small.mean / bare.mean, usual_small.mean / usual.mean), 1.5);
}

void grip() {
  const Firmware<gripper::Report> firmware("gripper");
  const gripper::Report target = firmware.report, host = gripper::Scene().run(untimed);
  for (const auto& report : {target, host}) require_success(report.code);
  double difference = 0;
  for (std::size_t i = 0; i < host.heights.size(); ++i) {
    difference = std::max<double>(difference, std::abs(host.heights[i] - target.heights[i]));
  }
  print_figure("bodies", target.heights.size());
  print_figure("contacts", target.contacts);
  print_figure("sweeps_per_step", double(target.sweeps) / target.steps);
  at_most("slip_mm", 1e3 * target.slip, 0.1);
  print_figure("support_over_weight",
               target.support / (gripper::plates * gripper::plate_mass * 9.81));
  at_most("difference_from_host_mm", 1e3 * difference, 0.01);
  print_figure("mean_step_instructions", firmware.mean);
  at_most("worst_step_instructions", firmware.worst, 336'000);  // 2 ms at 168 MHz
  at_most("flash_bytes", double(firmware.flash), 32'768);
  at_most("ram_bytes", double(firmware.ram), 16'384);
  print_figure("of_which_stack_bytes", firmware.stack);
  check_symbols("", firmware);
}

void stand() {
  const Firmware<quadruped::Report> firmware("quadruped");
  const quadruped::Report target = firmware.report, host = quadruped::Scene().run(untimed);
  for (const auto& report : {target, host}) require_success(report.code);
  at_most("quadruped_slip_mm", 1e3 * target.slip, 0.1);
  print_figure("quadruped_support_over_weight", target.support_over_weight);
  at_most("quadruped_difference_from_host_mm", 1e3 * std::abs(host.height - target.height), 0.01);
  print_figure("quadruped_mean_step_instructions", firmware.mean);
  print_figure("quadruped_worst_step_instructions", firmware.worst);
  print_figure("quadruped_flash_bytes", firmware.flash);
  print_figure("quadruped_ram_bytes", firmware.ram);
  check_symbols("quadruped_", firmware);
}

void compare(const std::string& folder) {
  const std::ifstream firmware(emulator::path_of("gripper"), std::ios::binary);
  emulator::require(bool(firmware), "cannot read " + emulator::path_of("gripper"));
  example::write_file(folder + "/firmware.elf", (std::ostringstream() << firmware.rdbuf()).str());
  cube();
  grip();
  stand();
  if (!misses.empty()) throw std::runtime_error(misses.front());
}

}  // namespace

int main(int argc, char** argv) {
  return example::Program("embedded",
                          "Runs a cube, a gripper and a quadruped on a Cortex-M4F under QEMU.")
      .run(argc, argv, compare);
}
