// One geometrically implicit step of all bodies: which pairs take part, and in which islands.
//
// A pair takes part if it carried an impulse, or if its gap, to first order, closes in the step.
// Every other pair is measured at the end of the step, and joins in if it overlaps there.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "stiction/dynamics/detail/implicit/island.hpp"
#include "stiction/problem/detail/schedule/islands.hpp"
#include "stiction/solvers/detail/lcp/reduction.hpp"

namespace stiction::detail {

template <class T, int D>
class ImplicitSolver : public ImplicitIsland<T, D> {
  using Island = ImplicitIsland<T, D>;
  using Member = typename Island::Member;
  using Kind = typename Member::Kind;
  static constexpr int dof = rigid_dof<D>;

 public:
  using Island::bodies;
  using Island::pairs;

  /// Takes the pairs' rows for what they ask of the gap, and the last impulses for a guess at v.
  void prepare(const RowModel<T>& model, T step) {
    const std::vector<T> change = model.change();
    for (int i = 0; i + 1 < std::ssize(bodies); ++i) {
      bodies[i].free = to_vec<T, dof>(&model.velocity[std::size_t(i) * dof]);
      bodies[i].velocity = bodies[i].free + to_vec<T, dof>(&change[std::size_t(i) * dof]);
    }
    in_pair_.assign(model.size(), false);
    for (auto& pair : pairs) {
      std::fill_n(in_pair_.begin() + pair.row, pair.rows, true);
      const auto& normal = model.rows[pair.row];
      pair.least_gap = clean_difference(pair.start.gap, step * normal.bias);
      pair.active =
          !normal.response.empty() &&
          (normal.impulse > 0 || model.dot(normal.jacobian, model.velocity) + normal.bias < 0);
    }
  }

  /// The status names a pair of the island that failed, or else one of its constraints.
  Status solve(RowModel<T>& model, T step, T tolerance, int limit) {
    for (bool again = true; again;) {
      this->residual = 0;
      connect(model);
      HeapArena memory;
      IslandSearch search(memory.arena, edges_, node_of_link(links_.size()));
      if (memory.arena.failed()) return {Code::out_of_storage};
      for (int body = 0; body < std::ssize(bodies); ++body) {
        if (!collect(search, body)) continue;
        const Code code = Island::solve(members_, model, step, tolerance, limit);
        if (code != Code::ok) return blame(code, model);
      }
      if (const Status status = settle_motionless(model); !status) return status;
      again = false;
      for (int i = 0; i < std::ssize(pairs); ++i) {
        auto& pair = pairs[i];
        if (pair.active) continue;
        pair.end = pair.start;
        for (int k = 0; k < pair.rows; ++k) model.rows[pair.row + k].impulse = 0;
        const Code code = this->distance.solve(pair.shapes, ends(pair, step), pair.end);
        if (code != Code::ok) return model.blame(Code::unsolved, pair.row);
        pair.active = pair.end.gap < pair.least_gap &&
                      (bodies[pair.bodies[0]].moves() || bodies[pair.bodies[1]].moves());
        again |= pair.active;
      }
    }
    return {};
  }

  Vec<Placement<T, D>, 2> ends(const ImplicitPair<T, D>& pair, T step) const {
    return Island::ends(pair, step, [this](int body) { return bodies[body].velocity; });
  }

 private:
  /// A pair or a constraint. It may join more than two bodies, so in the graph it is a node too.
  struct Link {
    Member member;
    bool moves = false, taken = false;
  };

  static int node_of_body(int body) { return body + 1; }
  int node_of_link(std::size_t link) const { return static_cast<int>(bodies.size() + link) + 1; }

  void connect(const RowModel<T>& model) {
    links_.clear();
    edges_.clear();
    const auto attach = [&](int body) {
      if (!bodies[body].moves()) return;
      links_.back().moves = true;
      edges_.push_back({node_of_body(body), node_of_link(links_.size() - 1)});
    };
    for (int i = 0; i < std::ssize(pairs); ++i) {
      if (!pairs[i].active) continue;
      links_.push_back({{Kind::pair, i}});
      for (const int body : pairs[i].bodies.entries) attach(body);
    }
    for (int i = 0; i < model.size(); ++i) {
      if (in_pair_[i]) continue;
      const auto& row = model.rows[i];
      if (i == 0 || row.kind != model.rows[i - 1].kind || row.index != model.rows[i - 1].index) {
        links_.push_back({{Kind::rows, i}});
      }
      links_.back().member.end = i + 1;
      for (const auto& term : row.jacobian) attach(term.at / dof);
    }
  }

  /// Gathers a new island around a body. False if there is nothing to solve.
  bool collect(IslandSearch& search, int seed) {
    if (search.neighbours(node_of_body(seed)).empty()) bodies[seed].velocity = bodies[seed].free;
    members_.clear();
    for (const int node : search.island_of(node_of_body(seed))) {
      if (node >= node_of_link(0)) continue;
      members_.push_back({Kind::body, node - node_of_body(0)});
      for (const int neighbour : search.neighbours(node)) {
        Link& link = links_[neighbour - node_of_link(0)];
        if (!std::exchange(link.taken, true)) members_.push_back(link.member);
      }
    }
    return !members_.empty();
  }

  /// Between bodies that nothing moves, a rigid row holds already or never will.
  Status settle_motionless(RowModel<T>& model) const {
    const T slack = square_root(epsilon<T>);
    for (const Link& link : links_) {
      for (int i = link.member.index; !link.moves && i < link.member.end; ++i) {
        auto& row = model.rows[i];
        const T u = row.friction < 0 ? model.dot(row.jacobian, model.velocity) + row.bias : 0;
        const T wanted = absolute(u) <= slack ? 0
                         : row.compliance > 0 ? -u / row.compliance
                                              : -u * opaque(infinity<T>);
        row.impulse = minimum(maximum(wanted, row.lower), row.upper);
        if (!finite(row.impulse)) return model.blame(Code::inconsistent, i);
      }
    }
    return {};
  }

  Status blame(Code code, const RowModel<T>& model) const {
    for (const Member& member : members_) {
      if (member.kind == Kind::pair) return model.blame(code, pairs[member.index].row);
    }
    return model.blame(code, members_[1].index);
  }

  std::vector<Link> links_;
  std::vector<Edge> edges_;
  std::vector<bool> in_pair_;
  std::vector<Member> members_;
};

}  // namespace stiction::detail
