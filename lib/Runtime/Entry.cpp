//===- Entry.cpp - What every entry point checks --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Call.h"
#include "Runtime/Collectives/Communicator.h"
#include "Runtime/Types.h"

#include <algorithm>
#include <alloca.h>
#include <array>
#include <cinttypes>
#include <span>

using namespace sluice::runtime;

static constexpr uintptr_t kAlignment = 16;

static Buffer getBuffer(const char *name, const SluiceTensor &tensor,
                        bool isWritten) {
  size_t bytes = describe(tensor.type).bytes;
  for (int64_t size : std::span(tensor.shape, tensor.rank))
    bytes *= size;
  return {name, reinterpret_cast<uintptr_t>(tensor.data), bytes, isWritten};
}

/// Checks all of `tensor` but its data against a parameter or another tensor.
template <typename Expected>
static SluiceStatus checkShape(const char *name, const SluiceTensor &tensor,
                               const Expected &expected) {
  if (tensor.type != expected.type)
    return fail(SLUICE_INVALID_ARGUMENT,
                "'%s' must have elements of type %s, but has %s", name,
                describe(expected.type).name, describe(tensor.type).name);
  if (tensor.rank != expected.rank)
    return fail(SLUICE_INVALID_ARGUMENT, "'%s' must have rank %d, but has %d",
                name, expected.rank, tensor.rank);

  int64_t bytes = describe(tensor.type).bytes;
  for (int32_t i = 0; i < tensor.rank; ++i) {
    int64_t size = tensor.shape[i];
    if (size < 0)
      return fail(SLUICE_INVALID_ARGUMENT,
                  "dimension %d of '%s' is negative: %" PRId64, i, name, size);
    if (expected.shape[i] != SLUICE_DYNAMIC && size != expected.shape[i])
      return fail(SLUICE_INVALID_ARGUMENT,
                  "dimension %d of '%s' must be %" PRId64 ", but is %" PRId64,
                  i, name, expected.shape[i], size);
    // An empty tensor has strides too, and they must not overflow either.
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) ||
        bytes > kMaxBufferBytes)
      return fail(SLUICE_INVALID_ARGUMENT, "'%s' is larger than 2^47 bytes",
                  name);
  }
  return SLUICE_OK;
}

static SluiceStatus checkAddress(const Buffer &buffer, uintptr_t alignment) {
  if (buffer.bytes == 0)
    return SLUICE_OK;
  if (buffer.begin == 0)
    return fail(SLUICE_INVALID_ARGUMENT, "'%s' is a null pointer", buffer.name);
  if (buffer.begin % alignment != 0)
    return fail(SLUICE_INVALID_ARGUMENT, "'%s' is not aligned to %zu bytes",
                buffer.name, alignment);
  return SLUICE_OK;
}

static bool overlap(const Buffer &a, const Buffer &b) {
  return a.bytes != 0 && b.bytes != 0 &&
         (a.begin - b.begin < b.bytes || b.begin - a.begin < a.bytes);
}

static SluiceStatus checkOverlap(std::span<const Buffer> buffers) {
  // From the end, so that a result is named before an argument.
  for (size_t i = buffers.size(); i-- > 0;) {
    const Buffer &buffer = buffers[i];
    if (!buffer.isWritten)
      continue;
    for (const Buffer &other : buffers)
      if (&other != &buffer && overlap(buffer, other))
        return fail(SLUICE_INVALID_ARGUMENT,
                    "'%s' is written, and overlaps '%s'", buffer.name,
                    other.name);
  }
  return SLUICE_OK;
}

static bool isDonated(const SluiceParameter &parameter) {
  return parameter.flags & SLUICE_PARAMETER_DONATED;
}

/// Adds the caller's buffers to the `count` that `buffers` has.
static SluiceStatus checkBuffers(const SluiceFunction &function,
                                 const SluiceTensor *arguments,
                                 const SluiceTensor *results,
                                 const Buffer &workspace, Buffer *buffers,
                                 size_t &count) {
  for (int32_t i = 0; i < function.numArguments; ++i) {
    Buffer buffer = getBuffer(function.arguments[i].name, arguments[i],
                              /*isWritten=*/isDonated(function.arguments[i]));
    // Scalars are read before anything is written.
    bool isScalar = function.arguments[i].flags & SLUICE_PARAMETER_ON_HOST;
    SLUICE_TRY(checkAddress(buffer, isScalar ? buffer.bytes : kAlignment));
    if (!isScalar)
      buffers[count++] = buffer;
  }
  size_t firstResult = count;
  for (int32_t i = 0; i < function.numResults; ++i) {
    const SluiceParameter &result = function.results[i];
    if (!isDonated(result))
      buffers[count++] = getBuffer(result.name, results[i], /*isWritten=*/true);
    else if (results[i].data != arguments[result.partner].data)
      return fail(SLUICE_INVALID_ARGUMENT,
                  "'%s' is '%s', updated in place, so it must have its address",
                  result.name, function.arguments[result.partner].name);
  }
  buffers[count++] = workspace;
  for (size_t i = firstResult; i < count; ++i)
    SLUICE_TRY(checkAddress(buffers[i], kAlignment));
  return checkOverlap({buffers, count});
}

SluiceStatus sluice::runtime::checkAbiVersion(const SluiceLibrary &library) {
  if (library.abiVersion == SLUICE_ABI_VERSION)
    return SLUICE_OK;
  return fail(SLUICE_INCOMPATIBLE_LIBRARY,
              "the library has ABI version %d, but the runtime has %d",
              library.abiVersion, SLUICE_ABI_VERSION);
}

static SluiceStatus computeShapes(const Program &program, int64_t index,
                                  const SluiceTensor *arguments,
                                  SluiceTensor *results,
                                  size_t *workspaceBytes) {
  SLUICE_TRY(checkAbiVersion(*program.library));
  SLUICE_TRY(checkCpuFeatures(program.cpuFeatures));

  const SluiceFunction &function = program.library->functions[index];
  if (!arguments && function.numArguments != 0)
    return fail(SLUICE_INVALID_ARGUMENT, "'arguments' is a null pointer");
  if (!results && function.numResults != 0)
    return fail(SLUICE_INVALID_ARGUMENT, "'results' is a null pointer");
  if (!workspaceBytes)
    return fail(SLUICE_INVALID_ARGUMENT, "'workspaceBytes' is a null pointer");
  for (int32_t i = 0; i < function.numArguments; ++i)
    SLUICE_TRY(checkShape(function.arguments[i].name, arguments[i],
                          function.arguments[i]));

  for (int32_t i = 0; i < function.numResults; ++i) {
    results[i].type = function.results[i].type;
    results[i].rank = function.results[i].rank;
    std::ranges::copy(function.results[i].shape, results[i].shape);
  }
  program.code[index].shapes(arguments, results, workspaceBytes);
  SLUICE_TRY(Call::current().getStatus());
  for (int32_t i = 0; i < function.numResults; ++i)
    SLUICE_TRY(
        checkShape(function.results[i].name, results[i], function.results[i]));
  return SLUICE_OK;
}

static SluiceStatus run(Program &program, int64_t index,
                        const SluiceTensor *arguments,
                        const SluiceTensor *results, void *workspace,
                        size_t workspaceBytes) {
  const SluiceFunction &function = program.library->functions[index];
  auto *expected = static_cast<SluiceTensor *>(
      alloca((function.numResults + 1) * sizeof(SluiceTensor)));
  size_t neededBytes = 0;
  SLUICE_TRY(computeShapes(program, index, arguments,
                           results ? expected : nullptr, &neededBytes));
  for (int32_t i = 0; i < function.numResults; ++i)
    SLUICE_TRY(checkShape(function.results[i].name, results[i], expected[i]));
  if (workspaceBytes < neededBytes)
    return fail(SLUICE_INVALID_ARGUMENT,
                "the workspace must have %zu bytes, but has %zu", neededBytes,
                workspaceBytes);

  auto *buffers = static_cast<Buffer *>(alloca(
      (function.numArguments + function.numResults + 2) * sizeof(Buffer)));
  size_t count = 0;
  buffers[count++] = {
      "constants", reinterpret_cast<uintptr_t>(program.constants),
      static_cast<size_t>(program.constantBytes), /*isWritten=*/false};
  SLUICE_TRY(checkBuffers(function, arguments, results,
                          {"workspace", reinterpret_cast<uintptr_t>(workspace),
                           neededBytes, /*isWritten=*/true},
                          buffers, count));
  Call::current().buffers = {buffers, count};

  Call &call = Call::current();
  const char *target = program.library->target;
  if (isOnGpu(target))
    SLUICE_TRY(loadOnDevice(program, call.device));
  if (call.communicator) {
    SLUICE_TRY(call.communicator->checkDevice());
    SLUICE_TRY(call.communicator->check());
  }
  call.library = program.library;
  SLUICE_TRY(takeTables(call));
  program.code[index].run(arguments, results, workspace, neededBytes);
  return SLUICE_OK;
}

SluiceStatus sluice::runtime::sluiceCallShapes(Program *program,
                                               int64_t function,
                                               const SluiceTensor *arguments,
                                               SluiceTensor *results,
                                               size_t *workspaceBytes) {
  Call call;
  Call::Scope scope(call);
  call.record(
      computeShapes(*program, function, arguments, results, workspaceBytes));
  return call.finish(program->library->functions[function].name);
}

SluiceStatus sluice::runtime::sluiceCallRun(Program *program, int64_t function,
                                            void *stream,
                                            const SluiceTensor *arguments,
                                            const SluiceTensor *results,
                                            void *workspace,
                                            size_t workspaceBytes) {
  Call call;
  call.stream = stream;
  Call::Scope scope(call);
  if (int ranks = program->library->functions[function].ranks)
    call.record(
        findCommunicator(program->library->target, ranks, call.communicator));
  if (call.getStatus() == SLUICE_OK)
    call.record(
        run(*program, function, arguments, results, workspace, workspaceBytes));
  if (call.communicator)
    call.communicator->endCall(call);
  call.batches.reset();
  return call.finish(program->library->functions[function].name);
}
