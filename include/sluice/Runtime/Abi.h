//===- Abi.h - What a compiled library exports ----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// For each function `f`, a library exports `f` (a SluiceRunFunction) and
// `f_shapes` (a SluiceShapesFunction). It also exports `sluice_library`, a
// SluiceLibrary that describes them. This header is plain C.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_RUNTIME_ABI_H
#define SLUICE_RUNTIME_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SLUICE_ABI_VERSION 1
#define SLUICE_MAX_RANK 8
/// In a signature, a size that the caller chooses.
#define SLUICE_DYNAMIC (-1)

/// 0 is success. After any other, sluiceLastError() names the cause.
typedef int32_t SluiceStatus;
enum {
  SLUICE_OK = 0,
  SLUICE_INVALID_ARGUMENT = 1,
  SLUICE_NO_DEVICE = 2,
  SLUICE_DEVICE_ERROR = 3,
  SLUICE_INCOMPATIBLE_LIBRARY = 4,
};

typedef int32_t SluiceType;
enum {
  SLUICE_BOOL = 1,
  SLUICE_I8 = 2,
  SLUICE_I16 = 3,
  SLUICE_I32 = 4,
  SLUICE_I64 = 5,
  SLUICE_F16 = 6,
  SLUICE_BF16 = 7,
  SLUICE_F32 = 8,
  SLUICE_F64 = 9,
  SLUICE_F8E4M3FN = 10,
  SLUICE_F8E5M2 = 11,
  SLUICE_F8E4M3FNUZ = 12,
  SLUICE_F8E5M2FNUZ = 13,
  SLUICE_F8E8M0FNU = 14,
};

/// A contiguous row-major buffer, aligned to 16 bytes, in the target's memory.
/// A scalar has rank 0 and, where its parameter says so, is in host memory.
typedef struct SluiceTensor {
  void *data;
  SluiceType type;
  int32_t rank;
  int64_t shape[SLUICE_MAX_RANK];
} SluiceTensor;

/// Sets each result's type, rank and shape, and the workspace's size. Reads
/// and writes no tensor's `data`.
typedef SluiceStatus (*SluiceShapesFunction)(const SluiceTensor *arguments,
                                             SluiceTensor *results,
                                             size_t *workspaceBytes);

/// Runs on `stream`: a CUstream or a hipStream_t. The CPU target ignores it.
typedef SluiceStatus (*SluiceRunFunction)(void *stream,
                                          const SluiceTensor *arguments,
                                          const SluiceTensor *results,
                                          void *workspace,
                                          size_t workspaceBytes);

enum {
  /// A scalar, not a tensor: `data` points to host memory on every target.
  SLUICE_PARAMETER_ON_HOST = 1,
  /// An argument that is updated in place, or the result that it becomes. The
  /// two must have the same `data`.
  SLUICE_PARAMETER_DONATED = 2,
};

typedef struct SluiceParameter {
  /// The `sluice.name` attribute, else `arg<i>`; for results, `result<i>`.
  const char *name;
  SluiceType type;
  int32_t rank;
  int64_t shape[SLUICE_MAX_RANK];
  uint32_t flags;
  /// For a donated argument, its result's index, and the other way round.
  int32_t partner;
} SluiceParameter;

typedef struct SluiceFunction {
  /// The function's name in the IR.
  const char *name;
  int32_t numArguments;
  int32_t numResults;
  const SluiceParameter *arguments;
  const SluiceParameter *results;
  SluiceShapesFunction shapes;
  SluiceRunFunction run;
} SluiceFunction;

typedef struct SluiceLibrary {
  /// First in every version of this structure.
  int32_t abiVersion;
  int32_t numFunctions;
  const char *target;
  const SluiceFunction *functions;
} SluiceLibrary;

/// The message of this thread's last failed call. In libSluiceRuntime.
const char *sluiceLastError(void);

#ifdef __cplusplus
}
#endif

#endif // SLUICE_RUNTIME_ABI_H
