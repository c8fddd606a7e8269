#include <doctest/doctest.h>

#include <cstdlib>
#include <fstream>
#include <functional>
#include <iterator>
#include <limits>
#include <string>
#include <vector>

extern "C" {
#include <fclib.h>
}

#include "io/fclib_samples.hpp"
#include "stiction/io/fclib_read.hpp"
#include "stiction/io/fclib_write.hpp"
#include "support/problems.hpp"

namespace {

namespace fclib = stiction::fclib;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using fclib::Form;
using test::check_refused;
using test::dense;
using test::random_file;
using test::Scratch;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

bool same(const MatrixXd& a, const MatrixXd& b) {
  if (a.size() == 0 && b.size() == 0) return true;
  return a.rows() == b.rows() && a.cols() == b.cols() && a == b;
}

void check_same(const fclib::Solution& a, const fclib::Solution& b) {
  CHECK((same(a.r, b.r) && same(a.u, b.u) && same(a.v, b.v) && same(a.l, b.l)));
}

void check_same(const fclib::File& a, const fclib::File& b) {
  using F = fclib::File;
  CHECK((a.form == b.form && a.dimension == b.dimension && a.blocks == b.blocks));
  CHECK((a.title == b.title && a.description == b.description && a.math_info == b.math_info));
  for (const auto x : {&F::mu, &F::mu_r, &F::q, &F::s, &F::f, &F::w, &F::b})
    CHECK(same(a.*x, b.*x));
  for (const auto x : {&F::W, &F::V, &F::R, &F::M, &F::H, &F::G}) {
    CHECK(same(dense(a.*x), dense(b.*x)));
  }
  REQUIRE(a.solution.has_value() == b.solution.has_value());
  if (a.solution) check_same(*a.solution, *b.solution);
  REQUIRE(a.guesses.size() == b.guesses.size());
  for (std::size_t i = 0; i < a.guesses.size(); ++i) check_same(a.guesses[i], b.guesses[i]);
}

fclib::Solution random_solution(const fclib::File& file) {
  return {test::random_vector(file.rows()), test::random_vector(file.rows()),
          test::random_vector(file.coordinates()), test::random_vector(file.bilateral_rows())};
}

std::string bytes_of(const std::string& path) {
  std::ifstream in(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

/// Changes a file on disk through HDF5 itself.
class Editor {
 public:
  explicit Editor(const std::string& path)
      : file_(H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT), "cannot edit") {}
  hid_t id() const { return file_; }

  void remove(const std::string& name) const {
    if (H5Lexists(file_, name.c_str(), H5P_DEFAULT) > 0)
      H5Ldelete(file_, name.c_str(), H5P_DEFAULT);
  }
  /// Without values, the array has a length and no storage.
  void put(const std::string& name, hid_t type, hsize_t length, const void* values,
           hid_t layout = H5P_DEFAULT) const {
    remove(name);
    const Handle space(H5Screate_simple(1, &length, nullptr), "space");
    const Handle data(
        H5Dcreate2(file_, name.c_str(), type, space, H5P_DEFAULT, layout, H5P_DEFAULT), name);
    if (values != nullptr) H5Dwrite(data, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values);
  }
  void integers(const std::string& name, const std::vector<int>& values) const {
    put(name, H5T_NATIVE_INT, values.size(), values.data());
  }
  void reals(const std::string& name, const std::vector<double>& values) const {
    put(name, H5T_NATIVE_DOUBLE, values.size(), values.data());
  }
  void matrix(const std::string& name, int nz, const std::vector<int>& p, const std::vector<int>& i,
              const std::vector<double>& x) const {
    integers(name + "/nz", {nz});
    integers(name + "/nzmax", {1000000000});
    integers(name + "/p", p);
    integers(name + "/i", i);
    reals(name + "/x", x);
  }

  using Handle = stiction::detail::hdf5::Handle;

 private:
  Handle file_;
};

/// One planar contact on one particle, after an edit.
fclib::File read_edited(const std::function<void(const Editor&)>& edit) {
  const Scratch scratch;
  fclib::write(scratch.file, {.form = Form::global,
                              .dimension = 2,
                              .mu = VectorXd::Ones(1),
                              .M = test::sparse(MatrixXd::Identity(2, 2)),
                              .H = test::sparse(MatrixXd::Identity(2, 2)),
                              .f = VectorXd::Ones(2),
                              .w = VectorXd::Zero(2)});
  // H is in compressed columns and M in triplets, so that edits reach both formats.
  Editor(scratch.file).matrix("/fclib_global/H", -1, {0, 1, 2}, {0, 1}, {1, 1});
  edit(Editor(scratch.file));
  return fclib::read(scratch.file);
}

const std::string top = "/fclib_global";

fclib_matrix view(fclib::Matrix& a) {
  a.makeCompressed();
  return {static_cast<int>(a.nonZeros()),
          static_cast<int>(a.rows()),
          static_cast<int>(a.cols()),
          a.outerIndexPtr(),
          a.innerIndexPtr(),
          a.valuePtr(),
          -1,
          nullptr};
}

fclib::Matrix copy(const fclib_matrix* a) {
  REQUIRE(a != nullptr);
  // Siconos takes nz for the count of entries in some places, and nzmax in others.
  REQUIRE(a->nz == a->nzmax);
  MatrixXd result = MatrixXd::Zero(a->m, a->n);
  for (int k = 0; k < a->nz; ++k) result(a->i[k], a->p[k]) += a->x[k];
  return test::sparse(result);
}

VectorXd copy(const double* x, Eigen::Index size) { return Eigen::Map<const VectorXd>(x, size); }

}  // namespace

TEST_CASE("every form comes back from its file bit for bit") {
  const Scratch scratch;
  for (const Form form : {Form::local, Form::global}) {
    for (const int dimension : {2, 3, 5}) {
      for (const auto& [contacts, bilateral] : {std::pair{4, 0}, {4, 3}, {0, 0}, {0, 2}}) {
        fclib::File file = random_file(form, dimension, contacts, bilateral);
        file.title = "not UTF-8: \xff\xfe";
        file.math_info = "two\nlines";
        file.solution = random_solution(file);
        file.guesses = {random_solution(file), random_solution(file)};
        fclib::write(scratch.file, file);
        check_same(fclib::read(scratch.file), file);
      }
    }
  }
}

TEST_CASE("a planar rolling problem has spacedim 3 in the rolling group") {
  const Scratch scratch;
  for (const auto& [form, group] :
       {std::pair{Form::local, "/fclib_local"}, {Form::global, "/fclib_global"}}) {
    fclib::File file = random_file(form, 3, 2, 1);
    const std::string rolling = std::string(group) + "_rolling";
    fclib::write(scratch.file, file);
    H5Lmove(Editor(scratch.file).id(), group, H5L_SAME_LOC, rolling.c_str(), H5P_DEFAULT,
            H5P_DEFAULT);
    Editor(scratch.file).reals(rolling + "/vectors/mu_r", {0.25, 0});
    file.mu_r = VectorXd{{0.25, 0.0}};
    check_same(fclib::read(scratch.file), file);

    fclib::write(scratch.file, file);
    CHECK(H5Lexists(Editor(scratch.file).id(), group, H5P_DEFAULT) == 0);
    check_same(fclib::read(scratch.file), file);

    Editor(scratch.file).integers(rolling + "/spacedim", {4});
    check_refused([&] { fclib::read(scratch.file); }, "spacedim is 4, and must be 3 or 5");
    file.mu_r = VectorXd::Ones(1);
    check_refused([&] { fclib::check(file); }, "mu_r has 1 entries where the problem needs 2");
  }
}

TEST_CASE("cones beyond the standard's go in a versioned group of their own") {
  const Scratch scratch;
  fclib::File file = random_file(Form::local, 3, 3, 0);
  file.dimension = 0;
  file.mu = {};
  file.blocks = {{"interval", 1, {-std::numeric_limits<double>::infinity(), 2}},
                 {"elliptic", 3, {0.1, 0.2}},
                 {"free", 2, {}},
                 {"elliptic", 3, {0.3, 0.4}}};
  fclib::write(scratch.file, file);
  check_same(fclib::read(scratch.file), file);
  CHECK(H5Lexists(Editor(scratch.file).id(), "/fclib_local", H5P_DEFAULT) == 0);

  const auto read = [&] { fclib::read(scratch.file); };
  Editor(scratch.file).integers("/stiction_local/cones/kind", {0, 1, 3, 1});
  check_refused(read, "/stiction_local/cones/kind[2] is 3, outside [0, 3)");
  Editor(scratch.file).integers("/stiction_local/cones/2/parameters", {100'000'000});
  check_refused(read, "cones/2/parameters is 100000000, and the file has 6 in all");
  Editor(scratch.file).integers("/stiction_local/version", {2});
  check_refused(read, "version is 2, and this library reads 1");
}

TEST_CASE("libfclib reads what we write, as the triplets that Siconos needs") {
  const Scratch scratch;
  for (const Form form : {Form::local, Form::global}) {
    fclib::File ours = random_file(form, 3, 4, 2);
    ours.title = "a title";
    (form == Form::local ? ours.W : ours.H).prune([](auto, auto column, auto) {
      return column != 1;
    });
    (form == Form::local ? ours.R : ours.G).setZero();
    ours.solution = random_solution(ours);
    fclib::write(scratch.file, ours);

    fclib::File theirs{.form = form};
    if (form == Form::local) {
      fclib_local* p = fclib_read_local(scratch.file.c_str());
      REQUIRE(p != nullptr);
      theirs = {.dimension = p->spacedim,
                .mu = copy(p->mu, 4),
                .W = copy(p->W),
                .V = copy(p->V),
                .R = copy(p->R),
                .q = copy(p->q, 12),
                .s = copy(p->s, 2),
                .title = p->info->title};
      fclib_delete_local(p);
      std::free(p);  // libfclib frees the members only.
    } else {
      fclib_global* p = fclib_read_global(scratch.file.c_str());
      REQUIRE(p != nullptr);
      theirs = {.form = form,
                .dimension = p->spacedim,
                .mu = copy(p->mu, 4),
                .M = copy(p->M),
                .H = copy(p->H),
                .G = copy(p->G),
                .f = copy(p->f, p->M->m),
                .w = copy(p->w, 12),
                .b = copy(p->b, 2),
                .title = p->info->title};
      fclib_delete_global(p);
      std::free(p);
    }
    fclib_solution* x = fclib_read_solution(scratch.file.c_str());
    REQUIRE(x != nullptr);
    theirs.solution = {copy(x->r, 12), copy(x->u, 12), copy(x->v, ours.coordinates()),
                       copy(x->l, 2)};
    fclib_delete_solutions(x, 1);
    check_same(theirs, ours);
  }
}

TEST_CASE("we read what libfclib writes") {
  for (const Form form : {Form::local, Form::global}) {
    const Scratch scratch;
    const char* path = scratch.file.c_str();
    fclib::File a = random_file(form, 2, 5, 2);
    a.description = "a description";
    a.solution = random_solution(a);
    a.guesses = {*a.solution};
    fclib_info info{a.title.data(), a.description.data(), nullptr};
    const bool local = form == Form::local;
    fclib_matrix first = view(local ? a.W : a.M);
    fclib_matrix second = view(local ? a.V : a.H);
    fclib_matrix third = view(local ? a.R : a.G);
    if (local) {
      fclib_local p{&first, &second, &third, a.mu.data(), a.q.data(), a.s.data(), 2, &info};
      REQUIRE(fclib_write_local(&p, path) == 1);
    } else {
      fclib_global p{&first,     &second,    &third, a.mu.data(), a.f.data(),
                     a.b.data(), a.w.data(), 2,      &info};
      REQUIRE(fclib_write_global(&p, path) == 1);
    }
    fclib::Solution& s = *a.solution;
    fclib_solution x{s.v.data(), s.u.data(), s.r.data(), s.l.data()};
    REQUIRE(fclib_write_solution(&x, path) == 1);
    REQUIRE(fclib_write_guesses(1, &x, path) == 1);
    check_same(fclib::read(path), a);
  }
}

TEST_CASE("the three matrix formats agree, unsorted and with duplicates, zeros and spare room") {
  const auto stored = [](const char* name, int nz, const std::vector<int>& p,
                         const std::vector<int>& i, const std::vector<double>& x) {
    return read_edited([&](const Editor& e) { e.matrix(top + name, nz, p, i, x); });
  };
  const MatrixXd upper{{1, 5}, {0, 4}};
  CHECK(dense(stored("/H", 5, {1, 0, 1, 1, 0, 9}, {1, 0, 0, 0, 1, 9}, {4, 1, 2, 3, 0, 9}).H) ==
        upper);
  CHECK(dense(stored("/H", -1, {0, 1, 4}, {0, 1, 0, 0, 9}, {1, 4, 2, 3, 9}).H) == upper);
  CHECK(dense(stored("/H", -2, {0, 3, 4}, {1, 0, 1, 1}, {2, 1, 3, 4}).H) == upper);

  const MatrixXd symmetric{{9, 5}, {5, 4}};
  CHECK(dense(stored("/M", 4, {0, 1, 1, 0}, {0, 0, 1, 1}, {9, 5, 4, 0}).M) == symmetric);
  CHECK(dense(stored("/M", 3, {0, 0, 1}, {0, 1, 1}, {9, 5, 4}).M) == symmetric);
  const MatrixXd unsymmetric{{9, 5}, {1, 4}};
  CHECK(dense(stored("/M", 4, {0, 1, 1, 0}, {0, 0, 1, 1}, {9, 5, 4, 1}).M) == unsymmetric);
}

TEST_CASE("a faulty file is refused with the place and the cause") {
  const auto refused = [](const std::string& cause,
                          const std::function<void(const Editor&)>& edit) {
    check_refused([&] { read_edited(edit); }, cause);
  };
  const auto integers = [&](const char* name, const std::vector<int>& x, const char* cause) {
    refused(cause, [&](const Editor& e) { e.integers(top + name, x); });
  };
  const auto reals = [&](const char* name, const std::vector<double>& x, const char* cause) {
    refused(cause, [&](const Editor& e) { e.reals(top + name, x); });
  };
  integers("/spacedim", {4}, "spacedim is 4");
  integers("/spacedim", {}, "spacedim is not a single integer");
  integers("/H/m", {2000000000}, "sizes disagree: /fclib_global/H has 2000000000 rows");
  integers("/H/n", {-2}, "/H has -2 columns");
  integers("/H/nz", {-3}, "names no matrix format");
  integers("/H/nz", {2000000000}, "/H/p has 3 entries where the problem needs 2000000000");
  integers("/H/p", {0, 1}, "/H/p has 2 entries");
  integers("/H/p", {1, 1, 2}, "/H/p[0] is 1");
  integers("/H/p", {0, 2, 1}, "/H/p[2] is 1");
  integers("/H/p", {0, 1, -5}, "/H/p[2] is -5");
  integers("/H/p", {0, 1, 3}, "/H/i has 2 entries");
  integers("/H/i", {0, 2}, "index out of range: /fclib_global/H/i[1] is 2, outside [0, 2)");
  integers("/H/i", {-1, 0}, "/H/i[0] is -1");
  reals("/H/i", {0, 1}, "/H/i does not hold integers");
  reals("/H/x", {1}, "/H/x has 1 entries");
  reals("/M/x", {1, not_a_number}, "M[1, 1] is NaN");
  reals("/vectors/f", {1, std::numeric_limits<double>::infinity()}, "f[1] is infinite");
  reals("/vectors/mu", {not_a_number}, "mu[0] is NaN");
  reals("/vectors/mu", {-1}, "mu[0] is negative");
  reals("/vectors/w", {0, 0, 0}, "/vectors/w has 3 entries where the problem needs 2");
  reals("/vectors/b", {0}, "/G/m is missing");
  reals("/info/title", {0}, "title is not a string");
  refused("/H/p[0] is 2", [](const Editor& e) { e.matrix(top + "/H", 1, {2}, {0}, {1}); });
  refused("/vectors/f is missing", [](const Editor& e) { e.remove(top + "/vectors/f"); });
  refused("not an FCLIB file", [](const Editor& e) { e.remove(top); });
  refused("links are not followed", [](const Editor& e) {
    H5Lcreate_external("other.hdf5", "/", e.id(), "/solution", H5P_DEFAULT, H5P_DEFAULT);
  });
}

TEST_CASE("sizes are held against the file and the limit before anything is allocated") {
  constexpr hsize_t enormous = hsize_t{1} << 40;
  const std::string f = top + "/vectors/f";
  check_refused(
      [&] {
        read_edited([&](const Editor& e) { e.put(f, H5T_NATIVE_DOUBLE, enormous, nullptr); });
      },
      "/vectors/f claims 1099511627776 entries, more than a file of");

  const Editor::Handle compressed(H5Pcreate(H5P_DATASET_CREATE), "layout");
  const hsize_t chunk = 2;
  H5Pset_chunk(compressed, 1, &chunk);
  H5Pset_deflate(compressed, 1);
  const auto with_compressed = [&](hsize_t length, const double* values) {
    return read_edited(
        [&](const Editor& e) { e.put(f, H5T_NATIVE_DOUBLE, length, values, compressed); });
  };
  const VectorXd values{{3.0, 4.0}};
  CHECK(with_compressed(2, values.data()).f == values);
  check_refused([&] { with_compressed(enormous, nullptr); }, "over the limit of 1073741824 bytes");

  // Where the problem fixes a length, that is looked at first.
  for (const auto& [name, cause] : {std::pair{"/vectors/w", "where the problem needs 2"},
                                    {"/spacedim", "is not a single integer"}}) {
    const auto edit = [at = top + name, &compressed](const Editor& e) {
      e.put(at, H5T_NATIVE_INT, enormous, nullptr, compressed);
    };
    check_refused([&] { read_edited(edit); }, cause);
  }

  const Scratch scratch;
  fclib::write(scratch.file, random_file(Form::local, 3, 4, 0));
  check_refused([&] { fclib::read(scratch.file, {.bytes = 1000}); },
                "over the limit of 1000 bytes");
}

TEST_CASE("the count of guesses is held against those stored, even with no contacts") {
  const Scratch scratch;
  fclib::write(scratch.file, {.guesses = std::vector<fclib::Solution>(20)});
  CHECK(fclib::read(scratch.file).guesses.size() == 20);
  check_refused([&] { fclib::read(scratch.file, {.bytes = 1000}); }, "over the limit of 1000");
  for (const auto& [count, cause] :
       {std::pair{21, "number_of_guesses is 21, but /guesses/21 is missing"},
        {std::numeric_limits<int>::max(), "is 2147483647, but /guesses/21 is missing"},
        {-1, "number_of_guesses is negative"}}) {
    Editor(scratch.file).integers("/guesses/number_of_guesses", {count});
    check_refused([&] { fclib::read(scratch.file); }, cause);
  }
}

TEST_CASE("a missing, foreign or truncated file is named, and HDF5 prints nothing") {
  int printed = 0;
  const auto printer = [](hid_t /*stack*/, void* count) { return ++*static_cast<int*>(count); };
  H5Eset_auto2(H5E_DEFAULT, printer, &printed);

  const Scratch scratch;
  const auto read = [&] { fclib::read(scratch.file); };
  check_refused(read, scratch.file + ": no such file");
  check_refused([&] { fclib::read(scratch.folder); }, "not a regular file");
  std::ofstream(scratch.file) << "some text";
  check_refused(read, "not an HDF5 file");
  fclib::write(scratch.file, random_file(Form::local, 3, 4, 0));
  std::filesystem::resize_file(scratch.file, std::filesystem::file_size(scratch.file) - 1);
  check_refused(read, "truncated");
  std::filesystem::resize_file(scratch.file, 20);
  check_refused(read, "the HDF5 file is");
  CHECK(printed == 0);
  CHECK(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL) == 0);

  H5Fclose(-1);
  CHECK(printed == 1);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

TEST_CASE("a write that fails leaves the old file, and no other") {
  const Scratch scratch;
  fclib::File file = random_file(Form::global, 3, 2, 0);
  fclib::write(scratch.file, file);
  const std::string before = bytes_of(scratch.file);

  check_refused([&] { fclib::write(scratch.folder + "/absent/x.hdf5", file); }, "cannot write");
  check_refused([&] { fclib::write_solution(scratch.file, scratch.file, {}); },
                "solution/r has 0 entries");
  file.f[1] = not_a_number;
  check_refused([&] { fclib::write(scratch.file, file); }, "f[1] is NaN");
  CHECK(bytes_of(scratch.file) == before);
  CHECK(std::distance(std::filesystem::directory_iterator(scratch.folder), {}) == 1);
}

TEST_CASE("a solution can be written over its own file, which keeps all else") {
  const Scratch scratch;
  fclib::File file = random_file(Form::global, 3, 2, 1);
  file.solution = random_solution(file);
  fclib::write(scratch.file, file);
  Editor(scratch.file).reals("/notes", {1});
  Editor(scratch.file).reals(top + "/M/conditioning", {1});

  file.solution = random_solution(file);
  fclib::write_solution(scratch.file, scratch.file, *file.solution);
  check_same(fclib::read(scratch.file), file);
  for (const char* name : {"/notes", "/fclib_global/M/conditioning"}) {
    CHECK(H5Lexists(Editor(scratch.file).id(), name, H5P_DEFAULT) > 0);
  }
}

TEST_CASE("a new solution keeps the root's attributes, links, references and the user block") {
  using Handle = Editor::Handle;
  for (const bool newest_format : {false, true}) {
    const Scratch scratch;
    const std::string theirs = scratch.owner / "theirs.hdf5";
    fclib::File file = random_file(Form::global, 3, 2, 1);
    fclib::write(scratch.file, file);
    {
      const Handle creation(H5Pcreate(H5P_FILE_CREATE), "creation");
      const Handle access(H5Pcreate(H5P_FILE_ACCESS), "access");
      H5Pset_userblock(creation, 4096);
      if (newest_format) {
        H5Pset_libver_bounds(access, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST);
        H5Pset_file_space_strategy(creation, H5F_FSPACE_STRATEGY_PAGE, true, 1);
      }
      const Handle id(H5Fcreate(theirs.c_str(), H5F_ACC_EXCL, creation, access), "file");
      H5Ocopy(Editor(scratch.file).id(), top.c_str(), id, top.c_str(), H5P_DEFAULT, H5P_DEFAULT);
      H5Lcreate_soft(top.c_str(), id, "/latest", H5P_DEFAULT, H5P_DEFAULT);
      H5Lcreate_external("absent.hdf5", "/", id, "/mesh", H5P_DEFAULT, H5P_DEFAULT);
      hobj_ref_t mass{};
      H5Rcreate(&mass, id, "/fclib_global/M", H5R_OBJECT, -1);
      const Handle scalar(H5Screate(H5S_SCALAR), "space");
      H5Awrite(
          Handle(H5Acreate2(id, "mass", H5T_STD_REF_OBJ, scalar, H5P_DEFAULT, H5P_DEFAULT), ""),
          H5T_STD_REF_OBJ, &mass);
    }
    std::fstream(theirs, std::ios::in | std::ios::out | std::ios::binary) << "a header";
    const std::string before = bytes_of(theirs);

    std::uintmax_t first_size = 0;
    for (int round = 0; round < 10; ++round) {
      file.solution = random_solution(file);
      fclib::write_solution(round == 0 ? theirs : scratch.file, scratch.file, *file.solution);
      if (round == 0) first_size = std::filesystem::file_size(scratch.file);
    }
    CHECK(std::filesystem::file_size(scratch.file) < 2 * first_size);
    CHECK(bytes_of(theirs) == before);
    CHECK(bytes_of(scratch.file).starts_with("a header"));
    check_same(fclib::read(scratch.file), file);
    const Editor result(scratch.file);
    CHECK(H5Lexists(result.id(), "/latest", H5P_DEFAULT) > 0);
    CHECK(H5Lexists(result.id(), "/mesh", H5P_DEFAULT) > 0);
    hobj_ref_t mass{};
    H5Aread(Handle(H5Aopen(result.id(), "mass", H5P_DEFAULT), "no attribute"), H5T_STD_REF_OBJ,
            &mass);
    std::string name(32, '\0');
    H5Rget_name(result.id(), H5R_OBJECT, &mass, name.data(), name.size());
    CHECK(name.substr(0, name.find('\0')) == "/fclib_global/M");
  }
}

TEST_CASE("every public problem is read, with the contacts that its index lists") {
  if (!test::have_problems()) return;
  const std::string index = bytes_of(test::problems_folder() / "fclib/index.csv");
  const auto paths = test::problem_files("fclib", ".hdf5");
  CHECK(std::ssize(paths) == std::ranges::count(index, '\n') - 1);
  for (const auto& path : paths) {
    const fclib::File file = fclib::read(path);
    const std::string kind = file.form == Form::local ? ",local" : ",global";
    const std::string space = file.dimension == 5 ? "_rolling3" : std::to_string(file.dimension);
    const std::string line =
        path.filename().string() + kind + space + "d," + std::to_string(file.mu.size()) + ",";
    CHECK_MESSAGE(index.find(line) != std::string::npos, line);
  }
}
