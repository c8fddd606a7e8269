// A checkpoint: a part from each rank, and an index that names them. docs/mpi.md gives the format.
//
// New parts get new names, and the index is replaced only once they are all written. Whenever a run
// is killed, the folder therefore holds a whole checkpoint, the old one or the new.
#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "silo/ranks/records.hpp"
#include "silo/ranks/together.hpp"
#include "stiction/io/replace_file.hpp"

namespace silo {

static_assert(std::endian::native == std::endian::little, "a checkpoint is little-endian");

/// One file of a checkpoint: the magic word, the version, some words, and a checksum of all those.
class WordFile {
 public:
  WordFile() { add(version); }

  explicit WordFile(const std::filesystem::path& path) : name_(path.string()) {
    const std::ifstream file(path, std::ios::binary);
    if (!file) refuse("cannot be opened");
    bytes_ = (std::ostringstream() << file.rdbuf()).str();
    if (!bytes_.starts_with(magic)) refuse("is not a checkpoint of the silo");
    if (const auto found = next<std::uint64_t>(); found != version) {
      refuse("has version " + std::to_string(found) + ", and this program reads version 1");
    }
    if (bytes_.size() < at_ + 8) refuse(damaged);
    std::uint64_t written = 0;
    std::memcpy(&written, &bytes_[bytes_.size() - 8], 8);
    bytes_.resize(bytes_.size() - 8);
    if (written != checksum()) refuse(damaged);
  }

  template <class X>
  void add(const X& item) {
    bytes_.append(reinterpret_cast<const char*>(&item), sizeof item);
  }
  template <class X>
  void add_list(const std::vector<X>& items) {
    add<std::uint64_t>(items.size());
    for (const X& item : items) add(item);
  }
  /// A part has a new name each time, so it takes its mode from the index.
  void write(const std::filesystem::path& path, const std::filesystem::path& index) const {
    WordFile sealed = *this;
    sealed.add(checksum());
    stiction::replace_file(path, sealed.bytes_, index);
  }

  template <class X>
  X next() {
    if (bytes_.size() - at_ < sizeof(X)) refuse(damaged);
    X item{};
    std::memcpy(&item, &bytes_[at_], sizeof item);
    at_ += sizeof item;
    return item;
  }
  template <class X>
  void append_list_to(std::vector<X>& items) {
    for (auto left = next<std::uint64_t>(); left > 0; --left) items.push_back(next<X>());
  }

  /// FNV-1a
  std::uint64_t checksum() const {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : bytes_) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return hash;
  }

  [[noreturn]] void refuse(const std::string& why) const {
    throw std::runtime_error(name_ + ' ' + why);
  }

 private:
  static constexpr std::string_view magic = "STICSILO";
  static constexpr std::uint64_t version = 1;
  static constexpr const char* damaged = "is cut short or damaged";

  std::string name_, bytes_{magic};
  std::size_t at_ = magic.size();
};

class Checkpoint {
 public:
  struct Header {
    std::int64_t spheres;
    double width, opening, slope;
    std::int64_t steps;
  };

  Checkpoint(const Ranks& ranks, const std::string& folder) : ranks_(&ranks), folder_(folder) {}

  /// Collective.
  void write(const Header& header, const Holdings& holdings) const {
    const bool leads = ranks_->rank() == 0;
    std::uint64_t generation = 1;
    together(*ranks_, [&] {
      if (!leads) return;
      std::filesystem::create_directories(folder_);
      for (const auto& file : std::filesystem::directory_iterator(folder_)) {
        generation = std::max(generation, generation_of(file).value_or(0) + 1);
      }
    });
    MPI_Bcast(&generation, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);

    WordFile part;
    part.add_list(holdings.pebbles);
    part.add_list(holdings.forces);
    part.add_list(holdings.discharged);
    together(*ranks_, [&] { part.write(part_path(generation, ranks_->rank()), index_path()); });
    const std::uint64_t checksum = part.checksum();
    std::vector<std::uint64_t> checksums(ranks_->size());
    MPI_Gather(&checksum, 1, MPI_UINT64_T, checksums.data(), 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);

    together(*ranks_, [&] {
      if (!leads) return;
      WordFile index;
      index.add(header);
      index.add(generation);
      index.add_list(checksums);
      index.write(index_path(), index_path());
      for (const auto& file : std::filesystem::directory_iterator(folder_)) {
        if (generation_of(file).value_or(generation) == generation) continue;
        std::filesystem::remove_all(file);
      }
    });
  }

  /// Collective. The parts are dealt out among the ranks, however many there now are.
  Header read(Holdings& holdings) const {
    Header header{};
    together(*ranks_, [&] {
      WordFile index(index_path());
      header = index.next<Header>();
      if (!possible(header)) index.refuse("describes no silo");
      const auto generation = index.next<std::uint64_t>();
      std::vector<std::uint64_t> checksums;
      index.append_list_to(checksums);
      for (int k = ranks_->rank(); k < std::ssize(checksums); k += ranks_->size()) {
        WordFile part(part_path(generation, k));
        if (part.checksum() != checksums[k]) part.refuse("belongs to another checkpoint");
        part.append_list_to(holdings.pebbles);
        part.append_list_to(holdings.forces);
        part.append_list_to(holdings.discharged);
        if (!std::ranges::all_of(holdings.pebbles, in_space))
          part.refuse("has a pebble that is nowhere");
      }
    });
    return header;
  }

 private:
  static constexpr std::string_view part_prefix = "silo.part.";

  static bool possible(const Header& h) {
    const auto finite = [](double x) { return std::isfinite(x); };
    return finite(h.width) && finite(h.opening) && finite(h.slope) && h.spheres > 0 &&
           h.spheres < 1 << 26 && h.steps >= 0 && h.steps < 1 << 30 && h.opening > 0 &&
           h.opening < h.width && h.slope >= 0 && h.slope < 90;
  }
  static bool in_space(const PebbleRecord& pebble) {
    return std::ranges::all_of(pebble.position, [](double x) { return std::isfinite(x); });
  }

  std::filesystem::path index_path() const { return folder_ / "silo.checkpoint"; }
  std::filesystem::path part_path(std::uint64_t generation, int rank) const {
    return folder_ /
           (std::string(part_prefix) + std::to_string(generation) + '.' + std::to_string(rank));
  }
  /// Of a part, or of what a killed run left of one.
  static std::optional<std::uint64_t> generation_of(const std::filesystem::path& file) {
    const std::string name = file.filename().string();
    std::uint64_t generation = 0;
    const bool is_part =
        name.starts_with(part_prefix) &&
        std::from_chars(&name[part_prefix.size()], name.data() + name.size(), generation).ec ==
            std::errc();
    return is_part ? std::optional(generation) : std::nullopt;
  }

  const Ranks* ranks_;
  std::filesystem::path folder_;
};

}  // namespace silo
