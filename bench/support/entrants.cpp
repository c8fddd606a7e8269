#include "support/entrants.hpp"

#include "support/library.hpp"

namespace bench {

using stiction::FixedPoint;
using stiction::RigidMass;

Entrant rigid_double() { return {"stiction_rigid_double", library<RigidMass<>>(FixedPoint{})}; }
Entrant same_graph() { return {"stiction_same_graph", library<RigidMass<>>(FixedPoint{}, true)}; }
Entrant list_order() {
  return {"stiction_list_order", library<RigidMass<>>(FixedPoint{stiction::K<stiction::Lower>})};
}
Entrant rigid_float() { return {"stiction_rigid_float", library<RigidMass<float>>(FixedPoint{})}; }
Entrant sphere_float() {
  return {"stiction_sphere_float", library<stiction::SphereMass<float>>(FixedPoint{})};
}

double bytes_a_sweep_reads(const Scene& scene) {
  namespace detail = stiction::detail;
  Library<RigidMass<>, FixedPoint<>> engine(scene, FixedPoint{});
  engine.add_contacts();
  detail::Arena arena(detail::Inside::workspace(engine.problem));
  detail::OperatorFor<decltype(engine.problem), detail::PlanOf<FixedPoint<>>, detail::Form::lanes>
      delassus({arena, {}});
  const stiction::Status status = delassus.place(engine.problem, std::tie(engine.bodies), {});
  if (!status) throw std::runtime_error(status.message());

  std::size_t bytes = delassus.state().all.size_bytes() + delassus.bodies<0>().masses.size_bytes();
  delassus.for_each_batch<0>(
      [&]<class Group>(const Group&, int) { bytes += sizeof(typename Group::Batch); });
  return static_cast<double>(bytes);
}

Entrant chrono_psor() { return {"chrono_psor", remote(STICTION_PEER_CHRONO, "1")}; }
Entrant chrono_barzilai_borwein() { return {"chrono_bb", remote(STICTION_PEER_CHRONO, "bb")}; }
Entrant bullet_float() { return {"bullet_float", remote(STICTION_PEER_BULLET_FLOAT), Model::box}; }
Entrant bullet_double() {
  return {"bullet_double", remote(STICTION_PEER_BULLET_DOUBLE), Model::box};
}

}  // namespace bench
