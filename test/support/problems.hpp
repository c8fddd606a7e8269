// The public problem collections, which are not part of the project. Without them a test that
// asks for them is reported as skipped.
#pragma once

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <string_view>
#include <vector>

#ifndef STICTION_PROBLEMS
#define STICTION_PROBLEMS ""
#endif

namespace test {

inline bool skipped = false;

/// Marks the running test case as skipped. The caller then returns.
inline void skip(const char* reason) {
  std::printf("skipped: %s\n", reason);
  skipped = true;
}

/// The folder that holds fclib/ and lcp/, or an empty path.
inline std::filesystem::path problems_folder() { return STICTION_PROBLEMS; }

/// A test case that needs the collections starts with `if (!test::have_problems()) return;`.
inline bool have_problems() {
  if (problems_folder().empty()) skip("the CMake option STICTION_PROBLEMS is not set");
  return !problems_folder().empty();
}

/// The files of one collection with the given extension (".hdf5"), sorted.
inline std::vector<std::filesystem::path> problem_files(std::string_view collection,
                                                        std::string_view extension) {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(problems_folder() / collection)) {
    if (entry.path().extension() == extension) files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace test
