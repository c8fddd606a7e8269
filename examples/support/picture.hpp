// A still picture of a frame, coloured by speed, as a PNG. It needs gnuplot, but no browser.
#pragma once

#include <string>

#include "support/scene.hpp"

namespace example {

void write_picture(const std::string& path, const Frame& frame, const std::string& title = {},
                   const View& view = {});

}  // namespace example
