#include "support/gnuplot.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <system_error>

#include "support/output.hpp"

namespace example {
namespace {

struct Close {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, Close>;

// Files rather than pipes: neither side can block, or die of a closed pipe.
File scratch_file(const std::string& content) {
  File file(std::tmpfile());
  if (!file || std::fwrite(content.data(), 1, content.size(), file.get()) != content.size() ||
      std::fflush(file.get()) != 0 || std::fseek(file.get(), 0, SEEK_SET) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write a temporary file");
  }
  return file;
}

std::string content_of(const File& file) {
  std::string content;
  std::array<char, 4096> block{};
  for (;;) {
    const auto count =
        pread(fileno(file.get()), block.data(), block.size(), static_cast<off_t>(content.size()));
    if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot read gnuplot");
    if (count == 0) return content;
    content.append(block.data(), count);
  }
}

}  // namespace

void run_gnuplot(const std::string& path, int width, int height, const std::string& commands) {
  const File input =
      scratch_file("set encoding utf8\nset terminal pngcairo noenhanced font 'sans,11' size " +
                   std::to_string(width) + "," + std::to_string(height) + "\n" + commands);
  const File output = scratch_file("");
  const File errors = scratch_file("");

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(input.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(errors.get()), STDERR_FILENO);
  std::string program = "gnuplot";
  std::string defaults = "--default-settings";
  const std::array<char*, 3> arguments{program.data(), defaults.data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::system_error(
        error, std::generic_category(),
        "cannot draw " + path + ": gnuplot (Debian's gnuplot-nox) must be on the PATH");
  }

  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  const std::string picture = content_of(output);
  if (status != 0 || !picture.starts_with("\x89PNG")) {
    throw std::runtime_error("cannot draw " + path + ": gnuplot failed\n" + content_of(errors));
  }
  write_file(path, picture);
}

std::string gnuplot_string(const std::string& text) {
  // Octal escapes are decoded after gnuplot has looked for quotes, backquotes and macros.
  std::string quoted = "\"";
  for (const char c : text) {
    const int code = static_cast<unsigned char>(c);
    if (code < ' ' || c == '"' || c == '\'' || c == '\\' || c == '`' || c == '@') {
      quoted += '\\';
      for (const int shift : {6, 3, 0}) quoted += static_cast<char>('0' + ((code >> shift) & 7));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

}  // namespace example
