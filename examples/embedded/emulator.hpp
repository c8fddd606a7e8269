// Runs a firmware under QEMU, and asks the binary tools about it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <sstream>
#include <stdexcept>
#include <string>

namespace emulator {

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

inline std::string path_of(const std::string& name) { return FIRMWARE_FOLDER "/" + name + ".elf"; }

/// All that a tool prints, given the firmware as its last argument.
inline std::istringstream ask(const std::string& tool, const std::string& name) {
  std::string path;
  for (const char c : path_of(name)) path += c == '\'' ? "'\\''" : std::string(1, c);
  std::FILE* const pipe = popen((tool + " '" + path + "' </dev/null").c_str(), "r");
  require(pipe != nullptr, "could not start " + tool);
  std::string text;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) text += static_cast<char>(c);
  require(pclose(pipe) == 0, tool + " failed\n" + text);
  return std::istringstream(text);
}

template <class Report>
struct Firmware {
  Report report;
  long flash = 0, ram = 0, stack = 0;  ///< In bytes.
  double mean = 0, worst = 0;          ///< Instructions.
  int heap_symbols = 0, double_symbols = 0, runtime_symbols = 0;

  explicit Firmware(const std::string& name) {
    // With this shift an instruction takes 64 ns, and the board's timer ticks every 40.
    constexpr double instructions_a_tick = 40.0 / 64;
    auto console =
        ask("timeout 120 qemu-system-arm -machine mps2-an386 -icount shift=6 -display none "
            "-chardev stdio,id=out -semihosting-config enable=on,chardev=out -kernel",
            name);
    std::array<std::uint32_t, sizeof(Report) / 4> words{};
    for (std::uint32_t& word : words) console >> std::hex >> word;
    long mean_ticks = 0, most_ticks = 0;
    require(bool(console >> stack >> mean_ticks >> most_ticks), name + "'s report is cut short");
    report = std::bit_cast<Report>(words);
    mean = instructions_a_tick * double(mean_ticks);
    worst = instructions_a_tick * double(most_ticks);

    auto sizes = ask("arm-none-eabi-size", name);
    long text = 0, data = 0, bss = 0;
    require(bool(sizes.ignore(1000, '\n') >> text >> data >> bss), "the sizes could not be read");
    flash = text + data;
    ram = data + bss + stack;

    auto symbols = ask("arm-none-eabi-nm --just-symbols", name);
    for (std::string symbol; symbols >> symbol;) {
      const auto has = [&](std::initializer_list<const char*> parts) {
        return std::ranges::any_of(parts,
                                   [&](auto part) { return symbol.find(part) != symbol.npos; });
      };
      heap_symbols += has({"alloc", "free_r", "sbrk", "_Znw", "_Zna", "_Zdl", "_Zda"});
      double_symbols += has({"__aeabi_d", "__aeabi_f2d"});
      runtime_symbols += has({"ios_base", "printf", "__cxa_", "_Unwind", "_ZTI"});
    }
  }
};

}  // namespace emulator
