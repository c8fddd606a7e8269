// Solves (D + C J E) x = b, with E = A⁻¹ J', for the bodies' velocities w = E x instead:
//
//   (I + E D⁻¹ C J) w = E D⁻¹ b,    x = D⁻¹ (b − C J w).
//
// This is the smaller system where bodies have many contacts.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "stiction/solvers/detail/linear/constraint_space.hpp"

namespace stiction::detail {

inline namespace STICTION_ISA {

/// V is the most velocities of one body.
template <class T, int D, int V>
class BodySpace {
  using Tile = Mat<T, V>;

 public:
  /// False if the factors would pass the limit in bytes.
  bool analyse(const Assembly<T, D>& assembly, std::size_t limit) {
    collect_shares(assembly);
    touching_ = Lists<Touch>::of(count_, [&](const auto& add) {
      for (int i = 0; i < shares_.size(); ++i) {
        for (const Share& share : shares_[i]) add(share.body, Touch{i, &share});
      }
    });
    Lists<int> graph;
    std::vector<int> seen(count_, -1);
    for (int body = 0; body < count_; ++body) {
      for (const Touch& touch : touching_[body]) {
        for (const Share& other : shares_[touch.block]) {
          if (seen[other.body] != body) graph.items.push_back(other.body);
          seen[other.body] = body;
        }
      }
      graph.close();
    }
    const std::size_t used = shares_.items.size() * (sizeof(Share) + sizeof(Mat<T, D, V>));
    return used <= limit && elimination_.analyse(graph, (limit - used) / TileLu<T, V>::entry_bytes);
  }

  /// Multiply-adds in one factorisation, at most.
  double cost() const {
    return (elimination_.products * V + 3.0 * D * static_cast<double>(shares_.items.size())) * V *
           V;
  }

  /// A floor under the cost in constraint space, where each body's blocks form a dense square.
  double rival_cost() const {
    double products = 0;
    for (int body = 0; body < count_; ++body) {
      const auto degree = static_cast<double>(touching_[body].size());
      products += degree * degree * degree / 6;
    }
    return products * D * D * D;
  }

  bool factorise(std::span<const Coefficients<T, D>> blocks) {
    if (factors_.plan().order.empty()) factors_.prepare(elimination_);
    inverses_.resize(blocks.size());
    coupled_.resize(blocks.size());
    pulls_.resize(shares_.items.size());
    std::vector<int> active(count_);
    for (int i = 0; i < shares_.size(); ++i) {
      inverses_[i] = blocks[i].own;
      coupled_[i] = blocks[i].coupled() ? 1 : 0;
      if (coupled_[i] == 0) continue;
      if (!invert(inverses_[i])) return false;
      const auto stiffness = product(inverses_[i], blocks[i].coupling);
      for (const Share& share : shares_[i]) {
        pull(share) = product(stiffness, share.jacobian);
        active[share.body] = 1;
      }
    }
    return factors_.factorise(
        [&](int body) { return active[body] != 0; },
        [&](int body) { return identity<T, V>() + tile(body, body); },
        [&](std::size_t /*edge*/, int k, int j) { return std::pair{tile(k, j), tile(j, k)}; });
  }

  /// Needs D = I wherever C = 0.
  void solve(FieldOf<T, D> x) {
    velocities_.assign(count_, {});
    for (int i = 0; i < shares_.size(); ++i) {
      x[i] = times(inverses_[i], x[i]);
      for (const Share& share : shares_[i]) {
        velocities_[share.body] = velocities_[share.body] + times(share.response, x[i]);
      }
    }
    factors_.solve(velocities_);
    for (int i = 0; i < shares_.size(); ++i) {
      if (coupled_[i] == 0) continue;
      for (const Share& share : shares_[i])
        x[i] = x[i] - times(pull(share), velocities_[share.body]);
    }
  }

 private:
  /// One body's part of a block's J and E.
  struct Share {
    int body;
    Mat<T, D, V> jacobian;
    Mat<T, V, D> response;
  };
  struct Touch {
    int block;
    const Share* share;
  };

  void collect_shares(const Assembly<T, D>& assembly) {
    std::vector<int> numbers(assembly.body_count, -1);  // Bodies that nothing touches get none.
    for (int i = 0; i < assembly.size(); ++i) {
      const auto share_of = [&](int at) -> Share& {
        int& body = numbers[assembly.homes[at].body];
        if (body < 0) body = count_++;
        for (std::size_t s = shares_.starts.back(); s < shares_.items.size(); ++s) {
          if (shares_.items[s].body == body) return shares_.items[s];
        }
        return shares_.items.emplace_back(Share{body, {}, {}});
      };
      for (const auto& [at, values] : assembly.jacobian(i)) {
        Share& share = share_of(at);
        for (int r = 0; r < D; ++r) share.jacobian[r][assembly.homes[at].coordinate] += values[r];
      }
      for (const auto& [at, values] : assembly.response(i)) {
        share_of(at).response[assembly.homes[at].coordinate] = values;
      }
      shares_.close();
    }
  }

  /// D⁻¹ C J
  Mat<T, D, V>& pull(const Share& share) { return pulls_[&share - shares_.items.data()]; }

  Tile tile(int row, int column) {
    Tile sum{};
    const bool by_row = touching_[row].size() <= touching_[column].size();
    for (const Touch& touch : touching_[by_row ? row : column]) {
      if (coupled_[touch.block] == 0) continue;
      for (const Share& other : shares_[touch.block]) {
        if (other.body != (by_row ? column : row)) continue;
        sum = sum + product((by_row ? *touch.share : other).response,
                            pull(by_row ? other : *touch.share));
      }
    }
    return sum;
  }

  int count_ = 0;
  Lists<Share> shares_;    // By block.
  Lists<Touch> touching_;  // By body.
  std::vector<Mat<T, D>> inverses_;
  std::vector<Mat<T, D, V>> pulls_;
  std::vector<int> coupled_;
  std::vector<Vec<T, V>> velocities_;
  Elimination elimination_;
  TileLu<T, V> factors_;
};

}  // namespace STICTION_ISA
}  // namespace stiction::detail
