#include <doctest/doctest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

#include "io/fclib_samples.hpp"
#include "stiction/io/fclib_read.hpp"
#include "stiction/io/fclib_write.hpp"
#include "support/problems.hpp"

namespace {

namespace fclib = stiction::fclib;
using Eigen::VectorXd;

/// Runs the program in a folder of its own.
struct Session : test::Scratch {
  int solve(const std::string& arguments) {
    const std::string command =
        "cd '" + folder + "' && '" STICTION_EXAMPLE_SOLVE "' >log 2>&1 " + arguments;
    const int status = std::system(command.c_str());
    output = owner.read("log");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }
  bool said(const std::string& words) const { return output.find(words) != std::string::npos; }
  double figure(const std::string& name) const {
    REQUIRE(said("\n" + name + ": "));
    return std::stod(output.substr(output.find("\n" + name + ": ") + name.size() + 3));
  }

  std::string output;
};

/// One contact with W = I.
fclib::File slide(const VectorXd& q) {
  return {
      .mu = VectorXd::Constant(1, 0.5), .W = test::sparse(Eigen::MatrixXd::Identity(3, 3)), .q = q};
}

}  // namespace

TEST_CASE("each law gives its own answer, written over the input") {
  Session session;
  fclib::write(session.file, slide(VectorXd{{-0.0981, 6.0, 0.0}}));
  REQUIRE(session.solve("problem.hdf5 --out problem.hdf5") == 0);
  CHECK(fclib::read(session.file).solution->r.isApprox(VectorXd{{0.0981, -0.04905, 0.0}}, 1e-6));
  REQUIRE(session.solve("problem.hdf5 --law relaxed --out problem.hdf5") == 0);
  CHECK(fclib::read(session.file).solution->r.isApprox(VectorXd{{2.47848, -1.23924, 0.0}}, 1e-6));
}

TEST_CASE("every scheme in the help solves every form") {
  Session session;
  REQUIRE(session.solve("--help") == 0);
  const std::size_t first = session.output.find('{', session.output.find("--scheme")) + 1;
  std::istringstream list(session.output.substr(first, session.output.find('}', first) - first));
  int runs = 0;
  for (std::string scheme; std::getline(list, scheme, ',');) {
    for (const auto form : {fclib::Form::local, fclib::Form::global}) {
      for (const auto& [dimension, rolling] :
           {std::pair{2, false}, {3, false}, {3, true}, {5, true}}) {
        fclib::File file = test::random_file(form, dimension, 4, 2);
        if (rolling) file.mu_r = file.mu.reverse() / 10;
        fclib::write(session.file, file);
        const int status = session.solve("problem.hdf5 --law relaxed --scheme " + scheme);
        CHECK_MESSAGE(status == 0, session.output);
        CHECK(session.figure("residual") <= 1e-8);
        CHECK(session.figure("standard_error") <= 1e-8);
        ++runs;
      }
    }
  }
  CHECK(runs >= 24);
}

TEST_CASE("a disc in the plane slides and rolls against both bounds") {
  Session session;
  // The sizes would also fit a body in space, on a round cone.
  fclib::write(session.file, {.form = fclib::Form::global,
                              .mu = VectorXd::Constant(1, 0.5),
                              .mu_r = VectorXd::Constant(1, 0.125),
                              .M = test::sparse(Eigen::MatrixXd::Identity(6, 6)),
                              .H = test::sparse(Eigen::MatrixXd::Identity(6, 3)),
                              .f = VectorXd{{-1.0, 6.0, -2.0, 0.0, 0.0, 0.0}},
                              .w = VectorXd::Zero(3)});
  REQUIRE(session.solve("problem.hdf5 --out problem.hdf5") == 0);
  CHECK(fclib::read(session.file).solution->r.isApprox(VectorXd{{1.0, -0.5, 0.125}}, 1e-6));
}

TEST_CASE("--out writes through a link, and keeps the file's mode") {
  namespace fs = std::filesystem;
  Session session;
  fclib::write(session.file, slide(VectorXd{{-1.0, 0.0, 0.0}}));
  fs::permissions(session.file, fs::perms(0600));
  fs::create_symlink("problem.hdf5", session.owner / "link");
  REQUIRE(session.solve("link --out link") == 0);
  CHECK(fs::is_symlink(session.owner / "link"));
  CHECK(fs::status(session.file).permissions() == fs::perms(0600));
  CHECK(fclib::read(session.file).solution.has_value());
}

TEST_CASE("an empty --out and a full standard output are errors") {
  Session session;
  fclib::write(session.file, slide(VectorXd{{-1.0, 0.0, 0.0}}));
  CHECK(session.solve("problem.hdf5 --out ''") == 2);
  CHECK(session.said("--out: the name is empty"));
  for (const std::string arguments : {"problem.hdf5", "--help"}) {
    CHECK(session.solve(arguments + " >/dev/full") == 2);
    CHECK(session.said("solve: cannot write to standard output: No space left"));
  }
}

TEST_CASE("a saved problem with other cones is solved") {
  Session session;
  fclib::File file = slide(VectorXd{{-3.0, 2.0, -1.0}});
  file.dimension = 0;
  file.mu = {};
  file.blocks = {{"interval", 1, {-1, 1}}, {"free", 2, {}}};
  fclib::write(session.file, file);
  REQUIRE(session.solve("problem.hdf5 --out problem.hdf5") == 0);
  CHECK(fclib::read(session.file).solution->r.isApprox(VectorXd{{1.0, -2.0, 1.0}}));
}

TEST_CASE("an unsolved problem exits with 1, and bad input with 2 and no file") {
  Session session;
  fclib::File file = slide(VectorXd{{-1.0, 0.0, 0.0}});
  file.W.setZero();
  fclib::write(session.file, file);
  CHECK(session.solve("problem.hdf5 --time-limit 0.05") == 1);
  CHECK(session.said("status: not converged"));

  std::ofstream(session.owner / "text") << "text";
  for (const auto& [arguments, cause] : {std::pair{"absent", "absent: no such file"},
                                         {"text", "text: not an HDF5 file"},
                                         {"problem.hdf5 --tol nan", "--tol must be positive"},
                                         {"problem.hdf5 --time-limit -1", "--time-limit must be"},
                                         {"problem.hdf5 --law other", "--law"}}) {
    CHECK(session.solve(std::string(arguments) + " --out result") == 2);
    CHECK_MESSAGE(session.said(cause), session.output);
    CHECK_FALSE(std::filesystem::exists(session.owner / "result"));
  }
  CHECK(session.solve("problem.hdf5 --out absent/result") == 2);
}

TEST_CASE("public problems are solved under both laws, and reach the published objective") {
  if (!test::have_problems()) return;
  Session session;
  // The minima are Clarabel's, from the collection's index.
  for (const auto& [name, minimum] :
       {std::pair{"Box_Stacks-i0122-82-5", -2.320918201377509e-05},
        {"Spheres-i099-356-679", -2.084946581043091e+02},
        {"LMGC_100_PR_PerioBox-i00361-60-03000", -1.168364218784082e+05},
        {"NESpheres_30_1", -1.848272460134547e+03},
        {"CubeH8", -5.304733641581321e-08}}) {
    const std::string path = test::problems_folder() / "fclib" / (std::string(name) + ".hdf5");
    CAPTURE(path);
    CHECK(session.solve("'" + path + "' --tol 1e-6") == 0);
    REQUIRE(session.solve("'" + path + "' --tol 1e-6 --law relaxed --out problem.hdf5") == 0);

    // The objective is r'(u + q) / 2, where q is the u of the zero that no time at all leaves.
    const fclib::Solution x = *fclib::read(session.file).solution;
    REQUIRE(session.solve("'" + path + "' --time-limit 0 --out problem.hdf5") == 1);
    const VectorXd q = fclib::read(session.file).solution->u;
    CHECK(x.r.dot(x.u + q) / 2 / minimum == doctest::Approx(1).epsilon(1e-5));
  }
}

TEST_CASE("the default scheme solves every public problem under both laws") {
  if (!test::have_problems()) return;
  Session session;
  const auto files = test::problem_files("fclib", ".hdf5");
  REQUIRE_FALSE(files.empty());
  for (const auto& path : files) {
    for (const char* law : {"exact", "relaxed"}) {
      const int status = session.solve("'" + path.string() + "' --time-limit 500 --law " + law);
      CHECK_MESSAGE(status == 0, path.string(), session.output);
    }
  }
}
