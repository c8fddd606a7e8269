// Every cone's projection, in a CUDA kernel. This is compiled and never run.
#include "stiction/cones.hpp"

using namespace stiction;

template <class C>
__global__ void project_each(const C* cones, Vec<typename C::Number, C::dimension>* points) {
  const C cone = cones[threadIdx.x];
  auto& point = points[threadIdx.x];
  if (!cone.contains(point, 0)) point = cone.project(point);
}

template <class... Cones>
void launch() {
  (project_each<Cones><<<1, 1>>>(nullptr, nullptr), ...);
}

template <class T>
void launch_all() {
  launch<Coulomb<T>, Coulomb<T, 2>, Elliptic<T>, Elliptic<T, 4>, Polygon<T>, Polygon<T, 8>,
         Rolling<T>, Rolling<T, 5>, Interval<T>, NonNegative<T>, Free<T, 3>, Dual<Coulomb<T>>>();
}

template void launch_all<float>();
template void launch_all<double>();
