//===- Mpi.h - MPI, behind an interface -----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Implementations of MPI differ in their binary interfaces, so this one is in a
// library of its own, which is built against the system's MPI and loaded when
// it is first needed.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_COLLECTIVES_MPI_MPI_H
#define SLUICE_LIB_RUNTIME_COLLECTIVES_MPI_MPI_H

#include "sluice/Runtime/Abi.h"

#include <memory>

namespace sluice::runtime {

/// A private copy of a communicator. Nothing here blocks.
class MpiLink {
public:
  /// Holds an MPI_Request.
  using Request = uint64_t;

  virtual ~MpiLink() = default;

  /// Messages between two ranks arrive in order.
  virtual SluiceStatus send(int peer, const void *data, int bytes,
                            Request &request) = 0;
  virtual SluiceStatus receive(int peer, void *data, int bytes,
                               Request &request) = 0;
  virtual SluiceStatus test(Request &request, bool &isDone) = 0;

  /// Frees the copy, which must have no request pending.
  virtual void close() = 0;

  int rank = 0;
  int ranks = 0;
};

class Mpi {
public:
  /// Loads the library on first use.
  [[gnu::visibility("default")]] static SluiceStatus load(const Mpi *&mpi);

  /// For a program that has no MPI of its own. Gives the address of
  /// MPI_COMM_WORLD, and this process's place in it.
  virtual SluiceStatus initialize(const void *&world, int &rank,
                                  int &ranks) const = 0;
  virtual void finalize() const = 0;

  /// Starts to copy the MPI_Comm at `communicator`. The link can be used once
  /// it has tested `request` as done.
  virtual SluiceStatus open(const void *communicator,
                            std::unique_ptr<MpiLink> &link,
                            MpiLink::Request &request) const = 0;

protected:
  ~Mpi() = default;
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_COLLECTIVES_MPI_MPI_H
