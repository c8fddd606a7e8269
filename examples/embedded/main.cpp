// A gripper on a Cortex-M4F under QEMU, beside the same code on the host.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <initializer_list>
#include <sstream>
#include <stdexcept>
#include <string>

#include "gripper.hpp"
#include "support/output.hpp"
#include "support/program.hpp"

namespace {

/// All that a tool prints, given the firmware as its last argument.
std::istringstream ask(const std::string& tool) {
  std::string path;
  for (const char c : std::string(FIRMWARE)) path += c == '\'' ? "'\\''" : std::string(1, c);
  std::FILE* const pipe = popen((tool + " '" + path + "' </dev/null").c_str(), "r");
  if (pipe == nullptr) throw std::runtime_error("could not start " + tool);
  std::string text;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) text += static_cast<char>(c);
  if (pclose(pipe) != 0) throw std::runtime_error(tool + " failed\n" + text);
  return std::istringstream(text);
}

int count_symbols(std::initializer_list<const char*> fragments) {
  auto symbols = ask("arm-none-eabi-nm --just-symbols");
  int count = 0;
  for (std::string name; symbols >> name;) {
    count +=
        std::ranges::any_of(fragments, [&](auto part) { return name.find(part) != name.npos; });
  }
  return count;
}

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

void compare(const std::string& folder) {
  const std::ifstream firmware(FIRMWARE, std::ios::binary);
  require(bool(firmware), "cannot read " + std::string(FIRMWARE));
  example::write_file(folder + "/firmware.elf", (std::ostringstream() << firmware.rdbuf()).str());
  auto console =
      ask("timeout 120 qemu-system-arm -machine mps2-an386 -display none -chardev stdio,id=out "
          "-semihosting-config enable=on,chardev=out -kernel");
  std::array<std::uint32_t, sizeof(gripper::Report) / 4> words{};
  for (std::uint32_t& word : words) console >> std::hex >> word;
  long stack = 0;
  require(bool(console >> stack), "the firmware's report is cut short");
  const auto target = std::bit_cast<gripper::Report>(words);
  const gripper::Report host = gripper::Scene().run();
  for (const auto& report : {target, host}) {
    require(report.code == 0, stiction::Status{static_cast<stiction::Code>(report.code)}.message());
  }
  double difference = 0;
  for (std::size_t i = 0; i < host.heights.size(); ++i) {
    difference = std::max<double>(difference, std::abs(host.heights[i] - target.heights[i]));
  }

  auto sizes = ask("arm-none-eabi-size");
  long text = 0, data = 0, bss = 0;
  require(bool(sizes.ignore(1000, '\n') >> text >> data >> bss), "the sizes could not be read");
  const int heap = count_symbols({"alloc", "free_r", "sbrk", "_Znw", "_Zna", "_Zdl", "_Zda"});
  const int doubles = count_symbols({"__aeabi_d", "__aeabi_f2d"});
  const int runtime = count_symbols({"ios_base", "printf", "__cxa_", "_Unwind", "_ZTI"});

  using example::print_figure;
  print_figure("bodies", target.heights.size());
  print_figure("contacts", target.contacts);
  print_figure("sweeps_per_step", double(target.sweeps) / target.steps);
  print_figure("slip_mm", 1e3 * target.slip);
  print_figure("support_over_weight",
               target.support / (gripper::plates * gripper::plate_mass * 9.81));
  print_figure("difference_from_host_mm", 1e3 * difference);
  print_figure("flash_bytes", text + data);
  print_figure("ram_bytes", data + bss + stack);
  print_figure("of_which_stack_bytes", stack);
  print_figure("heap_symbols", heap);
  print_figure("double_symbols", doubles);
  print_figure("stream_or_exception_symbols", runtime);

  require(target.slip < 1e-4F, "the gripper lost its hold");
  require(difference < 1e-5, "the microcontroller and the host disagree");
  require(heap + doubles + runtime == 0, "the firmware links what it should not need");
  require(text + data <= 32768 && data + bss + stack <= 16384,
          "the firmware does not fit 32 KiB of flash and 16 KiB of RAM");
}

}  // namespace

int main(int argc, char** argv) {
  return example::Program("embedded", "Runs a gripper on a Cortex-M4F under QEMU, and on the host.")
      .run(argc, argv, compare);
}
