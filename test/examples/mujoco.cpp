// One program, so that the adapter's tests share its code; and the example on the public robots.
#include <doctest/doctest.h>

#include "support/problems.hpp"

#ifndef STICTION_EXAMPLE_MUJOCO

TEST_CASE("the MuJoCo adapter") {
  test::skip("MuJoCo is not installed; examples/run mujoco installs it");
}

#else

#include "examples/mujoco/cases.hpp"
#include "examples/mujoco/collisions.hpp"
#include "examples/mujoco/steps.hpp"
#include "examples/mujoco/transition.hpp"
#include "support/example_run.hpp"
#include "support/scratch_folder.hpp"

TEST_CASE("the example names a model that it cannot read") {
  test::ExampleRun example;
  CHECK(example.run(STICTION_EXAMPLE_MUJOCO, "absent.xml") == 1);
  CHECK(example.output.find("absent.xml") != std::string::npos);
}

TEST_CASE("the example loads MuJoCo's plugins") {
  const test::ScratchFolder folder;
  example::write_file(folder / "pid.xml", R"(<mujoco>
    <extension><plugin plugin="mujoco.pid"><instance name="pid">
      <config key="kp" value="40"/><config key="kd" value="400"/>
    </instance></plugin></extension>
    <worldbody><body><joint name="j" type="slide"/><geom size="0.1" mass="0.1"/></body></worldbody>
    <actuator><plugin joint="j" plugin="mujoco.pid" instance="pid"/></actuator></mujoco>)");
  test::ExampleRun example;
  REQUIRE(example.run(STICTION_EXAMPLE_MUJOCO, "'" + folder / "pid.xml" + "' --steps 50") == 0);
  // Its damping is implicit, or h kd / m = 8 would blow up.
  CHECK(example.figure("max_speed") == mujoco_test::near(0.1 * 9.81 / 400, 0.01));
}

TEST_CASE("the example steps the public robots within their limits") {
  const auto folder = mujoco_test::robots_folder();
  if (folder.empty()) return;
  for (const auto& [file, drive] : {std::pair{"humanoid/humanoid.xml", "0"},
                                    {"ant/ant.xml", "1"},
                                    {"pusht/scene.xml", "1"},
                                    {"xarm7/xarm7.xml", "0.3"},
                                    {"hand/hand/manipulate_block.xml", "0.7"}}) {
    test::ExampleRun example;
    REQUIRE(example.run(STICTION_EXAMPLE_MUJOCO,
                        "'" + (folder / file).string() + "' --steps 300 --drive " + drive) == 0);
    CHECK(example.figure("unconverged_steps") == 0);
    CHECK(example.figure("max_limit_violation_rad") < 0.01);
  }
}

#endif
