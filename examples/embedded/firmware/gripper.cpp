// Runs the gripper, and writes its report to the debugger's console.
#include "../gripper.hpp"

#include "board.hpp"

namespace {

gripper::Scene scene;

}  // namespace

int main() { board::report(scene.run(board::timed)); }
