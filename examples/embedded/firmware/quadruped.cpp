// Runs the quadruped, and writes its report to the debugger's console.
#include "../quadruped.hpp"

#include "board.hpp"

namespace {

quadruped::Scene scene;

}  // namespace

int main() { board::report(scene.run(board::timed)); }
