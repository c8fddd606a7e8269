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
  auto plan = detail::plan_of(FixedPoint{});
  detail::Arena arena(detail::Inside::workspace(engine.problem));
  detail::PackedFor<decltype(engine.problem), decltype(plan), stiction::Wide<double>> packed;
  const stiction::Status status =
      packed.place(arena, engine.problem, std::tie(engine.bodies), {.coloured = true});
  if (!status) throw std::runtime_error(status.message());

  const auto& group = boost::hana::at_c<0>(packed.groups());
  using Batch = std::remove_cvref_t<decltype(group)>::Batch;
  return static_cast<double>(group.schedule.batches * sizeof(Batch) +
                             packed.state().all.size_bytes() +
                             boost::hana::at_c<0>(packed.sets()).masses.size_bytes());
}

Entrant chrono_psor() { return {"chrono_psor", remote(STICTION_PEER_CHRONO, "1")}; }
Entrant chrono_barzilai_borwein() { return {"chrono_bb", remote(STICTION_PEER_CHRONO, "bb")}; }
Entrant bullet_float() { return {"bullet_float", remote(STICTION_PEER_BULLET_FLOAT), Model::box}; }
Entrant bullet_double() {
  return {"bullet_double", remote(STICTION_PEER_BULLET_DOUBLE), Model::box};
}

}  // namespace bench
