// Where a problem lies in its HDF5 file: what the reader and the writer agree on.
#pragma once

#include <array>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "stiction/io/fclib_file.hpp"

namespace stiction::detail {

struct FclibGroup {
  const char* name;
  fclib::Form form;
  bool rolling;
  int planar_rows;  ///< What `spacedim` may be; 0 if the group has none.
  int spatial_rows;
};

/// Cones beyond the standard's go in groups of another name, so no other reader mistakes them.
inline constexpr std::array<FclibGroup, 6> fclib_groups{{
    {"/fclib_local", fclib::Form::local, false, 2, 3},
    {"/fclib_global", fclib::Form::global, false, 2, 3},
    {"/fclib_local_rolling", fclib::Form::local, true, 3, 5},
    {"/fclib_global_rolling", fclib::Form::global, true, 3, 5},
    {"/stiction_local", fclib::Form::local, false, 0, 0},
    {"/stiction_global", fclib::Form::global, false, 0, 0},
}};

inline constexpr int fclib_extension_version = 1;

/// A matrix's `nz` has this value, or -1 for compressed columns. From 0 up it counts triplets.
inline constexpr int compressed_rows = -2;

/// Runs `action`, and turns what it throws into an fclib::Error that opens with the file's name.
template <class Action>
auto naming_file(const std::filesystem::path& path, const Action& action) {
  try {
    return action();
  } catch (const std::system_error& error) {
    throw fclib::Error(error.what());  // It names the file already.
  } catch (const std::runtime_error& error) {
    throw fclib::Error(path.string() + ": " + error.what());
  }
}

}  // namespace stiction::detail
