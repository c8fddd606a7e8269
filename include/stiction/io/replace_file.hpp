// A file is written beside its place and renamed into it, so a reader sees the old or the new.
// Symbolic links are followed, and a file keeps its mode. A FIFO or a device is written into.
#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

namespace stiction {
namespace detail {

/// Where the chain of symbolic links ends. Nothing need be there yet.
inline std::filesystem::path link_target(std::filesystem::path path) {
  constexpr int most_links = 40;  // As on Linux.
  for (int links = 0; std::filesystem::is_symlink(path); ++links) {
    if (links == most_links) throw std::system_error(ELOOP, std::generic_category());
    path = path.parent_path() / std::filesystem::read_symlink(path);
  }
  return path;
}

/// A new folder beside a file, which only its owner can enter. The standard library cannot create
/// a file with a given mode, and whoever opened it before a chmod could go on reading it.
class PrivateFolder {
 public:
  explicit PrivateFolder(const std::filesystem::path& beside) {
    std::error_code error;
    for (int attempt = 0;; ++attempt) {
      // A name near the usual limit of 255 bytes has no room for the suffix.
      path_ = beside.filename().native().size() < 200 ? beside : beside.parent_path() / "file";
      path_ += ".partial" + std::to_string(attempt);
      if (std::filesystem::create_directory(path_, error)) break;
      if (error && error != std::errc::file_exists) throw std::system_error(error);
    }
    // This fails only where there are no modes to keep, as on FAT.
    std::filesystem::permissions(
        path_, std::filesystem::perms::group_all | std::filesystem::perms::others_all,
        std::filesystem::perm_options::remove, error);
  }
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

inline void write_and_close(std::ofstream& file, std::string_view content) {
  if (file.write(content.data(), std::ssize(content))) file.close();
  if (!file) throw std::system_error(errno, std::generic_category());
}

}  // namespace detail

/// The file gets the mode of `mode_from` if that exists, and otherwise keeps its own. Throws
/// std::system_error, which names the file and the cause.
inline void replace_file(const std::filesystem::path& path, std::string_view content,
                         const std::filesystem::path& mode_from) try {
  using namespace detail;
  namespace fs = std::filesystem;
  if (path.empty()) throw std::system_error(EINVAL, std::generic_category());
  const fs::path target = link_target(path);
  if (fs::exists(path) && !fs::is_regular_file(target)) {
    std::ofstream stream(path, std::ios::binary);
    write_and_close(stream, content);
    return;
  }
  const PrivateFolder folder(target);
  const fs::path partial = folder.path() / target.filename();
  const fs::file_status old = fs::status(fs::exists(mode_from) ? mode_from : path);
  std::ofstream file(partial, std::ios::binary);
  if (file && fs::is_regular_file(old)) {
    const fs::perms mode = old.permissions() & fs::perms::all;
    if (fs::status(partial).permissions() != mode) fs::permissions(partial, mode);
  }
  write_and_close(file, content);
  fs::rename(partial, target);
} catch (const std::system_error& error) {
  throw std::system_error(error.code(),
                          "cannot write " + (path.empty() ? "a file with no name" : path.string()));
}

inline void replace_file(const std::filesystem::path& path, std::string_view content) {
  replace_file(path, content, path);
}

}  // namespace stiction
