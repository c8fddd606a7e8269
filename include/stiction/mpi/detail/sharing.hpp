// Who shares which body. Each id has a directory, the rank that it hashes to. Every rank tells the
// directories what it holds, and they answer with routes, so no rank sees more than its share of
// the ids.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "stiction/mpi/detail/communicator.hpp"
#include "stiction/mpi/detail/halo.hpp"

namespace stiction::detail::distributed {

/// What a rank says of one of its bodies.
struct Claim {
  std::uint64_t id;
  int rank, body;
  bool ghost;
  bool moves;  ///< Only the owner's word counts.
  bool used;   ///< By a constraint on this rank.
};

struct Sharing {
  Routes from_owner;   ///< To the ghosts, before the solve.
  Routes among_users;  ///< Of a moving body that has several, in each sweep. Also to oneself.
  Routes to_others;    ///< From its first user to those who only hold it, after the solve.
};

class Rendezvous {
 public:
  /// `claim_of(i)` describes body i. Collective; a fault is the same on all ranks.
  static Fault find(const Communicator& ranks, int count, const auto& claim_of, Sharing& sharing) {
    std::vector<Claim> claims = ranks
                                    .deliver<Claim>([&](const auto& send) {
                                      for (int i = 0; i < count; ++i) {
                                        const Claim claim = claim_of(i);
                                        send(directory(claim.id, ranks.size()), claim);
                                      }
                                    })
                                    .items;
    std::ranges::sort(claims, {}, [](const Claim& x) { return std::tuple(x.id, x.rank, x.body); });

    Fault fault;
    for_each_body(claims, [&](std::span<const Claim> holders) {
      if (fault.status) fault = check(holders);
    });
    fault = ranks.first(fault);
    if (!fault.status) return fault;

    std::vector<Answer> answers = ranks
                                      .deliver<Answer>([&](const auto& send) {
                                        for_each_body(claims, [&](std::span<const Claim> holders) {
                                          if (holders.size() > 1) answer(holders, send);
                                        });
                                      })
                                      .items;
    std::ranges::sort(answers, {}, [](const Answer& x) { return std::tuple(x.route.peer, x.id); });
    for (const auto& [id, route, stage, outward] : answers) {
      Routes& routes = stage == Stage::before   ? sharing.from_owner
                       : stage == Stage::during ? sharing.among_users
                                                : sharing.to_others;
      (outward ? routes.out : routes.in).push_back(route);
    }
    return {};
  }

 private:
  enum class Stage : std::uint8_t { before, during, after };
  struct Answer {
    std::uint64_t id;
    Route route;
    Stage stage;
    bool outward;
  };

  static int directory(std::uint64_t id, int ranks) {
    const std::uint64_t mixed = (id ^ (id >> 32U)) * 0x9e3779b97f4a7c15;
    return static_cast<int>(((mixed >> 32U) * static_cast<std::uint64_t>(ranks)) >> 32U);
  }

  /// The holders of a body come in the order of their ranks.
  static void for_each_body(std::span<const Claim> claims, const auto& use) {
    for (std::size_t first = 0, last = 0; first < claims.size(); first = last) {
      while (last < claims.size() && claims[last].id == claims[first].id) ++last;
      use(claims.subspan(first, last - first));
    }
  }

  static Fault check(std::span<const Claim> holders) {
    bool owned = false;
    int last_rank = -1;
    for (const Claim& holder : holders) {
      if (holder.rank == last_rank || (owned && !holder.ghost)) {
        return {{Code::same_id, holder.body}, holder.rank};
      }
      owned |= !holder.ghost;
      last_rank = holder.rank;
    }
    return owned ? Fault{} : Fault{{Code::no_owner, holders[0].body}, holders[0].rank};
  }

  static void answer(std::span<const Claim> holders, const auto& send) {
    const auto route = [&](const Claim& from, const Claim& to, Stage stage) {
      send(from.rank, Answer{to.id, {to.rank, from.body}, stage, true});
      send(to.rank, Answer{to.id, {from.rank, to.body}, stage, false});
    };
    const Claim& owner = *std::ranges::find(holders, false, &Claim::ghost);
    const auto users = owner.moves ? std::ranges::count(holders, true, &Claim::used) : 0;
    const auto first_user = std::ranges::find(holders, true, &Claim::used);
    for (const Claim& to : holders) {
      if (to.ghost) route(owner, to, Stage::before);
      if (users > 0 && !to.used) route(*first_user, to, Stage::after);
      if (users < 2 || !to.used) continue;
      for (const Claim& from : holders) {
        if (from.used) route(from, to, Stage::during);
      }
    }
  }
};

}  // namespace stiction::detail::distributed
