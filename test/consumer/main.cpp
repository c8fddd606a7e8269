#include <boost/hana/version.hpp>

#include "stiction/core/eigen.hpp"

int main() { return stiction::Vector<double, 2>(3, 4).norm() == 5 ? 0 : 1; }
