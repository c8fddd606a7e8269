#include "stiction/io/replace_file.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <string>

#include "support/scratch_folder.hpp"

namespace {

namespace fs = std::filesystem;
using stiction::replace_file;

int mode_of(const fs::path& path) { return static_cast<int>(fs::status(path).permissions()); }

auto entries_in(const fs::path& folder) {
  return std::distance(fs::recursive_directory_iterator(folder), {});
}

}  // namespace

TEST_CASE("a write goes through symbolic links, also to a file that is not there yet") {
  const test::ScratchFolder folder;
  fs::create_directory(folder / "far");
  fs::create_symlink("far/second", folder / "first");
  fs::create_symlink("data", folder / "far/second");
  for (const char* content : {"created", "replaced"}) {
    replace_file(folder / "first", content);
    CHECK(fs::is_symlink(folder / "first"));
    CHECK(fs::is_symlink(folder / "far/second"));
    CHECK(folder.read("far/data") == content);
    CHECK(entries_in(folder / "") == 4);
  }
}

TEST_CASE("a FIFO is written into, and stays a FIFO") {
  const test::ScratchFolder folder;
  const std::string fifo = folder / "fifo";
  REQUIRE(mkfifo(fifo.c_str(), 0600) == 0);
  fs::create_symlink("fifo", folder / "link");
  const int reader = open(fifo.c_str(), O_RDONLY | O_NONBLOCK);
  replace_file(fifo, "one ");
  replace_file(folder / "link", "two");
  std::string received(7, '\0');
  CHECK(read(reader, received.data(), received.size()) == 7);
  close(reader);
  CHECK(received == "one two");
  CHECK(fs::is_fifo(fifo));
  CHECK(entries_in(folder / "") == 2);
}

TEST_CASE("a file keeps its mode, and a new one gets the usual") {
  const test::ScratchFolder folder;
  const mode_t usual = umask(027);
  replace_file(folder / "file", "new");
  CHECK(mode_of(folder / "file") == 0640);
  for (const int mode : {0600, 0444, 0775}) {
    fs::permissions(folder / "file", fs::perms(mode));
    replace_file(folder / "file", std::to_string(mode));
    CHECK(mode_of(folder / "file") == mode);
    CHECK(folder.read("file") == std::to_string(mode));
  }
  umask(usual);
}

TEST_CASE("a file takes the mode of another if that exists, and may have the longest name") {
  const test::ScratchFolder folder;
  const fs::path path = folder / std::string(255, 'x');
  replace_file(folder / "other", "");
  fs::permissions(folder / "other", fs::perms(0600));
  replace_file(path, "first", folder / "other");
  replace_file(path, "second", folder / "missing");
  CHECK(mode_of(path) == 0600);
  CHECK(fs::file_size(path) == 6);
}

TEST_CASE("a writer that is killed leaves the old file, and nothing that others can read") {
  const test::ScratchFolder folder;
  replace_file(folder / "file", "old");
  fs::permissions(folder / "file", fs::perms(0600));
  const pid_t child = fork();
  if (child == 0) {
    umask(0);
    std::signal(SIGXFSZ, [](int) { _exit(7); });
    const rlimit hundred_bytes{100, 100};
    setrlimit(RLIMIT_FSIZE, &hundred_bytes);
    test::thrown_by([&] { replace_file(folder / "file", std::string(1000, 'x')); });
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE(WEXITSTATUS(status) == 7);
  CHECK(folder.read("file") == "old");
  CHECK(entries_in(folder / "") > 1);
  for (const auto& entry : fs::recursive_directory_iterator(folder / "")) {
    CHECK_MESSAGE((mode_of(entry) & 077) == 0, entry.path().string());
  }

  replace_file(folder / "file.partial1", "in the way");
  replace_file(folder / "file", "new");
  CHECK(folder.read("file") == "new");
  CHECK(folder.read("file.partial1") == "in the way");
}

TEST_CASE("a name that cannot be a file is refused with the cause") {
  const test::ScratchFolder folder;
  fs::create_symlink("loop", folder / "loop");
  fs::create_symlink("absent/file", folder / "astray");
  fs::create_directory(folder / "folder");
  for (const auto& [name, cause] : {std::pair{"loop", std::errc::too_many_symbolic_link_levels},
                                    {"astray", std::errc::no_such_file_or_directory},
                                    {"folder", std::errc::is_a_directory}}) {
    const std::string path = folder / name;
    CHECK(test::thrown_by([&] { replace_file(path, "text"); }) ==
          "cannot write " + path + ": " + std::make_error_code(cause).message());
  }
  CHECK(entries_in(folder / "") == 3);
  CHECK(
      test::thrown_by([] { replace_file("", "text"); }).starts_with("cannot write a file with no"));
}
