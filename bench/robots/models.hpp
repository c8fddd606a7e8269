// The public robot models, and how each is moved.
#pragma once

#include <array>
#include <filesystem>
#include <string>

namespace bench {

struct Robot {
  const char *name, *file;
  double drive;
  int steps;
};

/// The first four are single robots.
inline constexpr std::array<Robot, 9> robots{
    {{"humanoid", "humanoid/humanoid.xml", 0, 1000},
     {"ant", "ant/ant.xml", 1, 1000},
     {"go1", "go1/scene_mjx_fullcollisions_flat_terrain.xml", 0.06, 1000},
     {"hand", "hand/hand/manipulate_block.xml", 0.7, 1000},
     {"pile", "humanoid/humanoid100.xml", 0, 500},
     {"cube", "cube/cube_3x3x3.xml", 1, 100},
     {"henge", "stonehenge/stonehenge.xml", 0, 500},
     {"pusht", "pusht/scene.xml", 1, 1000},
     {"xarm7", "xarm7/xarm7.xml", 0.3, 1500}}};
inline constexpr int single_robots = 4;

/// They lie beside the public problems.
inline std::string robots_folder() {
  return std::filesystem::path(STICTION_PROBLEMS).parent_path() / "robots";
}

}  // namespace bench
