#include <doctest/doctest.h>

#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <string>
#include <vector>

#include "support/example_run.hpp"

namespace {

using Words = std::vector<std::uint64_t>;

// The checkpoint's format, from docs/mpi.md and apart from the example's code. Later versions of
// the example must still read what `write_words` writes.
constexpr std::uint64_t magic = 0x4f4c495343495453;

Words words_of(const std::string& bytes) {
  Words words(bytes.size() / 8);
  if (!words.empty()) std::memcpy(words.data(), bytes.data(), 8 * words.size());
  return words;
}

/// Adds the checksum, and returns it.
std::uint64_t write_words(const std::string& path, Words words) {
  std::uint64_t hash = 14695981039346656037U;
  for (const std::uint64_t word : words) {
    for (unsigned k = 0; k < 64; k += 8) hash = (hash ^ (word >> k & 255U)) * 1099511628211U;
  }
  words.push_back(hash);
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<char*>(words.data()), 8 * std::ssize(words));
  return hash;
}

struct Saved {
  std::uint64_t steps = 0, parts = 0;
  std::vector<Words> pebbles, forces, discharged;  ///< Of all parts, sorted.

  Saved(const test::ScratchFolder& folder, const std::string& name) {
    const Words index = words_of(folder.read(name + "/silo.checkpoint"));
    steps = index.at(6);
    parts = index.at(8);
    for (std::uint64_t k = 0; k < parts; ++k) {
      const Words part = words_of(
          folder.read(name + "/silo.part." + std::to_string(index[7]) + '.' + std::to_string(k)));
      std::size_t at = 2;
      const auto read = [&](std::vector<Words>& list, int size) {
        for (std::uint64_t left = part.at(at++); left > 0; --left) {
          list.emplace_back();
          for (int j = 0; j < size; ++j) list.back().push_back(part.at(at++));
        }
        std::ranges::sort(list);
      };
      read(pebbles, 14);
      read(forces, 4);
      read(discharged, 1);
      CHECK(part.at(at) == index.at(9 + k));
    }
  }

  bool has_each_once(int spheres) const {
    Words names;
    for (const auto* list : {&pebbles, &discharged}) {
      for (const Words& record : *list) names.push_back(record[0]);
    }
    std::ranges::sort(names);
    Words expected(spheres);
    std::iota(expected.begin(), expected.end(), 0);
    return names == expected;
  }
};

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    std::string line;
    std::getline(std::ifstream(process.path() / "stat"), line);
    const std::size_t name_end = line.rfind(')');
    if (name_end != std::string::npos && std::stoi(line.substr(name_end + 4)) == parent) {
      children.push_back(std::stoi(line));
    }
  }
  return children;
}

/// Starts the silo with a checkpoint at every step, and kills its ranks once it is past `steps`.
void run_and_kill(const test::ScratchFolder& folder, const std::string& arguments,
                  std::uint64_t steps) {
  std::string shell = "/bin/sh", flag = "-c";
  std::string command =
      "cd '" + folder / "" +
      "' && export OMPI_MCA_odls_base_sigkill_timeout=0 && exec '" STICTION_EXAMPLE_SILO "' " +
      arguments + " --seconds 100 --checkpoint saved --checkpoint-every 1 >log 2>&1";
  const std::array<char*, 4> words{shell.data(), flag.data(), command.data(), nullptr};
  pid_t mpirun = 0;
  REQUIRE(posix_spawn(&mpirun, words[0], nullptr, nullptr, words.data(), environ) == 0);
  int status = 0;
  std::vector<pid_t> ranks;
  for (Words index; index.empty() || index.at(6) < steps; usleep(2000)) {
    REQUIRE_MESSAGE(waitpid(mpirun, &status, WNOHANG) == 0, folder.read("log"));
    index = words_of(folder.read("saved/silo.checkpoint"));
    if (!index.empty() && ranks.empty()) ranks = children_of(mpirun);
  }
  for (const pid_t rank : ranks) kill(rank, SIGKILL);
  waitpid(mpirun, &status, 0);
  CHECK(status != 0);
}

}  // namespace

TEST_CASE("a small silo holds its pebbles until the gate opens, and then empties") {
  const std::string small = "--spheres 80 --sweeps 40 --width 0.6 --opening 0.4 --slope 60 ";
  test::ExampleRun silo;
  REQUIRE(silo.run(STICTION_EXAMPLE_SILO, small + "--seconds 0.8") == 0);
  CHECK(silo.figure("discharged") == 0);
  REQUIRE(silo.run(STICTION_EXAMPLE_SILO, small + "--seconds 1.8") == 0);
  CHECK(silo.figure("discharged") == 80);
  CHECK(silo.figure("max_overlap_in_diameters") < 0.002);
  CHECK(silo.run(STICTION_EXAMPLE_SILO, "--width 1 --opening 2") == 1);
}

TEST_CASE("an empty --out and a full standard output are errors, also on ranks") {
  test::ExampleRun silo;
  const std::string brief = "--spheres 10 --seconds 0.02 ";
  for (const std::string more : {"", "--help", "--ranks 1"}) {
    CAPTURE(more);
    CHECK(silo.run_with_full_output(STICTION_EXAMPLE_SILO, brief + more) == 1);
    CHECK(silo.output.find("silo: cannot write to standard output") != std::string::npos);
  }
  CHECK(silo.run(STICTION_EXAMPLE_SILO, brief + "--out ''") == 2);
  CHECK(silo.output.find("--out: the name is empty") != std::string::npos);
}

TEST_CASE("a checkpoint on ranks keeps its mode, and clears what a killed run left of a part") {
  namespace fs = std::filesystem;
  test::ExampleRun silo;
  const std::string brief = "--ranks 2 --spheres 10 --seconds 0.02 --checkpoint saved";
  REQUIRE(silo.run(STICTION_EXAMPLE_SILO, brief) == 0);
  fs::permissions(silo.folder / "saved/silo.checkpoint", fs::perms(0600));
  fs::create_directory(silo.folder / "saved/silo.part.2.0.partial0");
  std::ofstream(silo.folder / "saved/silo.part.2.0.partial0/silo.part.2.0") << "cut short";
  REQUIRE(silo.run(STICTION_EXAMPLE_SILO, brief) == 0);
  int files = 0;
  for (const auto& file : fs::directory_iterator(silo.folder / "saved")) {
    CHECK_MESSAGE(file.status().permissions() == fs::perms(0600), file.path().string());
    ++files;
  }
  CHECK(files == 3);
}

TEST_CASE("a silo on ranks that is killed and resumed loses and duplicates no pebble") {
  test::ExampleRun silo;
  run_and_kill(silo.folder,
               "--ranks 3 --spheres 300 --sweeps 40 --width 0.6 --opening 0.4 --slope 60", 120);
  const Saved killed(silo.folder, "saved");
  CHECK(killed.parts == 3);
  CHECK(killed.has_each_once(300));
  CHECK(!killed.discharged.empty());
  CHECK(!killed.forces.empty());

  // With no step to take, another cut holds the same pebbles and warm starts, bit for bit.
  REQUIRE(silo.run(STICTION_EXAMPLE_SILO,
                   "--ranks 4 --resume saved --checkpoint moved --seconds 0") == 0);
  const Saved moved(silo.folder, "moved");
  CHECK(moved.parts == 4);
  CHECK(moved.steps == killed.steps);
  CHECK(moved.pebbles == killed.pebbles);
  CHECK(moved.forces == killed.forces);

  REQUIRE(silo.run(STICTION_EXAMPLE_SILO,
                   "--ranks 2 --resume saved --checkpoint saved --sweeps 40 --seconds 3") == 0);
  CHECK(silo.figure("resumed_at_step") == killed.steps);
  CHECK(silo.figure("discharged") == 300);
  CHECK(silo.figure("migrations") > 0);
  CHECK(silo.figure("recuts") > 0);
  CHECK(silo.figure("mean_imbalance") < 1.15);
  CHECK(silo.figure("max_overlap_in_diameters") < 0.002);
  CHECK(Saved(silo.folder, "saved").has_each_once(300));
  CHECK(!std::filesystem::exists(silo.folder / "saved/silo.part.1.0"));
  const std::string series = silo.folder.read("out/silo/pebbles.pvd");
  CHECK(series.find(R"("0" file="pebbles/0.pvtu")") != std::string::npos);
  CHECK(series.find(R"("2.75" file="pebbles/11.pvtu")") != std::string::npos);
}

TEST_CASE("a checkpoint of version 1 is read, and one that is damaged or foreign is refused") {
  test::ExampleRun silo;
  const auto real = [](double x) { return std::bit_cast<std::uint64_t>(x); };
  const std::string index = silo.folder / "silo.checkpoint";
  const std::string part = silo.folder / "silo.part.5.0";
  // Pebble 1 falls at 1 m/s from a height of 2 m, and the other has left.
  const auto write_part = [&](std::uint64_t other) {
    return write_words(part, {magic, 1, 1, 1,        0, 0, real(2), real(1), 0, 0,
                              0,     0, 0, real(-1), 0, 0, 0,       0,       1, other});
  };
  const auto write_index = [&](std::uint64_t version, std::uint64_t checksum) {
    write_words(index, {magic, version, 2, real(0.6), real(0.4), real(60), 100, 5, 1, checksum});
  };
  const auto refused = [&](const std::string& why, const std::string& more = "") {
    INFO(why);
    CHECK(silo.run("env", "OMPI_MCA_odls_base_sigkill_timeout=0 '" STICTION_EXAMPLE_SILO
                          "' --ranks 2 --resume . " +
                              more) == 1);
    CHECK_MESSAGE(silo.output.find(why) != std::string::npos, silo.output);
  };
  write_index(1, write_part(0));
  REQUIRE(silo.run(STICTION_EXAMPLE_SILO,
                   "--ranks 2 --resume . --checkpoint next --seconds 1.01") == 0);
  const Saved next(silo.folder, "next");
  CHECK(next.has_each_once(2));
  CHECK(std::bit_cast<double>(next.pebbles.at(0)[3]) == doctest::Approx(2 - 0.01 * 1.0981));

  refused("the checkpoint has --spheres 2", "--spheres 3");
  std::filesystem::resize_file(part, 100);
  refused("silo.part.5.0 is cut short or damaged");
  const std::uint64_t twice = write_part(1);
  refused("silo.part.5.0 belongs to another checkpoint");
  write_index(1, twice);
  refused("1 spheres are lost, and 1 are there twice");
  write_index(2, twice);
  refused("silo.checkpoint has version 2");
  std::ofstream(index) << "time,discharged\n";
  refused("silo.checkpoint is not a checkpoint of the silo");
  CHECK(silo.run(STICTION_EXAMPLE_SILO, "--resume .") == 1);
}
