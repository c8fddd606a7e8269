// A system unpacked for the schemes that factorise: plain lists of blocks, with their columns of J
// and rows of A⁻¹ J'. Blocks are padded to D rows, and cones hide behind function pointers, so
// those schemes are compiled once for each D rather than once for each problem type.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <span>

#include "stiction/cones/derivatives.hpp"
#include "stiction/problem/detail/packed/delassus.hpp"

namespace stiction::detail {

template <int N, class T, int M>
STICTION_INLINE Vec<T, N> resized(const Vec<T, M>& x) {
  Vec<T, N> result{};
  constexpr int shared = (std::min)(N, M);
  STICTION_UNROLL
  for (int k = 0; k < shared; ++k) result[k] = x[k];
  return result;
}

/// D rows for each block.
template <class T, int D>
using FieldOf = std::span<Vec<T, D>>;

template <class X>
void copy_to(std::span<X> target, std::span<X> source) {
  for (std::size_t i = 0; i < source.size(); ++i) target[i] = source[i];
}

/// The lengths of an assembly's arrays.
struct AssemblySize {
  std::size_t blocks = 0, entries = 0, cone_numbers = 0, velocities = 0;
};

/// A function's value and its Jacobian.
template <class T, int D>
struct Linearised {
  Vec<T, D> value;
  Mat<T, D> slope;
};

/// What a scheme can ask of a cone under a law. The first argument points to the cone's numbers,
/// and steps come one a row.
template <class T, int D>
struct ConeFunctions {
  using Rows = Vec<T, D>;
  Rows (*project)(const T*, const Rows& x, const Rows& steps);
  Rows (*velocity)(const T*, const Rows& u);
  Linearised<T, D> (*linear_project)(const T*, const Rows& x, const Rows& steps);
  Linearised<T, D> (*linear_velocity)(const T*, const Rows& u);
  /// The law is Exact, and the normal has a step of its own.
  bool separable;
};

template <class C, class TheLaw, int D>
struct ErasedCone {
  using T = typename C::Number;
  using Rows = Vec<T, D>;
  static constexpr int rows = C::dimension;
  using J = Jet<T, rows>;

  static C cone(const T* numbers) {
    if constexpr (std::is_empty_v<C>) {
      return {};
    } else {
      return std::bit_cast<C>(to_vec<T, numbers_in<C, T>>(numbers));
    }
  }
  template <class S>
  STICTION_INLINE static Vec<S, parts_of<C>> by_part(const Rows& steps) {
    Vec<S, parts_of<C>> result{};
    STICTION_UNROLL
    for (int row = 0; row < rows; ++row) result[part_of<C>(row)] = S(steps[row]);
    return result;
  }
  STICTION_INLINE static Linearised<T, D> unpack(const Vec<J, rows>& y) {
    Linearised<T, D> result{};
    STICTION_UNROLL
    for (int row = 0; row < rows; ++row) {
      result.value[row] = y[row].value;
      result.slope[row] = resized<D>(y[row].slope);
    }
    return result;
  }

  static constexpr ConeFunctions<T, D> functions{
      [](const T* c, const Rows& x, const Rows& steps) {
        return resized<D>(project_in_metric(cone(c), resized<rows>(x), by_part<T>(steps)));
      },
      [](const T* c, const Rows& u) {
        return resized<D>(TheLaw::velocity(cone(c), resized<rows>(u)));
      },
      [](const T* c, const Rows& x, const Rows& steps) {
        return unpack(
            project_in_metric(on_jets(cone(c)), variables(resized<rows>(x)), by_part<J>(steps)));
      },
      [](const T* c, const Rows& u) {
        return unpack(TheLaw::velocity(on_jets(cone(c)), variables(resized<rows>(u))));
      },
      std::is_same_v<TheLaw, Exact>&& HasFriction<C>&& part_of<C>(rows > 1 ? 1 : 0) > 0};
};

template <class T, int D>
class Assembly {
 public:
  using Rows = Vec<T, D>;
  using Field = FieldOf<T, D>;
  using Entries = std::span<const Entry<T, D>>;

  /// Blocks come in list order: by constraint type, then as added.
  struct Block {
    int rows;
    Rows bias, compliance;
    Rows steps;  ///< One a row, alike within a part of the cone.
    T rho;
    const ConeFunctions<T, D>* functions;
    std::size_t cone;                        ///< Its first number.
    std::size_t impulse, stride;             ///< Where its γ lies in a State.
    std::size_t jacobian, response, finish;  ///< Its entries.
  };

  struct Home {
    int body, coordinate;
  };

  template <class System>
  static AssemblySize size_of(const System& system) {
    AssemblySize size{.velocities = system.state().changes().size()};
    const auto count = [&](const auto& /*entry*/) { ++size.entries; };
    hana::for_each(system.groups(), [&]<class Group>(const Group& group) {
      const auto places = group.schedule.places;
      size.blocks += places.size();
      size.cone_numbers += places.size() * numbers_in<ConeOf<typename Group::Constraint>, T>;
      for (const int place : places) group.entries(place, count, count);
    });
    return size;
  }

  static constexpr std::size_t bytes(const AssemblySize& size) {
    return Arena::bytes<Block>(size.blocks) + Arena::bytes<Home>(size.velocities) +
           Arena::bytes<T>(size.cone_numbers) + Arena::bytes<Entry<T, D>>(size.entries) +
           Arena::bytes<T>(size.velocities);
  }

  /// `rule` gives each block its steps. It lives in the system's arena, and is of no use if that
  /// has failed.
  template <class System>
  Assembly(System& system, const auto& rule)
      : convex(System::Law::convex), reference_(1 / system.relative(1)) {
    const AssemblySize size = size_of(system);
    Arena& arena = system.arena();
    blocks = arena.uninitialised<Block>(size.blocks);
    homes = arena.zeroed<Home>(System::most_dof > 0 ? size.velocities : 0);
    cones_ = arena.uninitialised<T>(size.cone_numbers);
    entries_ = arena.uninitialised<Entry<T, D>>(size.entries);
    velocities_ = arena.uninitialised<T>(size.velocities);
    if (arena.failed()) return;

    AssemblySize used;
    hana::for_each(system.groups(), [&](const auto& group) { append(system, group, rule, used); });
    if constexpr (System::most_dof > 0) {
      hana::for_each(system.sets(), [&](const auto& set) {
        for (int i = 0; i < set.count; ++i, ++body_count) {
          for (int k = 0; k < set.size_of(i); ++k) homes[set.first_of(i) + k] = {body_count, k};
        }
      });
    }
  }

  int size() const { return static_cast<int>(blocks.size()); }
  std::size_t velocity_count() const { return velocities_.size(); }
  const T* cone(int i) const { return cones_.data() + blocks[i].cone; }
  Entries jacobian(int i) const { return between(blocks[i].jacobian, blocks[i].response); }
  Entries response(int i) const { return between(blocks[i].response, blocks[i].finish); }

  void read(const State<T>& state, Field impulses) const {
    for (int i = 0; i < size(); ++i) {
      impulses[i] = {};
      for (int k = 0; k < blocks[i].rows; ++k) {
        impulses[i][k] = state.all[blocks[i].impulse + k * blocks[i].stride];
      }
    }
  }

  /// Writes γ alone: the state must be settled afterwards.
  void write(Field impulses, const State<T>& state) const {
    for (int i = 0; i < size(); ++i) {
      for (int k = 0; k < blocks[i].rows; ++k) {
        state.all[blocks[i].impulse + k * blocks[i].stride] = impulses[i][k];
      }
    }
  }

  /// y = N x, and with `biased`, y = N x + r.
  void multiply(Field x, Field y, bool biased) {
    set_zero<T>(velocities_);
    for (int i = 0; i < size(); ++i) {
      Rows impulse = x[i];
      if (dot(impulse, impulse) == 0 && impulse[0] == 0) continue;
      for (const auto& [at, values] : response(i)) velocities_[at] += dot(values, impulse);
    }
    for (int i = 0; i < size(); ++i) {
      Rows sum = each_times(blocks[i].compliance, x[i]);
      for (const auto& [at, values] : jacobian(i)) sum = sum + velocities_[at] * values;
      y[i] = biased ? sum + blocks[i].bias : sum;
    }
  }

  /// As System::measure, for γ and u = N γ + r.
  Measure<T> measure(Field impulses, Field u) const {
    T square = 0;
    T objective = 0;
    for (int i = 0; i < size(); ++i) {
      const Block& block = blocks[i];
      const Rows pull = block.rho * block.functions->velocity(cone(i), u[i]);
      const Rows x = impulses[i] - pull;
      const Rows f = opaque(x - block.functions->project(cone(i), x, Rows::filled(1))) + pull;
      square += dot(f, (1 / block.rho) * f);
      objective += dot(impulses[i], u[i] + block.bias) / 2;
    }
    return {relative_to(reference_, square), objective};
  }

  std::span<Block> blocks;
  std::span<Home> homes;  ///< For each velocity, if all bodies have a fixed size.
  int body_count = 0;
  bool convex;

 private:
  Entries between(std::size_t first, std::size_t last) const {
    return {entries_.data() + first, last - first};
  }

  template <class System, class Group>
  void append(const System& system, const Group& group, const auto& rule, AssemblySize& used) {
    using C = ConeOf<typename Group::Constraint>;
    using Own = Vec<T, Group::dimension>;
    for (const int place : group.schedule.places) {
      const int batch = place / Group::width;
      const int lane = place % Group::width;
      const auto& row = group.row(batch);
      const C cone = get_lane<T, C>(row.cone, lane);
      const Own compliance = get_lane<T, Own>(
          row.with_compliance({}, Group::Rows::filled(typename Group::Number(1))), lane);
      auto diagonal =
          get_lane<T, Mat<T, Group::dimension>>(group.port(system.state(), batch).block(), lane);
      for (int k = 0; k < Group::dimension; ++k) diagonal[k][k] += compliance[k];

      Block block{};
      block.rows = Group::dimension;
      block.bias = resized<D>(get_lane<T, Own>(row.bias, lane));
      block.compliance = resized<D>(compliance);
      const Own steps = by_row<C>(rule.steps(cone, diagonal));
      for (int k = 0; k < D; ++k) block.steps[k] = steps[k < block.rows ? k : 0];
      block.rho = get_lane<T, T>(group.rho[batch], lane);
      block.functions = &ErasedCone<C, typename System::Law, D>::functions;
      block.cone = used.cone_numbers;
      if constexpr (!std::is_empty_v<C>) {
        for (const T x : std::bit_cast<Vec<T, numbers_in<C, T>>>(cone).entries) {
          cones_[used.cone_numbers++] = x;
        }
      }
      block.impulse = group.index_of(place);
      block.stride = Group::width;

      const auto skip = [](const auto& /*entry*/) {};
      block.jacobian = block.response = used.entries;
      group.entries(place, [&](const auto& /*entry*/) { ++block.response; }, skip);
      block.finish = block.response;
      group.entries(
          place, [&](const auto& e) { entries_[used.entries++] = {e.at, resized<D>(e.values)}; },
          [&](const auto& e) { entries_[block.finish++] = {e.at, resized<D>(e.values)}; });
      used.entries = block.finish;
      blocks[used.blocks++] = block;
    }
  }

  T reference_;
  std::span<T> cones_;
  std::span<Entry<T, D>> entries_;
  std::span<T> velocities_;
};

}  // namespace stiction::detail
