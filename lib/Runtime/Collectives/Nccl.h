//===- Nccl.h - NCCL and RCCL, loaded at run time -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// RCCL has NCCL's interface. It is declared here, so that building Sluice needs
// neither, and a test compares the declarations with NCCL's header.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_COLLECTIVES_NCCL_H
#define SLUICE_LIB_RUNTIME_COLLECTIVES_NCCL_H

#include "Runtime/Call.h"
#include "Runtime/Device.h"

#include <array>

/// X(name, symbol, parameter types...). Each returns 0 or an error code.
#define SLUICE_NCCL_FUNCTIONS(X)                                               \
  X(makeId, ncclGetUniqueId, nccl::Id *)                                       \
  X(join, ncclCommInitRank, void **, int, nccl::Id, int)                       \
  X(split, ncclCommSplit, void *, int, int, void **, void *)                   \
  X(abort, ncclCommAbort, void *)                                              \
  X(getRank, ncclCommUserRank, void *, int *)                                  \
  X(getRanks, ncclCommCount, void *, int *)                                    \
  X(getState, ncclCommGetAsyncError, void *, int *)                            \
  X(beginGroup, ncclGroupStart)                                                \
  X(endGroup, ncclGroupEnd)                                                    \
  X(allGather, ncclAllGather, const void *, void *, size_t, int, void *,       \
    void *)                                                                    \
  X(allReduce, ncclAllReduce, const void *, void *, size_t, int, int, void *,  \
    void *)                                                                    \
  X(reduceScatter, ncclReduceScatter, const void *, void *, size_t, int, int,  \
    void *, void *)

/// X(name, name in nccl.h, value).
#define SLUICE_NCCL_CONSTANTS(X)                                               \
  X(kInProgress, ncclInProgress, 7)                                            \
  X(kSum, ncclSum, 0)                                                          \
  X(kProduct, ncclProd, 1)                                                     \
  X(kMax, ncclMax, 2)                                                          \
  X(kMin, ncclMin, 3)                                                          \
  X(kAverage, ncclAvg, 4)                                                      \
  X(kI8, ncclInt8, 0)                                                          \
  X(kI32, ncclInt32, 2)                                                        \
  X(kU32, ncclUint32, 3)                                                       \
  X(kI64, ncclInt64, 4)                                                        \
  X(kF16, ncclFloat16, 6)                                                      \
  X(kF32, ncclFloat32, 7)                                                      \
  X(kF64, ncclFloat64, 8)                                                      \
  X(kBF16, ncclBfloat16, 9)

namespace sluice::runtime {

namespace nccl {
#define SLUICE_DEFINE(name, original, value) inline constexpr int name = value;
SLUICE_NCCL_CONSTANTS(SLUICE_DEFINE)
#undef SLUICE_DEFINE

/// An ncclUniqueId.
struct Id {
  std::array<char, 128> bytes;
};
} // namespace nccl

class Nccl {
public:
  /// A function that reports its failures. To be in progress is none.
  template <typename... Parameters>
  struct Function {
    SluiceStatus operator()(Parameters... arguments) const {
      return check(symbol, address(arguments...), explain);
    }

    const char *symbol = nullptr;
    int (*address)(Parameters...) = nullptr;
    const char *(*explain)(int) = nullptr;
  };

  /// A copy that the process has loaded already comes first.
  SluiceStatus load(Vendor vendor);

  /// Fails if `communicator` has.
  SluiceStatus queryState(void *communicator, bool &isBusy) const;

#define SLUICE_DECLARE(name, symbol, ...) Function<__VA_ARGS__> name;
  SLUICE_NCCL_FUNCTIONS(SLUICE_DECLARE)
#undef SLUICE_DECLARE

private:
  static SluiceStatus check(const char *what, int result,
                            const char *(*explain)(int));
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_COLLECTIVES_NCCL_H
