// The ranks of MPI_COMM_WORLD, and the two collective calls that the silo needs.
#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <numeric>
#include <vector>

namespace silo {

class Ranks {
 public:
  Ranks() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  int rank() const { return rank_; }
  int size() const { return size_; }

  template <std::size_t N>
  std::array<double, N> reduce(const std::array<double, N>& own, MPI_Op how = MPI_SUM) const {
    std::array<double, N> all{};
    MPI_Allreduce(own.data(), all.data(), N, MPI_DOUBLE, how, MPI_COMM_WORLD);
    return all;
  }

  /// `write(send)` calls send(rank, item). Returns what was sent here, in the order of the senders.
  template <class X>
  std::vector<X> deliver(const auto& write) const {
    std::vector<std::vector<X>> by_rank(size_);
    write([&](int to, const X& item) { by_rank[to].push_back(item); });

    std::vector<X> outgoing;
    std::vector<int> sent, sent_at, received(size_), received_at(size_);  // In bytes.
    for (const std::vector<X>& items : by_rank) {
      sent_at.push_back(static_cast<int>(outgoing.size() * sizeof(X)));
      sent.push_back(static_cast<int>(items.size() * sizeof(X)));
      outgoing.insert(outgoing.end(), items.begin(), items.end());
    }
    MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, MPI_COMM_WORLD);
    std::exclusive_scan(received.begin(), received.end(), received_at.begin(), 0);
    std::vector<X> incoming((received_at.back() + received.back()) / sizeof(X));
    MPI_Alltoallv(outgoing.data(), sent.data(), sent_at.data(), MPI_BYTE, incoming.data(),
                  received.data(), received_at.data(), MPI_BYTE, MPI_COMM_WORLD);
    return incoming;
  }

 private:
  int rank_ = 0, size_ = 1;
};

}  // namespace silo
