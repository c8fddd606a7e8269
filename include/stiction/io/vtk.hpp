// Bodies as points for ParaView: a VTK XML file (.vtu) a moment, and a .pvd file that gives them
// their times. Every file is replaced in one step. Bad input throws std::invalid_argument, and a
// failed write std::system_error; both name the cause.
#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stiction/io/replace_file.hpp"

namespace stiction::detail {

inline std::string xml_attribute(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ') {
      throw std::invalid_argument("VTK: a control character in the name " + std::string(text));
    }
    const bool markup = c == '&' || c == '<' || c == '>' || c == '"';
    quoted += markup ? "&#" + std::to_string(int{c}) + ';' : std::string(1, c);
  }
  return quoted + '"';
}

inline std::string vtk_opening(const std::string& type) {
  return "<?xml version=\"1.0\"?>\n<VTKFile type=\"" + type +
         R"(" version="1.0" header_type="UInt64" byte_order=")" +
         (std::endian::native == std::endian::little ? "LittleEndian" : "BigEndian") + "\">\n<" +
         type + ">\n";
}

/// Adds the values to the file's binary tail, and returns the element that points to them.
template <class Value>
std::string vtk_array(std::string& tail, const std::string& type, const std::string& name,
                      int components, const std::vector<Value>& values) {
  const std::string offset = std::to_string(tail.size());
  const std::uint64_t bytes = values.size() * sizeof(Value);
  tail.append(reinterpret_cast<const char*>(&bytes), sizeof bytes);
  if (bytes > 0) tail.append(reinterpret_cast<const char*>(values.data()), bytes);
  return "<DataArray type=\"" + type + "\" Name=" + xml_attribute(name) + " NumberOfComponents=\"" +
         std::to_string(components) + R"(" format="appended" offset=")" + offset + "\"/>\n";
}

}  // namespace stiction::detail

namespace stiction::vtk {

/// A copy of the caller's data, which it reads through functions of a point's index. A vector is
/// anything with size() and a subscript; a planar one gets z = 0.
class Points {
 public:
  template <std::invocable<int> PositionOf>
  Points(std::size_t count, PositionOf position_of) : count_(count) {
    if (count > INT32_MAX) throw std::invalid_argument("VTK: too many points");
    vector("position", position_of);
  }

  template <std::invocable<int> RadiusOf>
  Points& radius(RadiusOf radius_of) {
    return scalar("radius", radius_of);
  }

  template <std::invocable<int> VelocityOf>
  Points& velocity(VelocityOf velocity_of) {
    return vector("velocity", velocity_of);
  }

  /// A quaternion with w(), x(), y() and z(), such as Eigen's. It is stored in that order.
  template <std::invocable<int> QuaternionOf>
  Points& orientation(QuaternionOf quaternion_of) {
    return add("orientation", [&](int i) {
      const auto& q = quaternion_of(i);
      return std::array{q.w(), q.x(), q.y(), q.z()};
    });
  }

  template <std::invocable<int> ValueOf>
  Points& scalar(const std::string& name, ValueOf value_of) {
    return add(name, [&](int i) { return std::array{value_of(i)}; });
  }

  template <std::invocable<int> VectorOf>
  Points& vector(const std::string& name, VectorOf vector_of) {
    return add(name, [&](int i) {
      const auto& given = vector_of(i);
      const auto size = static_cast<int>(given.size());
      if (size != 2 && size != 3) throw std::invalid_argument("VTK: " + name + " is not 2D or 3D");
      std::array<double, 3> padded{};
      for (int k = 0; k < size; ++k) padded[k] = static_cast<double>(given[k]);
      return padded;
    });
  }

  /// ParaView expects the extension .vtu. The folder must exist.
  void write(const std::filesystem::path& path) const {
    const std::string count = std::to_string(count_);
    std::string tail;
    std::string text = detail::vtk_opening("UnstructuredGrid") + "<Piece NumberOfPoints=\"" +
                       count + "\" NumberOfCells=\"" + count + "\">\n<Points>\n";
    for (const Field& field : fields_) {
      text += detail::vtk_array(tail, "Float64", field.name, field.components, field.values);
      if (&field == &fields_.front()) text += "</Points>\n<PointData>\n";
    }
    // Each point is a cell of type 1, a vertex, so that it shows without a filter.
    text += "</PointData>\n<Cells>\n";
    std::vector<std::int32_t> indices(count_);
    for (const int first : {0, 1}) {
      for (std::size_t i = 0; i < count_; ++i) indices[i] = static_cast<std::int32_t>(i) + first;
      text += detail::vtk_array(tail, "Int32", first == 0 ? "connectivity" : "offsets", 1, indices);
    }
    text += detail::vtk_array(tail, "UInt8", "types", 1, std::vector<std::uint8_t>(count_, 1));
    text += "</Cells>\n</Piece>\n</UnstructuredGrid>\n<AppendedData encoding=\"raw\">\n_";
    detail::replace_file(path, text.append(tail).append("\n</AppendedData>\n</VTKFile>\n"));
  }

 private:
  struct Field {
    std::string name;
    int components;
    std::vector<double> values;
  };

  template <class ArrayOf>
  Points& add(const std::string& name, ArrayOf array_of) {
    if (name.empty()) throw std::invalid_argument("VTK: a field has no name");
    for (const Field& field : fields_) {
      if (field.name == name) throw std::invalid_argument("VTK: two fields are named " + name);
    }
    Field field{name, static_cast<int>(std::tuple_size_v<decltype(array_of(0))>), {}};
    field.values.reserve(count_ * field.components);
    for (int i = 0; i < static_cast<int>(count_); ++i) {
      for (const auto value : array_of(i)) {
        field.values.push_back(static_cast<double>(value));
        if (std::isfinite(field.values.back())) continue;
        throw std::invalid_argument("VTK: the " + name + " of point " + std::to_string(i) +
                                    " is not finite");
      }
    }
    fields_.push_back(std::move(field));
    return *this;
  }

  std::size_t count_;
  std::vector<Field> fields_;
};

/// For the path run/pile.pvd, the moments go to run/pile/0.vtu, run/pile/1.vtu and so on. The index
/// is rewritten after each, so a run that is cut short can still be opened.
class Series {
 public:
  explicit Series(std::filesystem::path path) : path_(std::move(path)) {
    if (path_.extension() != ".pvd") {
      throw std::invalid_argument("VTK: " + path_.string() + " does not end in .pvd");
    }
  }

  /// Times must increase. Creates the folders.
  void add(double time, const Points& points) {
    if (!std::isfinite(time) || (count_ > 0 && time <= last_time_)) {
      throw std::invalid_argument("VTK: a time in " + path_.string() +
                                  " is not finite, or not after the one before");
    }
    const std::filesystem::path file = path_.stem() / (std::to_string(count_) + ".vtu");
    std::array<char, 32> digits{};
    std::to_chars(digits.data(), digits.data() + digits.size() - 1, time);
    std::string entries = entries_ + "<DataSet timestep=\"" + digits.data() +
                          "\" file=" + detail::xml_attribute(file.generic_string()) + "/>\n";
    std::filesystem::create_directories(path_.parent_path() / path_.stem());
    points.write(path_.parent_path() / file);
    detail::replace_file(
        path_, detail::vtk_opening("Collection") + entries + "</Collection>\n</VTKFile>\n");
    entries_ = std::move(entries);
    last_time_ = time;
    ++count_;
  }

 private:
  std::filesystem::path path_;
  std::string entries_;
  double last_time_ = 0;
  int count_ = 0;
};

}  // namespace stiction::vtk
