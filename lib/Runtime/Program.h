//===- Program.h - What compiled code and the runtime agree on ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// passes/Lower generates these structures and calls. Libraries on disk depend
// on them, so a change here needs a new SLUICE_ABI_VERSION.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_PROGRAM_H
#define SLUICE_LIB_RUNTIME_PROGRAM_H

#include "sluice/Runtime/Abi.h"

namespace sluice::runtime {

/// No buffer is larger, which keeps sums of sizes far from overflow.
inline constexpr int64_t kMaxBufferBytes = int64_t{1} << 47;

/// The generated code of one function. It trusts its arguments.
struct FunctionCode {
  /// Sets the results' dynamic sizes.
  void (*shapes)(const SluiceTensor *arguments, SluiceTensor *results,
                 size_t *workspaceBytes);
  void (*run)(const SluiceTensor *arguments, const SluiceTensor *results,
              void *workspace, size_t workspaceBytes);
};

struct LoadedProgram;
struct TableCode;

/// The private half of a library.
struct Program {
  const SluiceLibrary *library;
  /// In the order of the library's functions.
  const FunctionCode *code;
  /// What the host code needs, as sluiceCpuFeatures() gave it.
  const char *cpuFeatures;
  /// The kernels, as a cubin or an AMD code object, and as PTX. Either or both
  /// may be null.
  const char *binary;
  const char *ptx;
  const char *const *kernelNames;
  int64_t numKernels;
  /// All constant tensors, end to end.
  const char *constants;
  int64_t constantBytes;
  /// The runtime's list of the contexts that hold this program.
  LoadedProgram *loaded;
  /// Null if it has no tables.
  const TableCode *tableCode;
};

/// Runs the iterations [begin, end) of a parallel loop.
using LoopBody = void (*)(void *captures, int64_t begin, int64_t end);

#pragma GCC visibility push(default)
extern "C" {

/// The exported `f_shapes` and `f` forward to these two, which check the
/// arguments and run the function's code.
SluiceStatus sluiceCallShapes(Program *program, int64_t function,
                              const SluiceTensor *arguments,
                              SluiceTensor *results, size_t *workspaceBytes);
SluiceStatus sluiceCallRun(Program *program, int64_t function, void *stream,
                           const SluiceTensor *arguments,
                           const SluiceTensor *results, void *workspace,
                           size_t workspaceBytes);

/// The optional instruction sets of this CPU that compiled code may use, in
/// LLVM's spelling: `+avx,+avx2`.
const char *sluiceCpuFeatures();

// A function's code calls the rest, which act on the thread's current call.

/// Fails the call with SLUICE_INVALID_ARGUMENT, unless it has already failed.
void sluiceFail(const char *message);

/// The first failure of the call so far.
SluiceStatus sluiceStatus();

/// These stand around each op that runs as kernels. The parameters are the
/// fields of a Task, in Observer.h.
void sluiceBeginTask(const char *name, const char *file, int64_t line,
                     int64_t column, int64_t bytes, int64_t flops,
                     int64_t productBits, int64_t isEstimate);
void sluiceEndTask();

SluiceStatus sluiceParallelFor(LoopBody body, void *captures, int64_t count);

/// `parameters` holds the address of each of the kernel's parameters.
SluiceStatus sluiceLaunch(int64_t kernel, int64_t gridX, int64_t gridY,
                          int64_t gridZ, int64_t blockX, int64_t blockY,
                          int64_t blockZ, int64_t sharedBytes,
                          void **parameters);

/// The same for a kernel that may start before the previous one has ended.
SluiceStatus sluiceLaunchEarly(int64_t kernel, int64_t gridX, int64_t gridY,
                               int64_t gridZ, int64_t blockX, int64_t blockY,
                               int64_t blockZ, int64_t sharedBytes,
                               void **parameters);

/// The same, but only if the previous kernel is of this call.
SluiceStatus sluiceLaunchEarlyInCall(int64_t kernel, int64_t gridX,
                                     int64_t gridY, int64_t gridZ,
                                     int64_t blockX, int64_t blockY,
                                     int64_t blockZ, int64_t sharedBytes,
                                     void **parameters);

/// Fills in the CUtensorMap at `map` for a row-major matrix.
SluiceStatus sluiceEncodeTensorMap(void *map, void *data, int64_t elementBytes,
                                   int64_t rows, int64_t columns,
                                   int64_t boxRows, int64_t boxColumns);

int64_t sluiceProcessorCount();

/// The device's copy of the program's constants.
void *sluiceDeviceConstants();

} // extern "C"
#pragma GCC visibility pop

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_PROGRAM_H
