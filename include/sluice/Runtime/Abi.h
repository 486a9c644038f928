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
  SLUICE_COMMUNICATION_ERROR = 5,
  SLUICE_STORAGE_ERROR = 6,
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
  /// The ranks that run it together, or 0 if it needs no communicator.
  int32_t ranks;
} SluiceFunction;

/// What the IR declares of an embedding table.
typedef struct SluiceTableInfo {
  const char *name;
  int64_t rows;
  int64_t width;
  int64_t cacheRows;
  SluiceType type;
} SluiceTableInfo;

typedef struct SluiceLibrary {
  /// First in every version of this structure.
  int32_t abiVersion;
  int32_t numFunctions;
  const char *target;
  const SluiceFunction *functions;
  int32_t numTables;
  const SluiceTableInfo *tables;
  /// For the runtime.
  void *internals;
} SluiceLibrary;

/// One rank's connection to the others.
typedef struct SluiceCommunicator SluiceCommunicator;

/// An all-gather in host memory: puts each rank's `own` bytes into `all`, in
/// the order of the ranks. Returns 0 if it succeeds.
typedef int32_t (*SluiceExchange)(void *context, const void *own, void *all,
                                  size_t bytes);

/// What carries a GPU's collectives.
enum {
  /// Generated kernels, but NCCL or RCCL across nodes and for large messages.
  SLUICE_ENGINE_AUTO = 0,
  SLUICE_ENGINE_KERNELS = 1,
  SLUICE_ENGINE_NCCL = 2,
};

/// Zero is each field's default. The ranks find each other through the first
/// there is of `mpi`, `exchange` and `nccl`. With none, there is one rank.
typedef struct SluiceCommunicatorOptions {
  /// sizeof(SluiceCommunicatorOptions), so that it can grow.
  size_t size;
  /// The target of the libraries that will use it: `sluice_library.target`.
  const char *target;
  /// The address of an MPI_Comm. The CPU target needs one for several ranks.
  const void *mpi;
  /// An ncclComm_t of all ranks, to use in place of a new one.
  void *nccl;
  /// With its `context`, and this rank's number of `ranks`. It may be called
  /// again for as long as the communicator lives.
  SluiceExchange exchange;
  void *context;
  int32_t rank;
  int32_t ranks;
  int32_t engine;
  /// How long a rank waits for another. The default is 60.
  double timeoutSeconds;
} SluiceCommunicatorOptions;

/// An embedding table that is open.
typedef struct SluiceTable SluiceTable;

/// Zero is each field's default.
typedef struct SluiceTableOptions {
  /// sizeof(SluiceTableOptions), so that it can grow.
  size_t size;
  /// In place of the IR's `cache_rows`.
  int64_t cacheRows;
  /// Opens the latest checkpoint, and writes nothing in the table's folder.
  /// Changes last until the table is closed.
  int32_t isCopy;
} SluiceTableOptions;

/// Since a table was opened. A row counts once for each list that names it.
typedef struct SluiceTableCounters {
  int64_t cacheHits;
  /// Rows that were in the scratch pad of another list in flight.
  int64_t scratchHits;
  int64_t diskReads;
  /// The disk reads that found no free way, and went to a scratch pad.
  int64_t conflictMisses;
  int64_t diskWrites;
  /// The rows that lists in flight keep in memory now.
  int64_t held;
} SluiceTableCounters;

// libSluiceRuntime has the rest.

/// The message of this thread's last failed call.
const char *sluiceLastError(void);

/// All ranks call this together, each with its GPU current.
SluiceStatus sluiceCreateCommunicator(const SluiceCommunicatorOptions *options,
                                      SluiceCommunicator **communicator);

/// Chooses the communicator, or none, for the functions that this thread calls.
/// Gives the one that it had.
SluiceCommunicator *sluiceSetCommunicator(SluiceCommunicator *communicator);

/// Gives the first failure of a collective that has ended, and does not wait.
/// On a GPU, call it after synchronising the stream and before using results.
SluiceStatus sluiceCheckCommunicator(SluiceCommunicator *communicator);

/// Its streams must be synchronised, and its graphs not be launched again.
void sluiceDestroyCommunicator(SluiceCommunicator *communicator);

/// Gives the library's functions their table `name`, on the thread's GPU.
/// Creates `folder` if it is missing. `options` may be null.
SluiceStatus sluiceOpenTable(const SluiceLibrary *library, const char *name,
                             const char *folder,
                             const SluiceTableOptions *options,
                             SluiceTable **table);

/// Starts to fetch the rows of a list that a later call will use. The indices
/// are in the target's memory, and are read after the work on `stream`.
SluiceStatus sluicePrefetchRows(SluiceTable *table, void *stream,
                                const SluiceTensor *indices);

/// Copy `count` rows from `first` on, to or from host memory. `sums` has
/// Adagrad's for each row, or is null, which writes zeros.
SluiceStatus sluiceReadRows(SluiceTable *table, int64_t first, int64_t count,
                            void *elements, float *sums);
SluiceStatus sluiceWriteRows(SluiceTable *table, int64_t first, int64_t count,
                             const void *elements, const float *sums);

/// Makes a checkpoint of all calls so far, in all of the tables or in none.
SluiceStatus sluiceFlushTables(SluiceTable *const *tables, size_t count);

/// `size` is sizeof(SluiceTableCounters), so that it can grow.
SluiceStatus sluiceGetTableCounters(SluiceTable *table,
                                    SluiceTableCounters *counters, size_t size);

/// Flushes the table, and closes it even if that fails.
SluiceStatus sluiceCloseTable(SluiceTable *table);

/// Closes the table, and forgets what has not been flushed.
void sluiceDiscardTable(SluiceTable *table);

#ifdef __cplusplus
}
#endif

#endif // SLUICE_RUNTIME_ABI_H
