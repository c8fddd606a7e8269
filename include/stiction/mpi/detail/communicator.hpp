// The ranks of a communicator, and what they do all together. The library talks on a duplicate,
// so its messages never meet the caller's.
#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <numeric>
#include <type_traits>
#include <vector>

#include "stiction/core/status.hpp"

namespace stiction::detail::distributed {

/// A status, and the rank whose input it is about.
struct Fault {
  Status status;
  int rank = -1;
};

template <class T>
MPI_Datatype mpi_number() {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "stiction: a solve over MPI is in float or double");
  return std::is_same_v<T, float> ? MPI_FLOAT : MPI_DOUBLE;
}

/// Items in the order of ranks: counts[r] of them are for rank r, or from it.
template <class X>
struct ExchangeBuffer {
  std::vector<X> items;
  std::vector<int> counts;

  std::vector<int> firsts() const {
    std::vector<int> result(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), result.begin(), 0);
    return result;
  }
};

inline bool mpi_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

/// Whether this process may run threads that do not call MPI.
inline bool threads_allowed() {
  int level = MPI_THREAD_SINGLE;
  if (mpi_running()) MPI_Query_thread(&level);
  return level >= MPI_THREAD_FUNNELED;
}

class Communicator {
 public:
  /// Whether MPI is running, and this is a communicator within one group.
  static bool can_use(MPI_Comm communicator) {
    if (!mpi_running() || communicator == MPI_COMM_NULL) return false;
    int between_groups = 0;
    MPI_Comm_test_inter(communicator, &between_groups);
    return between_groups == 0;
  }

  explicit Communicator(MPI_Comm communicator) {
    if (MPI_Comm_dup(communicator, &own_) != MPI_SUCCESS) MPI_Abort(communicator, 1);
    // After a failed call the ranks have no way left to agree on a status.
    MPI_Comm_set_errhandler(own_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(own_, &rank_);
    MPI_Comm_size(own_, &size_);
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() { MPI_Comm_free(&own_); }

  MPI_Comm handle() const { return own_; }
  int rank() const { return rank_; }
  int size() const { return size_; }

  template <std::size_t N>
  std::array<double, N> reduce(std::array<double, N> values, MPI_Op how = MPI_SUM) const {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(N), MPI_DOUBLE, how, own_);
    return values;
  }
  bool anywhere(bool here) const { return reduce(std::array{here ? 1.0 : 0.0})[0] > 0; }

  struct Ranked {
    double value;
    int rank;
  };
  /// The largest of the ranks' values, with the lowest rank that has it.
  Ranked largest(double value) const {
    Ranked result{value, rank_};
    MPI_Allreduce(MPI_IN_PLACE, &result, 1, MPI_DOUBLE_INT, MPI_MAXLOC, own_);
    return result;
  }
  /// That of one rank.
  ConstraintId from(int rank, ConstraintId own) const {
    std::array words{own.index, own.kind};
    MPI_Bcast(words.data(), 2, MPI_INT, rank, own_);
    return {words[0], words[1]};
  }

  template <std::size_t N>
  bool all_have(const std::array<double, N>& values) const {
    return reduce(values, MPI_MIN) == reduce(values, MPI_MAX);
  }

  /// The fault that the lowest rank has found, if any has.
  Fault first(const Fault& found) const {
    int finder = found.status ? size_ : rank_;
    MPI_Allreduce(MPI_IN_PLACE, &finder, 1, MPI_INT, MPI_MIN, own_);
    if (finder == size_) return {};
    std::array words{static_cast<int>(found.status.code), found.status.index, found.status.kind,
                     found.rank};
    MPI_Bcast(words.data(), 4, MPI_INT, finder, own_);
    return {{static_cast<Code>(words[0]), words[1], words[2]}, words[3]};
  }
  Fault first(const Status& own) const { return first(Fault{own, rank_}); }

  /// `write(send)` calls send(rank, item) for each item, and is run twice. Returns what was sent to
  /// this rank, with each sender's items in their order.
  template <class X>
  ExchangeBuffer<X> deliver(const auto& write) const {
    static_assert(std::is_trivially_copyable_v<X>);
    ExchangeBuffer<X> out{{}, std::vector<int>(size_)};
    write([&](int to, const X& /*item*/) { ++out.counts[to]; });
    std::vector<int> next = out.firsts();
    out.items.resize(next.back() + out.counts.back());
    write([&](int to, const X& item) { out.items[next[to]++] = item; });

    ExchangeBuffer<X> in{{}, std::vector<int>(size_)};
    MPI_Alltoall(out.counts.data(), 1, MPI_INT, in.counts.data(), 1, MPI_INT, own_);
    in.items.resize(std::reduce(in.counts.begin(), in.counts.end()));
    MPI_Datatype item = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(static_cast<int>(sizeof(X)), MPI_BYTE, &item);
    MPI_Type_commit(&item);
    MPI_Alltoallv(out.items.data(), out.counts.data(), out.firsts().data(), item, in.items.data(),
                  in.counts.data(), in.firsts().data(), item, own_);
    MPI_Type_free(&item);
    return in;
  }

 private:
  MPI_Comm own_ = MPI_COMM_NULL;
  int rank_ = 0, size_ = 1;
};

}  // namespace stiction::detail::distributed
