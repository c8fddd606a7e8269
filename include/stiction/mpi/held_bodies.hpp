// A copy of the bodies that a rank holds, in which the ghosts have their owners' masses and
// velocities. The user's bodies stay as they are until store().
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "stiction/mpi/detail/halo.hpp"
#include "stiction/mpi/detail/sharing.hpp"
#include "stiction/problem/detail/input.hpp"
#include "stiction/problem/problem.hpp"

namespace stiction {

namespace mpi {

/// Names a body across ranks. One rank owns it, and others may hold it as a ghost.
struct BodyId {
  std::uint64_t id = 0;
  bool ghost = false;
};

}  // namespace mpi

namespace detail::distributed {

template <class MyBody>
class LocalBodies {
  using Mass = MassOf<MyBody>;
  using T = typename Mass::Number;
  static constexpr int dof = Mass::dof;
  static constexpr int mass_numbers = numbers_in<Mass, T>;
  using MassNumbers = Vec<T, mass_numbers>;

 public:
  std::vector<Body<Mass>> bodies;
  Sharing sharing;
  /// How many ranks sweep body i, at i + 1. It is 1 for a body that is not split.
  std::vector<int> copies;

  /// Reads and checks what needs no other rank.
  template <class P>
  Status load(P& problem, const auto& given, std::span<const mpi::BodyId> ids) {
    const int count = Access<MyBody>::size(given);
    if (std::ssize(ids) != count) return {Code::bad_size};
    ids_ = ids;
    bodies.resize(count);
    for (int i = 0; i < count; ++i) {
      if (ids[i].ghost) continue;
      bodies[i].mass = Access<MyBody>::mass(given, i);
      Vec<T, dof> velocity{};
      const Code code =
          read_body(bodies[i].mass, Access<MyBody>::velocity(given, i), velocity.entries);
      if (code != Code::ok) return {code, i};
      write_velocity(i, velocity.entries);
    }
    used_.assign(count + 1, false);
    return for_each_index<P::ConstraintTypes::size>(
        [&](auto kind) { return note_users(Inside::constraints<kind>(problem), kind); });
  }

  /// Collective. Finds who shares what, and fills in the ghosts.
  Fault connect(const Communicator& ranks) {
    const auto claim_of = [&](int i) {
      return Claim{ids_[i].id, ranks.rank(), i, ids_[i].ghost, moves(i), used_[i + 1]};
    };
    const Fault fault = Rendezvous::find(ranks, static_cast<int>(bodies.size()), claim_of, sharing);
    if (!fault.status) return fault;

    copies.assign(bodies.size() + 1, 1);
    for (const auto [peer, body] : sharing.among_users.in) {
      if (peer != ranks.rank()) ++copies[body + 1];
    }
    Halo<T, dof + mass_numbers> halo(ranks, sharing.from_owner);
    halo.start([&](int i, T* numbers) {
      read_velocity(i, numbers);
      std::copy_n(std::bit_cast<MassNumbers>(bodies[i].mass).entries, mass_numbers, numbers + dof);
    });
    halo.finish([&](int i, const T* numbers) {
      write_velocity(i, numbers);
      bodies[i].mass = std::bit_cast<Mass>(to_vec<T, mass_numbers>(numbers + dof));
    });
    return {};
  }

  /// Collective. Gives all who hold a body its new velocity.
  void store(const Communicator& ranks, auto& given) {
    Halo<T, dof> halo(ranks, sharing.to_others);
    halo.start([&](int i, T* numbers) { read_velocity(i, numbers); });
    halo.finish([&](int i, const T* numbers) { write_velocity(i, numbers); });
    for (int i = 0; i < std::ssize(bodies); ++i) {
      if (!ids_[i].ghost && !moves(i)) continue;
      auto velocity = Access<MyBody>::velocity(given, i);
      for (int k = 0; k < dof; ++k) velocity[k] = bodies[i].velocity[k];
      Access<MyBody>::set_velocity(given, i, velocity);
    }
  }

 private:
  template <class X>
  Status note_users(stiction::detail::Span<X> constraints, int kind) {
    const auto count = static_cast<int>(bodies.size());
    for (int i = 0; i < std::ssize(constraints); ++i) {
      if (!bodies_exist(constraints[i], count, count)) return {Code::bad_index, i, kind};
      const auto [a, b] = ends_of(constraints[i]).entries;
      used_[a + 1] = used_[b + 1] = true;
    }
    return {};
  }

  bool moves(int i) const { return responds(bodies[i].mass); }
  void read_velocity(int i, T* numbers) const {
    for (int k = 0; k < dof; ++k) numbers[k] = bodies[i].velocity[k];
  }
  void write_velocity(int i, const T* numbers) {
    for (int k = 0; k < dof; ++k) bodies[i].velocity[k] = numbers[k];
  }

  std::span<const mpi::BodyId> ids_;
  std::vector<bool> used_;
};

}  // namespace detail::distributed
}  // namespace stiction
