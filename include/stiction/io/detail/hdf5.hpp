// The little of HDF5 that problem files need: flat arrays and strings, found by path. A file is
// not trusted: every length is held against the file's size and a budget before it is allocated.
#pragma once

#include <hdf5.h>

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <type_traits>
#include <vector>

namespace stiction::detail::hdf5 {

/// Thrown without the file's name, which the public functions add.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Owns an identifier of any kind.
class Handle {
 public:
  Handle(hid_t id, const std::string& complaint) : id_(id) {
    if (id < 0) throw Fault(complaint);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// Keeps HDF5 from printing its error stack, and then gives the caller's setting back.
class Silence {
 public:
  Silence() {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence() { H5Eset_auto2(H5E_DEFAULT, printer_, data_); }

 private:
  H5E_auto2_t printer_ = nullptr;
  void* data_ = nullptr;
};

template <class T>
hid_t native_type() {
  static_assert(std::is_same_v<T, double> || std::is_same_v<T, int>);
  return std::is_same_v<T, double> ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT;
}

class Reader {
 public:
  Reader(const std::filesystem::path& path, std::size_t budget)
      : path_(path),
        file_(open(path), "the HDF5 file is damaged, or locked by a writer"),
        limit_(budget),
        budget_(budget) {
    H5Fget_filesize(file_, &file_bytes_);
  }

  /// All the bytes of the file.
  std::string image() const {
    H5Fflush(file_, H5F_SCOPE_LOCAL);  // The program may also have it open for writing.
    std::string bytes(std::filesystem::file_size(path_), '\0');
    if (!std::ifstream(path_, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
      throw Fault("it could not be read to its end");
    }
    return bytes;
  }

  /// `name` is an absolute path. No link on the way may lead to another file.
  bool has(const std::string& name) const {
    for (std::size_t end = 0; end != std::string::npos;) {
      end = name.find('/', end + 1);
      const std::string part = name.substr(0, end);
      const htri_t exists = H5Lexists(file_, part.c_str(), H5P_DEFAULT);
      if (exists == 0) return false;
      H5L_info_t link{};
      if (exists < 0 || H5Lget_info(file_, part.c_str(), &link, H5P_DEFAULT) < 0) {
        throw Fault(damaged(part));
      }
      if (link.type != H5L_TYPE_HARD) throw Fault(part + " is a link, and links are not followed");
    }
    return true;
  }

  /// Counts memory that is about to be allocated against the budget.
  void spend(const std::string& name, std::size_t count, std::size_t bytes_each) {
    if (count > budget_ / bytes_each) {
      throw Fault(name + ", with " + std::to_string(count) + " entries, takes the problem over " +
                  "the limit of " + std::to_string(limit_) + " bytes");
    }
    budget_ -= count * bytes_each;
  }

  /// The entries that an array claims to have. Nothing is read.
  std::ptrdiff_t length(const std::string& name) const {
    return static_cast<std::ptrdiff_t>(Dataset(*this, name).length);
  }

  template <class T>
  std::vector<T> array(const std::string& name) {
    const Dataset set(*this, name);
    const H5T_class_t kind = H5Tget_class(set.type);
    if (kind != H5T_INTEGER && (kind != H5T_FLOAT || std::is_integral_v<T>)) {
      throw Fault(name + " does not hold " + (std::is_integral_v<T> ? "integers" : "numbers"));
    }
    spend(name, set.length, sizeof(T));
    std::vector<T> values(set.length);
    if (!values.empty()) set.read(native_type<T>(), values.data());
    return values;
  }

  int integer(const std::string& name) {
    if (length(name) != 1) throw Fault(name + " is not a single integer");
    return array<int>(name)[0];
  }

  /// The bytes up to the first zero, in whatever encoding. An absent string is empty.
  std::string text(const std::string& name) {
    if (!has(name)) return {};
    const Dataset set(*this, name);
    if (set.length == 0) return {};
    if (H5Tget_class(set.type) != H5T_STRING || set.length != 1) {
      throw Fault(name + " is not a string");
    }
    if (H5Tis_variable_str(set.type) > 0) {
      char* bytes = nullptr;
      set.read(set.type, static_cast<void*>(&bytes));
      std::string result = bytes == nullptr ? "" : bytes;
      H5free_memory(bytes);
      spend(name, result.size(), 1);
      return result;
    }
    spend(name, H5Tget_size(set.type), 1);
    std::string result(H5Tget_size(set.type), '\0');
    set.read(set.type, result.data());
    return result.substr(0, result.find('\0'));
  }

 private:
  static std::string damaged(const std::string& name) { return name + " is damaged"; }

  static hid_t open(const std::filesystem::path& path) {
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(path, error);
    if (status.type() == std::filesystem::file_type::not_found) throw Fault("no such file");
    if (error) throw Fault(error.message());
    if (!std::filesystem::is_regular_file(status)) throw Fault("not a regular file");
    if (!std::ifstream(path)) throw Fault("no permission to read it");
    if (H5Fis_hdf5(path.string().c_str()) <= 0) throw Fault("not an HDF5 file");
    const hid_t file = H5Fopen(path.string().c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file >= 0) return file;
    bool truncated = false;
    const auto note = [](unsigned /*depth*/, const H5E_error2_t* entry, void* found) -> herr_t {
      if (entry->min_num == H5E_TRUNCATED) *static_cast<bool*>(found) = true;
      return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, note, &truncated);
    if (truncated) throw Fault("the HDF5 file is truncated");
    return file;
  }

  struct Dataset {
    Dataset(const Reader& reader, const std::string& path)
        : name(path),
          data(reader.has(path) ? H5Dopen2(reader.file_, path.c_str(), H5P_DEFAULT)
                                : throw Fault(path + " is missing"),
               path + " is not a dataset, or is damaged"),
          type(H5Dget_type(data), damaged(path)) {
      const Handle space(H5Dget_space(data), damaged(name));
      const Handle layout(H5Dget_create_plist(data), damaged(name));
      const hssize_t points = H5Sget_simple_extent_npoints(space);
      const std::size_t bytes_each = H5Tget_size(type);
      if (points < 0 || bytes_each == 0) throw Fault(damaged(name));
      length = static_cast<std::size_t>(points);
      if (H5Pget_external_count(layout) != 0 || H5Pget_layout(layout) == H5D_VIRTUAL) {
        throw Fault(name + " keeps its data in another file");
      }
      // Only a compressed array can be larger than its file.
      if (H5Pget_nfilters(layout) <= 0 && length > reader.file_bytes_ / bytes_each) {
        throw Fault(name + " claims " + std::to_string(length) + " entries, more than a file of " +
                    std::to_string(reader.file_bytes_) + " bytes holds");
      }
    }

    void read(hid_t as, void* into) const {
      if (H5Dread(data, as, H5S_ALL, H5S_ALL, H5P_DEFAULT, into) < 0) throw Fault(damaged(name));
    }

    std::string name;
    Handle data;
    Handle type;
    std::size_t length = 0;
  };

  Silence silence_;
  std::filesystem::path path_;
  Handle file_;
  hsize_t file_bytes_ = 0;
  std::size_t limit_;
  std::size_t budget_;
};

}  // namespace stiction::detail::hdf5
