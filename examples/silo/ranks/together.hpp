// Work that may fail on some ranks only, such as writing a file.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>

#include "silo/ranks/ranks.hpp"

namespace silo {

/// An error that every rank throws, so that they can all end in good order.
struct SharedError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Returns once all ranks have done their work. If some threw, all throw the first one's message.
void together(const Ranks& ranks, const auto& work) {
  std::string message;
  try {
    work();
  } catch (const std::exception& error) {
    message = error.what();
  }
  const auto first =
      ranks.reduce(std::array{1.0 * (message.empty() ? ranks.size() : ranks.rank())}, MPI_MIN);
  const int root = static_cast<int>(first[0]);
  if (root == ranks.size()) return;
  int length = static_cast<int>(message.size());
  MPI_Bcast(&length, 1, MPI_INT, root, MPI_COMM_WORLD);
  message.resize(length);
  MPI_Bcast(message.data(), length, MPI_CHAR, root, MPI_COMM_WORLD);
  throw SharedError(message);
}

}  // namespace silo
