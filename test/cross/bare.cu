// A bare solve in a CUDA kernel, a world to each thread. This is compiled and never run.
#include "stiction/bodies/rigid.hpp"
#include "stiction/cones/coulomb.hpp"
#include "stiction/constraints/contact.hpp"
#include "stiction/solvers/capacity.hpp"

using namespace stiction;

template <class T>
struct World {
  using Touch = Contact<Coulomb<T>>;
  static constexpr Capacity capacity{.bodies = 2, .contacts = 8};

  Body<RigidMass<T>> bodies[capacity.bodies];
  Touch contacts[capacity.contacts];
  Result<T> result;
};

template <class T>
__global__ void solve_each(World<T>* worlds, T step) {
  World<T>& own = worlds[blockIdx.x * blockDim.x + threadIdx.x];
  Problem<Body<RigidMass<T>>, typename World<T>::Touch, Fixed<World<T>::capacity, FixedPoint<Bare>>>
      problem;
  for (const auto& contact : own.contacts) problem.add(contact);
  own.result = solve(problem, own.bodies, {.step = step}, FixedPoint<Bare>{});
  for (int i = 0; i < World<T>::capacity.contacts; ++i) own.contacts[i] = problem.constraint(i);
}

template __global__ void solve_each(World<float>*, float);
template __global__ void solve_each(World<double>*, double);
