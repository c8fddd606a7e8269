// Ends an example whose step failed, with the library's own words for the cause.
#pragma once

#include <stdexcept>

#include "stiction/core/status.hpp"

namespace example {

inline void require(const stiction::Status& status) {
  if (!status) throw std::runtime_error(status.message());
}

}  // namespace example
