// Builds or edits an HDF5 file in memory. Nothing reaches the disk before `save`.
#pragma once

#include <hdf5.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "stiction/io/detail/hdf5.hpp"
#include "stiction/io/replace_file.hpp"

namespace stiction::detail::hdf5 {

class Writer {
 public:
  /// Starts from the bytes of a file, or with none from an empty file.
  explicit Writer(std::string image)
      : image_(std::move(image)), links_(H5Pcreate(H5P_LINK_CREATE), failure) {
    file_.emplace(open(H5F_ACC_RDWR), failure);
    must(H5Pset_create_intermediate_group(links_, 1));
  }

  template <class T>
  void array(const std::string& name, const T* values, std::ptrdiff_t count) {
    const auto length = static_cast<hsize_t>(count);
    const Handle space(H5Screate_simple(1, &length, nullptr), failure);
    dataset(name, native_type<T>(), space, count == 0 ? nullptr : values);
  }

  void integer(const std::string& name, std::ptrdiff_t value) {
    const int narrow = static_cast<int>(value);
    array(name, &narrow, 1);
  }

  void text(const std::string& name, const std::string& value) {
    const Handle type(H5Tcopy(H5T_C_S1), failure);
    must(H5Tset_size(type, value.size() + 1));
    dataset(name, type, Handle(H5Screate(H5S_SCALAR), failure), value.c_str());
  }

  /// Removes a top-level entry, if it is there. A link is not followed.
  void remove(const std::string& name) {
    if (must(H5Lexists(*file_, name.c_str(), H5P_DEFAULT)) > 0) {
      must(H5Ldelete(*file_, name.c_str(), H5P_DEFAULT));
    }
  }

  /// Closes the file, so it is the last call.
  void save(const std::filesystem::path& path) {
    must(H5Fflush(*file_, H5F_SCOPE_GLOBAL));
    const std::size_t page = page_size();
    const hid_t file = *file_;
    must(H5Iinc_ref(file));  // So that it is closed here, where a failure is seen.
    file_.reset();
    must(H5Fclose(file));
    // A paged file ends on a whole page, which HDF5 fills up only on a disk.
    image_.resize((image_.size() + page - 1) / page * page);
    // The old file may be the only copy, so the new one has to open first.
    must(H5Fclose(open(H5F_ACC_RDONLY)));
    replace_file(path, image_);
  }

 private:
  static constexpr const char* failure = "HDF5 could not build the file";

  static std::size_t must(std::int64_t result) {
    if (result < 0) throw Fault(failure);
    return static_cast<std::size_t>(result);
  }

  /// 1 unless the file was created with pages.
  std::size_t page_size() const {
    const Handle creation(H5Fget_create_plist(*file_), failure);
    H5F_fspace_strategy_t strategy{};
    hsize_t size = 1;
    must(H5Pget_file_space_strategy(creation, &strategy, nullptr, nullptr));
    if (strategy == H5F_FSPACE_STRATEGY_PAGE) must(H5Pget_file_space_page_size(creation, &size));
    return static_cast<std::size_t>(size);
  }

  /// Makes HDF5 work in `image_` itself. H5Fget_file_image would leave out the user block, and
  /// cannot give the file as it is once closed.
  H5FD_file_image_callbacks_t in_place() {
    using Operation = H5FD_file_image_op_t;
    return {.image_malloc = [](std::size_t, Operation, void* image) -> void* {
              return static_cast<std::string*>(image)->data();
            },
            .image_memcpy = [](void* to, const void*, std::size_t, Operation, void*) { return to; },
            .image_realloc = [](void*, std::size_t size, Operation, void* image) -> void* {
              try {
                static_cast<std::string*>(image)->resize(size);
                return static_cast<std::string*>(image)->data();
              } catch (const std::exception&) {
                return nullptr;  // An exception must not cross HDF5's C code.
              }
            },
            .image_free = [](void*, Operation, void*) -> herr_t { return 0; },
            .udata_copy = [](void* image) { return image; },
            .udata_free = [](void*) -> herr_t { return 0; },
            .udata = &image_};
  }

  hid_t open(unsigned mode) {
    // HDF5 tells files in memory apart by name, and looks for that name on the disk first.
    static std::atomic<unsigned> count = 0;
    const std::string name = "/dev/null/" + std::to_string(count++);
    const Handle access(H5Pcreate(H5P_FILE_ACCESS), failure);
    must(H5Pset_fapl_core(access, 1, false));  // Growing by single bytes leaves no padding.
    H5FD_file_image_callbacks_t callbacks = in_place();
    must(H5Pset_file_image_callbacks(access, &callbacks));
    if (image_.empty()) return H5Fcreate(name.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access);
    must(H5Pset_file_image(access, image_.data(), image_.size()));
    return H5Fopen(name.c_str(), mode, access);
  }

  void dataset(const std::string& name, hid_t type, hid_t space, const void* values) {
    const Handle data(
        H5Dcreate2(*file_, name.c_str(), type, space, links_, H5P_DEFAULT, H5P_DEFAULT), failure);
    if (values != nullptr) must(H5Dwrite(data, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
  }

  Silence silence_;
  std::string image_;
  Handle links_;
  std::optional<Handle> file_;
};

}  // namespace stiction::detail::hdf5
