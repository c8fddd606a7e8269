// A file is written beside its place and renamed into it, so a reader sees the old or the new.
#pragma once

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

namespace stiction::detail {

/// Throws std::system_error, which names the file and the cause.
inline void replace_file(const std::filesystem::path& path, std::string_view content) {
  const auto last_error = [] { return std::error_code(errno, std::generic_category()); };
  std::string partial;
  std::FILE* file = nullptr;
  // The exclusive mode keeps two writers of one path out of each other's file.
  for (int attempt = 0; file == nullptr; ++attempt) {
    partial = path.string() + ".partial" + std::to_string(attempt);
    file = std::fopen(partial.c_str(), "wbx");
    if (file == nullptr && errno != EEXIST) {
      const std::error_code error = last_error();
      throw std::system_error(error, "cannot write " + path.string());
    }
  }
  std::error_code error;
  if (!content.empty() && std::fwrite(content.data(), content.size(), 1, file) != 1) {
    error = last_error();
  }
  if (std::fclose(file) != 0 && !error) error = last_error();
  if (!error) std::filesystem::rename(partial, path, error);
  if (error) {
    static_cast<void>(std::remove(partial.c_str()));
    throw std::system_error(error, "cannot write " + path.string());
  }
}

}  // namespace stiction::detail
