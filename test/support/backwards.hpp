// An executor without threads that shows any reliance on the order of tasks.
#pragma once

namespace test {

struct Backwards {
  void run(int count, const auto& task) const {
    while (count-- > 0) task(count);
  }
};

}  // namespace test
