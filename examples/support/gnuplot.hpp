// gnuplot as a filter from commands to a PNG. It never sees a path, so any path is safe.
#pragma once

#include <string>

namespace example {

/// Runs the commands on a canvas of that size, and writes the picture to `path`.
void run_gnuplot(const std::string& path, int width, int height, const std::string& commands);

/// The text as a gnuplot string in which nothing is substituted.
std::string gnuplot_string(const std::string& text);

}  // namespace example
