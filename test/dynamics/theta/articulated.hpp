// Trees, the forms in which A is handed over, and the heap.
#pragma once

#include <doctest/doctest.h>

#include <vector>

#include "dynamics/theta/models.hpp"
#include "stiction/solvers/newton.hpp"
#include "support/count_allocations.hpp"

namespace {

/// A = M' M + 1 over random trees, with planar contacts on their links.
struct Forest {
  std::vector<int> parents;
  Matrix a;
  Values free;
  std::vector<Matrix> rows;

  Forest(unsigned seed, int size, int contacts) : a(Matrix::Identity(size, size)) {
    test::Dice dice(seed);
    for (int i = 0; i < size; ++i) parents.push_back(i % 9 == 0 ? -1 : i - 1 - dice.below(i % 9));
    const auto on_link = [&](int link) {
      Matrix jacobian = Matrix::Zero(2, size);
      for (int j = link; j >= 0; j = parents[j]) jacobian.col(j) = dice.matrix(2, 1);
      return jacobian;
    };
    for (int i = 0; i < size; ++i) {
      const Matrix link = on_link(i);
      a += link.transpose().lazyProduct(link);
    }
    free = dice.matrix(size, 1);
    for (int i = 0; i < contacts; ++i) rows.push_back(on_link(dice.below(size)));
  }

  static GeneralisedContact<Coulomb<double, 2>> contact() {
    return {.cone = {0.5}, .gap = 0.001, .compliance = {1e-3, 1e-3}};
  }
  void fill(RelaxedContacts& contacts, std::size_t count = 1000) const {
    contacts.clear();
    for (std::size_t i = 0; i < std::min(count, rows.size()); ++i)
      contacts.add(i, rows[i], contact());
  }
  /// Of A (v − v*) = J'γ
  double imbalance(const RelaxedContacts& contacts) const {
    Values sum = a.lazyProduct(contacts.velocities() - free);
    for (std::size_t i = 0; i < rows.size(); ++i)
      sum -= tight.step * rows[i].transpose().lazyProduct(contacts.force(i));
    return sum.norm();
  }
};

}  // namespace

TEST_CASE("a tree's matrix may be either triangle, with whole blocks for its joints or without") {
  for (unsigned seed = 1; seed <= 5; ++seed) {
    const Forest forest(seed, 30, 0);
    TreeMass<> mass(forest.parents);
    for (const Matrix& given : test::ways_to_store(forest.a, 6)) {
      REQUIRE(mass.factorise(given));
      CHECK((forest.a.lazyProduct(mass.respond(forest.free)) - forest.free).norm() < 1e-12);
    }
  }
}

TEST_CASE("a tree's factors solve its matrix, and say when it is no mass or no tree") {
  const Forest forest(1, 30, 0);
  TreeMass<> mass(forest.parents);
  CHECK_FALSE(mass.valid());
  REQUIRE(mass.factorise(forest.a));
  CHECK((forest.a.lazyProduct(mass.respond(forest.free)) - forest.free).norm() < 1e-12);
  CHECK_FALSE(mass.factorise([&](int i, int j) { return i == 7 && j == 7 ? 0 : forest.a(i, j); }));
  CHECK_FALSE(TreeMass<>(std::vector{-1, 1}).factorise(Matrix::Identity(2, 2)));
}

TEST_CASE("every form of A gives one answer, whether N is formed or not") {
  for (const int count : {12, 90}) {
    const Forest forest(count, 45, count);
    TreeMass<> tree(forest.parents);
    tree.factorise(forest.a);
    const auto in_place = [&](Eigen::Ref<Matrix> x) {
      for (auto column : x.colwise()) tree.solve_in_place(column);
    };
    RelaxedContacts contacts;
    forest.fill(contacts);
    REQUIRE(contacts.solve(tree, forest.free, tight).converged());
    CHECK(forest.imbalance(contacts) < 1e-10);
    const Values answer = contacts.velocities();
    CHECK((answer - forest.free).norm() > 1);
    const auto agrees = [&](const ThetaResult<>& result) {
      contacts.clear_forces();
      return result.converged() && (contacts.velocities() - answer).norm() < 1e-8;
    };
    contacts.clear_forces();
    CHECK(agrees(contacts.solve(SparseMass<>(forest.a.sparseView()), forest.free, tight)));
    CHECK(agrees(contacts.solve(in_place, forest.free, tight)));
    CHECK(agrees(contacts.solve({GeneralisedMass<>(forest.a), forest.free}, tight)));
    CHECK(contacts.solve(forest.free, tight).status.code == Code::bad_mass);

    contacts.clear();
    for (int i = 0; i < count; ++i) {
      Matrix response = forest.rows[i].transpose();
      in_place(response);
      const Sparse jacobian = forest.rows[i].sparseView();
      REQUIRE((i % 2 == 0
                   ? contacts.add(i, jacobian, response, Forest::contact())
                   : contacts.add(i, jacobian, Sparse(response.sparseView()), Forest::contact())));
    }
    CHECK(agrees(contacts.solve(forest.free, tight)));
    CHECK(contacts.add(count, forest.rows[0], -forest.rows[0].transpose(), {}).code ==
          Code::bad_mass);
    CHECK(contacts.add(count + 1, forest.rows[0], forest.rows[0], {}).code == Code::bad_size);
  }
}

TEST_CASE("a tree that no row touches keeps its v* exactly") {
  const Forest forest(3, 18, 0);
  TreeMass<> tree(forest.parents);
  tree.factorise(forest.a);
  RelaxedContacts contacts;
  contacts.add<Interval<>>(0, Values::Unit(18, 12).transpose(), {.cone = {-100, 100}});
  REQUIRE(contacts.solve(tree, forest.free, tight).converged());
  CHECK(contacts.velocities().head(9) == forest.free.head(9));
  CHECK(std::abs(contacts.velocities()[12]) < 1e-10);
}

TEST_CASE("from a cold start, Auto ends small and large forests in far less work than sweeps do") {
  for (const int size : {18, 90}) {
    double work = 0, by_sweeps = 0;
    for (unsigned seed = 1; seed <= 10; ++seed) {
      const Forest forest(seed, size, size);
      TreeMass<> tree(forest.parents);
      REQUIRE(tree.factorise(forest.a));
      RelaxedContacts contacts;
      forest.fill(contacts);
      const auto plain = contacts.solve(tree, forest.free, tight, sweeps);
      const Values wanted = contacts.velocities();
      contacts.clear_forces();
      const auto result = contacts.solve(tree, forest.free, tight);
      REQUIRE(result.converged());
      if (plain.converged()) CHECK((contacts.velocities() - wanted).norm() < 1e-8);
      CHECK(forest.imbalance(contacts) < 1e-10);
      work += result.work;
      by_sweeps += plain.work;
    }
    CHECK(work < by_sweeps / 3);
  }
}

TEST_CASE("within its slop a contact is closed, and one that drifts is taken back with no speed") {
  const auto after_a_step = [](double gap) {
    State state = at_rest(gap);
    Contacts contacts;
    contacts.add(0, Matrix(Matrix::Identity(2, 2)), {.gap = gap, .slop = 1e-4});
    REQUIRE(Method{}.step(particle(), state, contacts, tight, sweeps).converged());
    CHECK(std::abs(state.velocity[0]) < 1e-10);
    return state.position[0];
  };
  for (const double gap : {-9e-5, 0.0, 4e-5}) CHECK(std::abs(after_a_step(gap) - gap) < 1e-12);
  for (const double gap : {-1.1e-4, 6e-5}) CHECK(std::abs(after_a_step(gap)) < 2e-6);
  CHECK(Contacts().add(0, Matrix(Matrix::Identity(2, 2)), {.slop = -1}).code == Code::bad_setting);
}

TEST_CASE("a ball that starts deep in the floor is moved out at the push speed, and gains none") {
  for (const double speed : {1.0, 0.1}) {
    State state = at_rest(-0.01);
    Contacts contacts;
    double highest = -1;
    for (int k = 0; k < 150; ++k) {
      const double before = state.position[0];
      contacts.clear();
      contacts.add(0, Matrix(Matrix::Identity(2, 2)), {.gap = before, .max_push_speed = speed});
      REQUIRE(Method{}.step(particle(), state, contacts, {.step = 0.002}, sweeps).converged());
      REQUIRE(state.velocity.norm() < 1e-3 * gravity * 0.002);
      REQUIRE(state.position[0] - before <= 0.002 * speed);
      highest = std::max(highest, state.position[0]);
    }
    CHECK((highest >= -1e-12 && highest <= speed * speed / 2 / gravity));
    CHECK(std::abs(state.position[0]) < 1e-8);
  }
}

TEST_CASE("an overlap that no motion removes is no jam, and holds nothing back") {
  const Eigen::Matrix2d unit = Eigen::Matrix2d::Identity();
  const Eigen::Matrix2d facing{{-1, 0}, {0, 1}}, on_rails{{0, 0}, {0, 1}};
  for (const auto& [first, second] : {std::pair{unit, facing}, {on_rails, on_rails}}) {
    State state{.position = Values::Zero(2), .velocity = Eigen::Vector2d(0, 1)};
    Contacts contacts;
    for (int k = 0; k < 50; ++k) {
      contacts.clear();
      for (const int side : {0, 1}) {
        const Matrix rows = side == 0 ? first : second;
        contacts.add(side, rows, {.cone = {1}, .gap = rows(0, 0) * state.position[0] - 0.001});
      }
      const FreeMotion<> motion{GeneralisedMass<>(unit), state.velocity};
      REQUIRE(contacts.solve(motion, {.step = 0.002}, sweeps).converged());
      REQUIRE(
          Method{}
              .advance(particle(), state, contacts.velocities(), 0.002, contacts.push_velocities())
              .advanced);
    }
    CHECK(state.velocity == Eigen::Vector2d(0, 1));
    CHECK(std::abs(state.position[0]) < 0.001);
    CHECK(contacts.force(0).norm() == 0);
  }
}

TEST_CASE("a bead that slides in a bowl keeps its energy") {
  State state{.position = Eigen::Vector2d(-0.8, 0.6), .velocity = Values::Zero(2)};
  Contacts contacts;
  for (int k = 0; k < 1000; ++k) {
    const Eigen::Vector2d normal = -state.position.normalized();
    contacts.clear();
    contacts.add(0, Matrix{{normal[0], normal[1]}, {-normal[1], normal[0]}},
                 {.cone = {0}, .gap = 1 - state.position.norm()});
    REQUIRE(Method{}.step(particle(), state, contacts, {.step = 0.005}, sweeps).converged());
  }
  CHECK(state.velocity.squaredNorm() / 2 + gravity * (1 + state.position[0]) ==
        doctest::Approx(0.2 * gravity).epsilon(0.01));
}

TEST_CASE("fixed contacts refuse what passes their capacity, and keep nothing of it") {
  using Feet = GeneralisedContacts<Coulomb<float>,
                                   Fixed<Capacity{.contacts = 4, .velocities = 18}, FixedPoint<>>>;
  static_assert(sizeof(Feet) < 12'000);

  GeneralisedContacts<NonNegative<>, Fixed<Capacity{.contacts = 2, .velocities = 2}, FixedPoint<>>>
      contacts;
  const Eigen::Vector2d free(-1, -1);
  const Matrix unit = Matrix::Identity(2, 2);
  const auto solve = [&](const Values& velocity) {
    return contacts.solve(velocity, tight, FixedPoint{}).status.code;
  };
  const auto add = [&](int key, const Matrix& row) {
    return contacts.add(key, Eigen::SparseMatrix<double>(row.sparseView()), row.transpose(), {});
  };
  CHECK(contacts.reserve(2, 2, 2));
  CHECK(contacts.reserve(3, 2, 2).code == Code::out_of_storage);
  CHECK(contacts.reserve(2, 3, 2).code == Code::out_of_storage);
  CHECK(solve(Values::Ones(3)) == Code::out_of_storage);

  CHECK(add(0, Matrix::Ones(1, 3)).code == Code::out_of_storage);
  CHECK((add(0, unit.row(0)) && add(1, unit.row(1))));
  const Status refused = add(2, Matrix::Ones(1, 2));
  CHECK((refused.code == Code::out_of_storage && refused.index == 2));
  CHECK(solve(free) == Code::out_of_storage);
  CHECK(contacts.force_view(0).empty());

  contacts.clear();
  CHECK((add(2, unit.row(0)) && add(0, unit.row(1))));
  REQUIRE(solve(free) == Code::ok);
  CHECK(contacts.velocities().norm() < 1e-10);
  CHECK_FALSE(TreeMass<double, 2>(std::vector{-1, 0, 1}).factorise(Matrix::Identity(3, 3)));
}

#ifndef TEST_CANNOT_COUNT_ALLOCATIONS

TEST_CASE("contacts allocate nothing once they are reserved, or have grown") {
  const Forest forest(5, 45, 200);
  TreeMass<> tree(forest.parents);
  RelaxedContacts contacts;
  const auto allocations = [&](std::size_t count) {
    return test::allocations_in([&] {
      forest.fill(contacts, count);
      tree.factorise(forest.a);
      contacts.clear_forces();
      CHECK(contacts.solve(tree, forest.free, tight).converged());
    });
  };
  REQUIRE(contacts.reserve(80, 45, 9));
  for (const std::size_t count : {0, 1, 30, 72, 80, 5}) CHECK(allocations(count) == 0);
  // These islands take a sparse factorisation.
  CHECK(allocations(200) > 0);
  allocations(200);
  CHECK(allocations(200) == 0);
  CHECK(contacts.reserve(1, 5, 6).code == Code::bad_size);
}

namespace {

template <class Scheme>
void check_fixed_contacts(const Scheme& scheme) {
  constexpr int size = 18, count = 5;
  using Square = Eigen::Matrix<double, size, size>;
  // Rows on all velocities fill the workspace, and those on two trees make islands.
  for (const bool full : {false, true}) {
    Forest forest(7, size, count);
    test::Dice dice(7);
    for (Matrix& rows : forest.rows) rows += (full ? 1 : 0) * dice.matrix(2, size);
    const Square a = forest.a;
    const Eigen::Matrix<double, 1, size> motor = forest.rows[0].row(0).reverse();
    const auto fill = [&](auto& contacts) {
      contacts.clear();
      contacts.clear_forces();
      for (int i = 0; i < count; ++i) contacts.add(i, forest.rows[i], Forest::contact());
      contacts.template add<Interval<>>(count, motor, {.cone = {-0.1, 0.1}});
    };
    TreeMass<> tree(forest.parents);
    tree.factorise(a);
    RelaxedContacts growing;
    fill(growing);
    REQUIRE(growing.solve(tree, forest.free, tight).converged());

    CHECK(test::allocations_in([&] {
            constexpr Capacity capacity{.contacts = count, .blocks = 1, .velocities = size};
            GeneralisedContacts<Coulomb<double, 2>, Interval<>, Fixed<capacity, Scheme>> contacts;
            const auto check_with = [&](const auto& mass) {
              fill(contacts);
              REQUIRE(contacts.solve(mass, 1.0 * forest.free, tight, scheme).converged());
              CHECK((contacts.velocities() - growing.velocities()).norm() < 1e-8);
              CHECK(std::abs(contacts.force(count)[0] - growing.force_view(count)[0]) < 1e-6);
            };
            TreeMass<double, size> fixed_tree(forest.parents);
            fixed_tree.factorise(a);
            check_with(fixed_tree);
            check_with(Eigen::LLT<Square, Eigen::Upper>(a));
          }) == 0);
  }
}

}  // namespace

TEST_CASE("fixed contacts give the answer of growing ones, without the heap") {
  check_fixed_contacts(FixedPoint{});
  check_fixed_contacts(FixedPoint{dense_delassus});
  check_fixed_contacts(Auto{});
  check_fixed_contacts(Newton{});
}

TEST_CASE("an explicit step allocates nothing if its model does not") {
  struct Fixed {
    static Eigen::Matrix2d mass(const Values& q) {
      return Eigen::Vector2d(1, 2 + q[0]).asDiagonal();
    }
    static Eigen::Vector2d force(const Values& /*q*/, const Values& v) { return {-gravity, -v[1]}; }
    static Eigen::Vector2d rate(const Values& /*q*/, const Values& v) { return v; }
  };
  State state{Values{{0.01, 0}}, Values{{0, 1}}};
  RelaxedContacts contacts;
  REQUIRE(contacts.reserve(1, 2, 2));
  for (int k = 0; k < 20; ++k) {
    const long count = test::allocations_in([&] {
      contacts.clear();
      contacts.add(0, Eigen::Matrix2d::Identity(), {.cone = {0.1}, .gap = state.position[0]});
      CHECK(Method{}.step(Fixed{}, state, contacts, tight).converged());
    });
    CHECK((k == 0 || count == 0));
  }
  CHECK(contacts.force(0)[0] > gravity / 2);
}

#endif
