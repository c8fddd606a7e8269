// Runs the scene, and writes its report to the debugger's console, a hexadecimal word a line.
#include <array>
#include <bit>
#include <cstdint>

#include "../gripper.hpp"

extern "C" {  // In start.S.
void write_text(const char* text);
std::uint32_t stack_bytes_used();
}

namespace {

void write_word(std::uint32_t word) {
  std::array<char, 10> line{};
  for (int i = 0; i < 8; ++i) line[i] = "0123456789abcdef"[word >> (28 - 4 * i) & 15U];
  line[8] = '\n';
  write_text(line.data());
}

gripper::Scene scene;

}  // namespace

int main() {
  using Words = std::array<std::uint32_t, sizeof(gripper::Report) / 4>;
  for (const std::uint32_t word : std::bit_cast<Words>(scene.run())) write_word(word);
  write_word(stack_bytes_used());
}
