// The sums over all ranks that steer the iteration. Those of one sweep travel during the next, so
// the stopping test and the momentum's guards see them a sweep late, and no sweep waits for them.
#pragma once

#include <array>

#include "stiction/mpi/detail/communicator.hpp"

namespace stiction::detail::distributed {

class LateSums {
 public:
  explicit LateSums(const Communicator& ranks) : ranks_(&ranks) {}

  /// Before a sweep.
  void start(bool out_of_time) {
    own_.out_of_time = out_of_time ? 1 : 0;
    MPI_Iallreduce(&own_, &arriving_, 3, MPI_DOUBLE, MPI_SUM, ranks_->handle(), &request_);
  }

  /// After it: takes this rank's share of its change, and returns the change of the sweep before.
  double change(double own) {
    MPI_Wait(&request_, MPI_STATUS_IGNORE);
    own_ = {own, 0, 0};
    if (!swept_) arriving_.change = ranks_->reduce(std::array{own})[0];
    // The sweep before a restart still had the old momentum. Judged too, it would cause another.
    if (restarted_) arriving_ = {all_.change, 0, arriving_.out_of_time};
    all_ = arriving_;
    swept_ = true;
    restarted_ = accelerated_;  // Guards that do not go on to ask for the agreement have restarted.
    return all_.change;
  }

  /// The same for the momentum's agreement.
  double agreement(double own) {
    own_.agreement = own;
    accelerated_ = true;
    restarted_ = all_.agreement < 0;
    return all_.agreement;
  }

  /// Whether some rank's time had run out when the last sweep began.
  bool out_of_time() const { return all_.out_of_time > 0; }

 private:
  struct Sums {
    double change, agreement, out_of_time;
  };

  const Communicator* ranks_;
  Sums own_{}, arriving_{}, all_{};
  MPI_Request request_ = MPI_REQUEST_NULL;
  bool swept_ = false, accelerated_ = false, restarted_ = false;
};

}  // namespace stiction::detail::distributed
