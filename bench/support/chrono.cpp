// Chrono's solvers on a scene, through the variables and constraints that its own contacts use.
// The argument is "bb" for Barzilai-Borwein, or PSOR's ω.
#include <chrono/solver/ChConstraintContactNormal.h>
#include <chrono/solver/ChSolverBB.h>
#include <chrono/solver/ChSolverPSOR.h>
#include <chrono/solver/ChVariablesBodyOwnMass.h>

#include "support/solver.hpp"

namespace {

using bench::Vec3;
using Tuple = chrono::ChConstraintTuple_1vars<6>;

class Chrono {
 public:
  Chrono(const bench::Scene& scene, const std::string& option)
      : scene_(&scene), bodies_(scene.bodies.size() + 1), contacts_(scene.contacts.size()) {
    if (option == "bb") {
      solver_ = std::make_unique<chrono::ChSolverBB>();
    } else {
      solver_ = std::make_unique<chrono::ChSolverPSOR>();
      solver_->SetOmega(std::stod(option));
    }
    solver_->SetTolerance(0);
    solver_->EnableWarmStart(false);

    bodies_[0].SetDisabled(true);
    for (std::size_t i = 0; i < scene.bodies.size(); ++i) {
      const bench::Body& body = scene.bodies[i];
      chrono::ChMatrix33<> inertia(0.0);
      for (int k = 0; k < 3; ++k) {
        inertia(k, k) = body.moments[k];
        bodies_[i + 1].Force()[k] = body.mass * body.free.linear[k];
        bodies_[i + 1].Force()[k + 3] = body.moments[k] * body.free.angular[k];
      }
      bodies_[i + 1].SetBodyMass(body.mass);
      bodies_[i + 1].SetBodyInertia(inertia);
    }
    for (std::size_t i = 0; i < contacts_.size(); ++i) {
      Rows& rows = contacts_[i];
      rows.normal.SetTangentialConstraintU(&rows.u);
      rows.normal.SetTangentialConstraintV(&rows.v);
      for (int k = 0; k < 3; ++k) {  // A constraint owns its tuples.
        rows[k].SetTuples(new Tuple(&bodies_[scene.contacts[i].a + 1]),
                          new Tuple(&bodies_[scene.contacts[i].b + 1]));
      }
    }
  }

  void reset() {}

  int solve(const bench::Request& request) {
    system_.BeginInsertion();
    for (auto& body : bodies_) system_.InsertVariables(&body);
    for (std::size_t i = 0; i < contacts_.size(); ++i) {
      const bench::Contact& contact = scene_->contacts[i];
      const auto frame = contact.frame();
      Rows& rows = contacts_[i];
      rows.normal.SetFrictionCoefficient(scene_->friction);
      rows.normal.SetRightHandSide(contact.gap / scene_->step);
      for (int k = 0; k < 3; ++k) {
        set_jacobian(rows[k].TupleA(), -frame[k], contact.arm_a);
        set_jacobian(rows[k].TupleB(), frame[k], contact.arm_b);
        system_.InsertConstraint(&rows[k]);
      }
    }
    system_.EndInsertion();
    solver_->SetMaxIterations(request.sweeps);
    solver_->Solve(system_);
    return solver_->GetIterations();
  }

  bench::Answer answer() {
    bench::Answer result;
    for (std::size_t i = 0; i < contacts_.size(); ++i) {
      Vec3 impulse{};
      for (int k = 0; k < 3; ++k) impulse[k] = contacts_[i][k].GetLagrangeMultiplier();
      result.impulses.push_back(
          stiction::detail::transposed_times(scene_->contacts[i].frame(), impulse));
    }
    for (std::size_t i = 1; i < bodies_.size(); ++i) {
      const auto v = bodies_[i].State();
      result.velocities.push_back({{v[0], v[1], v[2]}, {v[3], v[4], v[5]}});
    }
    return result;
  }

 private:
  struct Rows {
    chrono::ChConstraintContactNormal normal;
    chrono::ChConstraintContactTangential u, v;

    chrono::ChConstraintTwoTuples& operator[](int k) {
      if (k == 0) return normal;
      return k == 1 ? u : v;
    }
  };

  static void set_jacobian(chrono::ChConstraintTuple* tuple, const Vec3& axis, const Vec3& arm) {
    auto row = static_cast<Tuple*>(tuple)->Cq1();
    const Vec3 torque = cross(arm, axis);
    for (int k = 0; k < 3; ++k) {
      row[k] = axis[k];
      row[k + 3] = torque[k];
    }
  }

  const bench::Scene* scene_;
  std::vector<chrono::ChVariablesBodyOwnMass> bodies_;  ///< The ground first.
  std::vector<Rows> contacts_;
  chrono::ChSystemDescriptor system_;
  std::unique_ptr<chrono::ChIterativeSolverVI> solver_;
};

}  // namespace

int main(int argc, char** argv) {
  return bench::serve(bench::local<Chrono>(std::string(argc > 1 ? argv[1] : "1")));
}
