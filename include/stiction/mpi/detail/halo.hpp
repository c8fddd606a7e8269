// An exchange of some bodies' numbers between neighbouring ranks, with one message for each.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "stiction/mpi/detail/communicator.hpp"

namespace stiction::detail::distributed {

/// A body of this rank, and the rank at the other end.
struct Route {
  int peer, body;
};

/// Both are sorted by peer, and two ranks list the bodies between them in the same order. A rank
/// that is its own peer sends itself no message.
struct Routes {
  std::vector<Route> out, in;
};

/// Moves `Numbers` numbers along each route.
template <class T, int Numbers>
class Halo {
 public:
  Halo(const Communicator& ranks, const Routes& routes)
      : ranks_(&ranks),
        routes_(&routes),
        out_(routes.out.size() * Numbers),
        in_(routes.in.size() * Numbers) {}

  /// read(body, numbers) fills in what is sent.
  void start(const auto& read) {
    T* own = nullptr;
    for_each_peer(routes_->in, in_, [&](int peer, T* numbers, int count) {
      if (peer == ranks_->rank()) {
        own = numbers;
        return;
      }
      MPI_Irecv(numbers, count, mpi_number<T>(), peer, 0, ranks_->handle(),
                &requests_.emplace_back());
    });
    T* next = out_.data();
    for (const Route& route : routes_->out) {
      read(route.body, next);
      next += Numbers;
    }
    bytes_ = 0;
    messages_ = 0;
    for_each_peer(routes_->out, out_, [&](int peer, T* numbers, int count) {
      if (peer == ranks_->rank()) {
        std::copy_n(numbers, count, own);
        return;
      }
      MPI_Isend(numbers, count, mpi_number<T>(), peer, 0, ranks_->handle(),
                &requests_.emplace_back());
      bytes_ += count * sizeof(T);
      ++messages_;
    });
  }

  /// Waits, and calls write(body, numbers) in the order of the senders' ranks.
  void finish(const auto& write) {
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
    requests_.clear();
    const T* next = in_.data();
    for (const Route& route : routes_->in) {
      write(route.body, next);
      next += Numbers;
    }
  }

  /// What the last start() sent.
  std::size_t bytes() const { return bytes_; }
  int messages() const { return messages_; }

 private:
  static void for_each_peer(std::span<const Route> routes, std::vector<T>& numbers,
                            const auto& use) {
    for (std::size_t first = 0, last = 0; first < routes.size(); first = last) {
      while (last < routes.size() && routes[last].peer == routes[first].peer) ++last;
      use(routes[first].peer, &numbers[first * Numbers], static_cast<int>(last - first) * Numbers);
    }
  }

  const Communicator* ranks_;
  const Routes* routes_;
  std::vector<T> out_, in_;
  std::vector<MPI_Request> requests_;
  std::size_t bytes_ = 0;
  int messages_ = 0;
};

}  // namespace stiction::detail::distributed
