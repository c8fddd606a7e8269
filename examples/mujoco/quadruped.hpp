// A robot of 13 kg and 18 velocities: a free trunk, and four legs of three servos that hold a
// crouch.
#pragma once

#include <string>

/// Each servo's target is 0, so the crouch is in the placing of the links.
inline std::string leg_xml(const std::string& name, const std::string& hip) {
  return R"(
    <body pos=")" +
         hip + R"(">
      <joint name=")" +
         name + R"(_roll" axis="1 0 0"/>
      <joint name=")" +
         name + R"(_pitch"/>
      <geom fromto="0 0 0 -0.12 0 -0.15" mass="1"/>
      <body pos="-0.12 0 -0.15">
        <joint name=")" +
         name + R"(_knee"/>
        <geom fromto="0 0 0 0.12 0 -0.15" mass="0.2"/>
        <geom class="foot" name=")" +
         name + R"("/>
      </body>
    </body>)";
}

/// It starts 2 cm above the floor. Within the margin, MuJoCo reports a contact before it closes.
inline std::string quadruped_xml(double friction) {
  std::string legs, servos;
  for (const std::string end : {"front", "hind"}) {
    for (const std::string side : {"_left", "_right"}) {
      const std::string hip = std::string(end == "front" ? "0.22" : "-0.22") +
                              (side == "_left" ? " 0.12 0" : " -0.12 0");
      legs += leg_xml(end + side, hip);
      for (const char* joint : {"_roll", "_pitch", "_knee"}) {
        servos += "<position joint=\"" + end + side + joint + "\"/>";
      }
    }
  }
  return R"(
<mujoco>
  <option timestep="0.002"/>
  <default>
    <joint axis="0 1 0" armature="0.02"/>
    <position kp="120" kv="4"/>
    <geom type="capsule" size="0.015" conaffinity="0" margin="0.001" friction=")" +
         std::to_string(friction) + R"("/>
    <default class="foot"><geom type="sphere" size="0.025" pos="0.12 0 -0.15" mass="0.05"/></default>
  </default>
  <worldbody>
    <geom type="plane" size="0 0 1" conaffinity="1"/>
    <body pos="0 0 0.345">
      <freejoint/>
      <geom type="box" size="0.25 0.1 0.05" mass="8"/>)" +
         legs + R"(
    </body>
  </worldbody>
  <actuator>)" +
         servos + R"(</actuator>
</mujoco>)";
}
