#include <doctest/doctest.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/output.hpp"
#include "support/picture.hpp"
#include "support/plot.hpp"
#include "support/problems.hpp"
#include "support/program.hpp"
#include "support/replay.hpp"
#include "support/scratch_folder.hpp"

namespace {

using example::Frame;
using example::Replay;

// Works the page's controls, and leaves what it saw in an attribute of the body.
constexpr const char* probe = R"(<script>
const seen = [], byId = (id) => document.getElementById(id), surface = byId("picture");
const pixels = () => surface.getContext("2d").getImageData(0, 0, surface.width, surface.height).data;
const hash = () => pixels().reduce((sum, byte) => (sum * 31 + byte) | 0, 0);
const note = (name, holds) => seen.push(holds ? name : "NOT-" + name);
const changes = (name, act) => { const before = hash(); act(); note(name, hash() !== before); };
const seek = (i) => { byId("scrub").value = i; byId("scrub").dispatchEvent(new Event("input")); };
const point = (type, clientX) => surface.dispatchEvent(new PointerEvent(type, {clientX}));
const middle = () => pixels().slice(
    4 * (surface.width * (surface.height >> 1) + (surface.width >> 1))).slice(0, 4);
const covered = () => pixels().filter((byte, i) => i % 4 === 3 && byte).length;

seek(0);
const first = hash();
// The sphere of frame 0 fills the scene, and so 92 % of the shorter side.
const disc = Math.PI * (0.46 * Math.min(surface.width, surface.height)) ** 2;
note("round", Math.abs(covered() / disc - 1) < 0.02 && disc > 1000);
note("slow-is-blue", middle()[2] > 2 * middle()[0]);
changes("scrub", () => seek(1));
note("fast-is-orange", middle()[0] > 2 * middle()[2]);
for (const [i, name] of [[2, "box"], [4, "ellipsoid"]]) {
  seek(i);
  changes(name + "-turns", () => seek(i + 1));
}
seek(6);
note("wires", covered() > 100);
changes("orbit", () => { point("pointerdown", 0); point("pointermove", 40); point("pointerup", 40); });
changes("zoom", () => surface.dispatchEvent(new WheelEvent("wheel", {deltaY: 200})));
seek(7);
note("empty", covered() === 0);
surface.dispatchEvent(new Event("dblclick"));
seek(0);
note("reset", hash() === first);
let nextTick;
window.requestAnimationFrame = (callback) => { nextTick = callback; };
byId("play").click();
for (const now of [0, 250, 500]) nextTick(now);
note("play", byId("time").value === "0.500 s");
note("title", document.title === "</scr" + "ipt> \"μ\"");
note("offline", performance.getEntriesByType("resource").length === 0);
document.body.dataset.seen = seen.join(" ");
</script>)";

}  // namespace

TEST_CASE("the replay draws in Chromium, and its controls change the picture") {
  if (std::system("command -v chromium >/dev/null") != 0) {
    test::skip("chromium is not on the PATH");
    return;
  }
  std::array<Frame, 8> frames;
  frames[0].sphere({0, 0, 0}, 1);
  frames[1].sphere({0, 0, 0}, 0.5, 2);
  frames[1].sphere({0.8, 0, 0}, 0.1, 0, true);
  for (const int turn : {0, 1}) {
    frames[2 + turn].box({}, {0.5, 0.3, 0.2}, {1, 0.3 * turn, 0, 0});
    frames[4 + turn].ellipsoid({}, {0.5, 0.5, 0.5}, {1, 0, 0.3 * turn, 0});
  }
  frames[6].wire_funnel({}, 0.2, 0.9, 0.8);
  Replay replay("</script> \"μ\"", {.azimuth = 0, .elevation = 0, .top_speed = 2});
  for (int i = 0; i < 8; ++i) {
    frames[i].time = 0.25 * i;
    replay.add(frames[i]);
  }
  const test::ScratchFolder folder;
  replay.write(folder / "replay.html");
  example::write_file(folder / "probe.html", folder.read("replay.html") + probe);

  // Chromium does not start as root with its sandbox on.
  const std::string command =
      "cd '" + folder / "" + "' && timeout 120 chromium " +
      (geteuid() == 0 ? "--no-sandbox " : "") +
      "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
      "--disable-component-update --disable-sync --user-data-dir=profile --window-size=800,600 "
      "--dump-dom \"file://$PWD/probe.html\" >page 2>log";
  const int status = std::system(command.c_str());
  INFO(folder.read("log"));
  REQUIRE(status == 0);
  const std::string page = folder.read("page");
  const std::size_t start = page.find("data-seen=");
  REQUIRE(start != std::string::npos);
  CHECK(page.substr(start, page.find('>', start) - start) ==
        "data-seen=\"round slow-is-blue scrub fast-is-orange box-turns ellipsoid-turns wires orbit "
        "zoom empty reset play title offline\"");
}

TEST_CASE("a replay over its limits thins out evenly and keeps both ends") {
  Replay few("", {}, {.frames = 6});
  Replay small("", {}, {.bytes = 50'000});
  const std::size_t spheres = 1000;
  for (int step = 0; step < 30; ++step) {
    Frame frame{.time = 1.0 * step};
    while (frame.spheres.size() < spheres) frame.sphere({frame.time, 0, 0}, 1);
    few.add(frame);
    small.add(frame);
  }
  CHECK(few.times() == std::vector<double>{0, 8, 16, 24, 29});
  CHECK(small.times() == few.times());  // 7 bytes a sphere are 9.3 in base64: five frames fit.
  CHECK_THROWS_AS(few.add(Frame{.time = 3}), std::invalid_argument);
  CHECK_THROWS_AS(Replay("").html(), std::invalid_argument);
}

TEST_CASE("a frame refuses what cannot be drawn, and a stray sphere does not widen its view") {
  Frame frame;
  CHECK_THROWS_AS(frame.sphere({0, std::nan(""), 0}, 1), std::invalid_argument);
  CHECK_THROWS_AS(frame.sphere({}, 0), std::invalid_argument);
  CHECK_THROWS_AS(frame.box({}, {1, 1, 1}, {0, 0, 0, 0}), std::invalid_argument);
  for (int i = 0; i < 100; ++i) frame.sphere({1.0 * i, 0, i == 50 ? -1e4 : 0}, 0.5);
  CHECK(frame.bounds().low.at == std::array{-0.5, -0.5, -0.5});
  CHECK(frame.bounds().high.at == std::array{99.5, 0.5, 0.5});
  // A third of a turn about (1, 1, 1) takes x to y, y to z and z to x.
  CHECK(example::Rotation(1, 1, 1, 1)({1, 2, 3}).at == std::array{3.0, 1.0, 2.0});
}

TEST_CASE("tables and pictures are written, whatever their names and paths hold") {
  const test::ScratchFolder folder;
  const std::string stem = "it's \"a\" `b` $c\n/-plot";
  example::Table table({"x", "a,\"b\"", "`c`\n@d\\"});
  table.add({1, 0.1, std::nan("")});
  table.add({10, -2, 1e-30});
  CHECK_THROWS_AS(table.add({1, 2}), std::invalid_argument);
  table.write(folder / stem, {.title = "'", .log_x = true, .log_y = true});
  CHECK(folder.read(stem + ".csv") == "x,\"a,\"\"b\"\"\",\"`c`\n@d\\\"\n1,0.1,\n10,-2,1e-30\n");
  CHECK(folder.read(stem + ".png").starts_with("\x89PNG"));
  CHECK(test::thrown_by([&] { table.write_png(folder / "a.png", {.y = {"z"}}); }) ==
        "the table has no column z");

  Frame frame;
  frame.sphere({}, 1, 0.5);
  example::write_picture(folder / "slow.png", frame, "", {.top_speed = 10});
  example::write_picture(folder / "fast.png", frame, "", {.top_speed = 0.1});
  CHECK(folder.read("slow.png").starts_with("\x89PNG"));
  CHECK(folder.read("slow.png") != folder.read("fast.png"));
}

TEST_CASE("without gnuplot the error says so, and the numbers are still written") {
  const test::ScratchFolder folder;
  const std::string path = std::getenv("PATH");
  setenv("PATH", (folder / "").c_str(), 1);
  const std::string error =
      test::thrown_by([&] { example::Table({"x", "y"}).write(folder / "t"); });
  setenv("PATH", path.c_str(), 1);
  CHECK(error.find("gnuplot-nox) must be on the PATH") != std::string::npos);
  CHECK(folder.read("t.csv") == "x,y\n");
  CHECK(!std::filesystem::exists(folder / "t.png"));
}

TEST_CASE("a program turns bad options and exceptions into an exit status") {
  const test::ScratchFolder folder;
  const std::string out = folder / "a/b";
  double reached = 0;
  const auto run = [&](const char* option) {
    double step = 1;
    const std::array arguments{"test", "--out", out.c_str(), option};
    return example::Program("test", "A test.")
        .option("--step", step, "The step", 0.1, 10)
        .run(4, arguments.data(), [&](const std::string& given) {
          if (step > 5) throw std::runtime_error("too long a step");
          reached = given == out && std::filesystem::is_directory(out) ? step : -1;
        });
  };
  for (const char* bad : {"--step=nan", "--step=0", "--step=2x", "--other"}) CHECK(run(bad) == 2);
  CHECK(run("--step=6") == 1);
  CHECK(run("--help") == 0);
  CHECK(reached == 0);
  CHECK(run("--step=2") == 0);
  CHECK(reached == 2);
}
