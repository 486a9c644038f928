//===- Interface.h - What simulated kernels call --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// passes/Simulate generates these calls, and those of the vendors' instructions
// in the folders below. Libraries on disk depend on them, so a change needs a
// new SLUICE_ABI_VERSION.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_SIMULATOR_INTERFACE_H
#define SLUICE_LIB_RUNTIME_SIMULATOR_INTERFACE_H

#include "sluice/Runtime/Abi.h"

/// Marks a function that generated code calls.
#define SLUICE_SIM_CALL extern "C" [[gnu::visibility("default")]]

namespace sluice::simulator {

/// One op of a kernel. The lower half is where `file:line:col: 'name'` starts
/// in the kernel's text, and the upper half tells ops of one location apart.
enum class Site : uint64_t {};

/// A pointer as a kernel holds it. The upper 16 bits say which buffer it was
/// derived from, so it cannot stray into a neighbour unnoticed.
enum class Address : uint64_t {};

/// The address of shared memory's byte `offset` is this plus `offset`.
inline constexpr uint64_t kSharedWindow = 0xFFFF'8000'0000'0000;

/// The first offset that a kernel may use.
inline constexpr uint32_t kSharedStart = 1024;

/// The most that a lane's variables may take.
inline constexpr int64_t kPrivateBytes = 512 * 1024;

/// What an access does, as a set of bits.
enum Use : uint32_t { Read = 1, Write = 2, Atomic = 4 };

/// The element types that the host cannot compute with.
enum class Format : uint32_t {
  F16,
  BF16,
  E4M3,
  E5M2,
  E4M3Fnuz,
  E5M2Fnuz,
  S8,
  U8
};

enum class Approximation : uint32_t { Exp2, Reciprocal, Tanh };

/// What a lane can ask about its place. All have three dimensions but the last.
enum class Place : uint32_t { Thread, Workgroup, WorkgroupSize, Grid, Lane };

struct Kernel {
  const char *name;
  /// Runs one lane, given the address of each parameter.
  void (*run)(void **parameters);
  /// The C strings that sites refer to.
  const char *text;
  int64_t warpSize;
  /// The offset at which the launch's part of shared memory starts.
  int64_t dynamicSharedStart;
  /// The most shared memory that the chip gives a workgroup.
  int64_t sharedLimit;
  /// The workgroups, side by side along x, that run together: 1 or 2.
  int64_t clusterSize;
};

//===----------------------------------------------------------------------===//
// Called by the host, like their namesakes in Runtime/Program.h
//===----------------------------------------------------------------------===//

/// Returns when the kernel has ended, or at its first fault.
SLUICE_SIM_CALL SluiceStatus sluiceSimLaunch(const Kernel *kernel,
                                             int64_t gridX, int64_t gridY,
                                             int64_t gridZ, int64_t blockX,
                                             int64_t blockY, int64_t blockZ,
                                             int64_t sharedBytes,
                                             void **parameters);

SLUICE_SIM_CALL int64_t sluiceSimProcessorCount();

//===----------------------------------------------------------------------===//
// Called by a lane, on every chip
//===----------------------------------------------------------------------===//

SLUICE_SIM_CALL uint32_t sluiceSimPlace(Place place, uint32_t dimension);

/// The address of a pointer that the host passed.
SLUICE_SIM_CALL Address sluiceSimImport(void *pointer);

/// The address of a variable, a constant or a parameter of the kernel.
SLUICE_SIM_CALL Address sluiceSimDeclare(void *pointer, uint64_t bytes,
                                         Use allowed);

/// Checks a load, a store or an atomic, and gives the host's pointer for it.
SLUICE_SIM_CALL void *sluiceSimAccess(Site site, Address address,
                                      uint32_t bytes, uint32_t alignment,
                                      Use use);

/// Faults with `problem`, a C string in the host's memory, if `hasFailed`.
SLUICE_SIM_CALL void sluiceSimCheck(Site site, uint32_t hasFailed,
                                    const char *problem);

/// Faults with the C string at `message`.
SLUICE_SIM_CALL void sluiceSimFailAssertion(Site site, Address message);

/// Comes before each branch that may repeat a loop.
SLUICE_SIM_CALL void sluiceSimRepeat(Site site);

/// Lets other lanes and other ranks run.
SLUICE_SIM_CALL void sluiceSimSleep(Site site);

/// Nanoseconds of real time.
SLUICE_SIM_CALL uint64_t sluiceSimClock(Site site);

/// Waits for all lanes of the workgroup that have not ended.
SLUICE_SIM_CALL void sluiceSimBarrier(Site site);

SLUICE_SIM_CALL double sluiceSimDecode(uint32_t bits, Format format);

/// Rounds to the nearest value of F16, BF16, E4M3 or E5M2, with ties to even.
SLUICE_SIM_CALL uint32_t sluiceSimEncode(double value, Format format,
                                         uint32_t saturates);

/// Converts two 8-bit floats to two F16.
SLUICE_SIM_CALL uint32_t sluiceSimWidenPair(uint32_t pair, Format format);

/// The chips' approximations, but as exact as the host's functions. All but
/// `Tanh` take subnormal operands and results as zeros.
SLUICE_SIM_CALL float sluiceSimApproximate(Approximation function, float x);

/// Multiplies two 16-bit floats by two others.
SLUICE_SIM_CALL uint32_t sluiceSimMultiplyPairs(uint32_t lhs, uint32_t rhs,
                                                Format format);

} // namespace sluice::simulator

#endif // SLUICE_LIB_RUNTIME_SIMULATOR_INTERFACE_H
