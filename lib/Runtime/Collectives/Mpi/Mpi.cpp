//===- Mpi.cpp - MPI, behind an interface ---------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Mpi/Mpi.h"

#include "Runtime/Call.h"

#include <array>
#include <mpi.h>

using namespace sluice::runtime;

static SluiceStatus check(const char *function, int result) {
  if (result == MPI_SUCCESS)
    return SLUICE_OK;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(result, text.data(), &length);
  return fail(SLUICE_COMMUNICATION_ERROR, "%s failed: %s", function,
              text.data());
}

#define SLUICE_MPI(function, ...) check(#function, function(__VA_ARGS__))

static MPI_Request *unwrap(MpiLink::Request &request) {
  static_assert(sizeof(request) >= sizeof(MPI_Request));
  return reinterpret_cast<MPI_Request *>(&request);
}

static bool isRunning() {
  int hasBegun = 0, hasEnded = 0;
  MPI_Initialized(&hasBegun);
  MPI_Finalized(&hasEnded);
  return hasBegun && !hasEnded;
}

namespace {
class Link final : public MpiLink {
public:
  SluiceStatus open(MPI_Comm original, Request &request) {
    SLUICE_TRY(SLUICE_MPI(MPI_Comm_rank, original, &rank));
    SLUICE_TRY(SLUICE_MPI(MPI_Comm_size, original, &ranks));
    return SLUICE_MPI(MPI_Comm_idup, original, &copy, unwrap(request));
  }

  SluiceStatus send(int peer, const void *data, int bytes,
                    Request &request) override {
    return SLUICE_MPI(MPI_Isend, data, bytes, MPI_BYTE, peer, 0, copy,
                      unwrap(request));
  }

  SluiceStatus receive(int peer, void *data, int bytes,
                       Request &request) override {
    return SLUICE_MPI(MPI_Irecv, data, bytes, MPI_BYTE, peer, 0, copy,
                      unwrap(request));
  }

  SluiceStatus test(Request &request, bool &isDone) override {
    int flag = 0;
    SLUICE_TRY(SLUICE_MPI(MPI_Test, unwrap(request), &flag, MPI_STATUS_IGNORE));
    isDone = flag != 0;
    if (!isDone || isOpen)
      return SLUICE_OK;
    // By default, an error would end the process.
    isOpen = true;
    return SLUICE_MPI(MPI_Comm_set_errhandler, copy, MPI_ERRORS_RETURN);
  }

  void close() override {
    if (isOpen && isRunning())
      MPI_Comm_free(&copy);
  }

private:
  MPI_Comm copy = MPI_COMM_NULL;
  bool isOpen = false;
};

class SystemMpi final : public Mpi {
public:
  SluiceStatus initialize(const void *&world, int &rank,
                          int &ranks) const override {
    int provided = 0;
    SLUICE_TRY(SLUICE_MPI(MPI_Init_thread, nullptr, nullptr,
                          MPI_THREAD_FUNNELED, &provided));
    static MPI_Comm all = MPI_COMM_WORLD;
    world = static_cast<const void *>(&all);
    SLUICE_TRY(SLUICE_MPI(MPI_Comm_rank, all, &rank));
    return SLUICE_MPI(MPI_Comm_size, all, &ranks);
  }

  void finalize() const override { MPI_Finalize(); }

  SluiceStatus open(const void *communicator, std::unique_ptr<MpiLink> &link,
                    MpiLink::Request &request) const override {
    if (!isRunning())
      return fail(SLUICE_INVALID_ARGUMENT,
                  "the MPI that Sluice was built with, " SLUICE_MPI_NAME
                  ", is not initialised in this process");
    MPI_Comm original = *static_cast<const MPI_Comm *>(communicator);
    if (original == MPI_COMM_NULL)
      return fail(SLUICE_INVALID_ARGUMENT, "'mpi' points to MPI_COMM_NULL");
    auto opened = std::make_unique<Link>();
    SLUICE_TRY(opened->open(original, request));
    link = std::move(opened);
    return SLUICE_OK;
  }
};
} // namespace

extern "C" [[gnu::visibility("default")]] const Mpi *sluiceMpi() {
  static constinit SystemMpi mpi;
  return &mpi;
}
