//===- NcclEngine.cpp - Collectives through NCCL or RCCL ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/NcclEngine.h"

#include "Runtime/Types.h"

#include <algorithm>
#include <bit>
#include <future>
#include <optional>

using namespace sluice::runtime;

/// The widest pitch of a copy of rows.
static constexpr int64_t kMostPitch = INT32_MAX;

static std::optional<int> findType(SluiceType type) {
  static const std::map<SluiceType, int> types = {
      {SLUICE_I8, nccl::kI8},     {SLUICE_I32, nccl::kI32},
      {SLUICE_I64, nccl::kI64},   {SLUICE_F16, nccl::kF16},
      {SLUICE_BF16, nccl::kBF16}, {SLUICE_F32, nccl::kF32},
      {SLUICE_F64, nccl::kF64}};
  auto found = types.find(type);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

static std::optional<int> findReduction(Reduction reduction) {
  switch (reduction) {
  case Reduction::Sum:
    return nccl::kSum;
  case Reduction::Max:
    return nccl::kMax;
  case Reduction::Min:
    return nccl::kMin;
  case Reduction::Product:
    return nccl::kProduct;
  case Reduction::Average:
    return nccl::kAverage;
  default:
    return std::nullopt;
  }
}

bool NcclEngine::canRun(const Operation &operation) {
  return operation.collective.kind == CollectiveKind::AllGather ||
         (findReduction(operation.collective.reduction) &&
          std::ranges::all_of(operation.parts, [](const Part &part) {
            return findType(part.type).has_value();
          }));
}

/// A communicator that the host has made non-blocking may still be at work.
static SluiceStatus settle(const Nccl &nccl, void *communicator,
                           Seconds timeout) {
  auto deadline = std::chrono::steady_clock::now() + timeout;
  for (bool isBusy = true; std::chrono::steady_clock::now() < deadline;
       std::this_thread::yield()) {
    SLUICE_TRY(nccl.queryState(communicator, isBusy));
    if (!isBusy)
      return SLUICE_OK;
  }
  return fail(SLUICE_COMMUNICATION_ERROR, "NCCL was still busy after %g s",
              timeout.count());
}

//===----------------------------------------------------------------------===//
// Communicators
//===----------------------------------------------------------------------===//

SluiceStatus NcclEngine::setUp() {
  void *word = nullptr;
  SLUICE_TRY(driver.allocate(&word, sizeof(uint32_t)));
  checksum = Memory(word, driver.free.address);
  return watchdog.start(
      driver, [this] { return probe(); }, [this] { abort(); });
}

SluiceStatus NcclEngine::adopt(void *communicator, int &ownRank,
                               int &allRanks) {
  SLUICE_TRY(driver.findContext(context));
  SLUICE_TRY(nccl.getRank(communicator, &rank));
  SLUICE_TRY(nccl.getRanks(communicator, &ranks));
  std::tie(ownRank, allRanks) = std::pair(rank, ranks);
  groups[{}] = hosts = communicator;
  return setUp();
}

SluiceStatus NcclEngine::join(const World &world) {
  SLUICE_TRY(driver.findContext(context));
  std::tie(rank, ranks) = std::pair(world.rank, world.ranks);
  nccl::Id id{};
  std::string problem;
  SLUICE_TRY(
      world.shareFailure(rank == 0 ? nccl.makeId(&id) : SLUICE_OK, problem));
  if (!problem.empty())
    return fail(SLUICE_COMMUNICATION_ERROR, "%s", problem.c_str());
  std::vector<nccl::Id> ids;
  SLUICE_TRY(world.gather(id, ids));
  void *all = nullptr;
  SLUICE_TRY(
      meet([join = nccl.join, id = ids.front(), rank = rank,
            ranks = ranks](void **made) { return join(made, ranks, id, rank); },
           all));
  groups[{}] = all;
  return setUp();
}

SluiceStatus NcclEngine::meet(std::function<SluiceStatus(void **)> call,
                              void *&made) {
  // Nothing can interrupt the call, so it has a thread that can be left behind.
  std::packaged_task task([&driver = driver, context = context,
                           call = std::move(call)] {
    void *communicator = nullptr;
    bool hasFailed =
        driver.enterContext(context) != SLUICE_OK ||
        driver.outsideCapture([&] { return call(&communicator); }) != SLUICE_OK;
    return std::pair(communicator,
                     std::string(hasFailed ? sluiceLastError() : ""));
  });
  std::future outcome = task.get_future();
  std::thread(std::move(task)).detach();
  if (outcome.wait_for(timeout) == std::future_status::timeout)
    return fail(SLUICE_COMMUNICATION_ERROR,
                "not all ranks arrived within %g s to connect through NCCL",
                timeout.count());
  auto [communicator, problem] = outcome.get();
  made = communicator;
  return problem.empty()
             ? SLUICE_OK
             : fail(SLUICE_COMMUNICATION_ERROR, "%s", problem.c_str());
}

SluiceStatus NcclEngine::findGroup(const Operation &operation, void *&group) {
  std::vector<int64_t> key;
  if (std::ssize(operation.members) != ranks ||
      !std::ranges::is_sorted(operation.members))
    for (auto [size, stride] : operation.axes)
      key.insert(key.end(), {size, stride});
  if (operation.axes.empty() && ranks > 1)
    key = {1, 1};
  if (auto known = groups.find(key); known != groups.end()) {
    group = known->second;
    return SLUICE_OK;
  }
  SLUICE_TRY(meet(
      [nccl = nccl, timeout = timeout, all = groups[{}],
       colour = operation.members.front(),
       position = operation.position](void **made) {
        SLUICE_TRY(nccl.split(all, colour, position, made, nullptr));
        return settle(nccl, all, timeout);
      },
      group));
  std::scoped_lock lock(listing);
  groups[key] = group;
  return SLUICE_OK;
}

SluiceStatus NcclEngine::probe() {
  std::scoped_lock lock(listing);
  bool isBusy = false;
  for (auto &[key, group] : groups)
    SLUICE_TRY(nccl.queryState(group, isBusy));
  return SLUICE_OK;
}

SluiceStatus NcclEngine::stopKernels() {
  SLUICE_TRY(driver.enterContext(context));
  return driver.outsideCapture([&]() -> SluiceStatus {
    Stream stream;
    SLUICE_TRY(driver.makeStream(stream));
    // It is not waited for, as it may be queued behind what is stuck.
    return driver.startFill(hasFailed, 1, 1, stream.get());
  });
}

void NcclEngine::abort() {
  if (hasFailed)
    stopKernels();
  // A call that holds on to the lock is stuck in NCCL, and only this frees it.
  std::unique_lock inUse(use, std::chrono::seconds(1));
  std::scoped_lock lock(listing);
  isAborted = true;
  // Each abort may wait for the other communicators' kernels, and for graphs.
  for (auto &[key, group] : groups)
    std::thread([&driver = driver, context = context, abort = nccl.abort,
                 group] {
      if (driver.enterContext(context) == SLUICE_OK)
        abort(group);
    }).detach();
}

NcclEngine::~NcclEngine() {
  watchdog.stop();
  if (isAborted)
    return;
  // Unlike ncclCommDestroy, this waits for no other rank.
  for (auto &[key, group] : groups)
    if (group != hosts)
      nccl.abort.address(group);
}

//===----------------------------------------------------------------------===//
// Collectives
//===----------------------------------------------------------------------===//

SluiceStatus NcclEngine::reserveStaging(size_t bytes) {
  if (bytes <= stagingBytes)
    return SLUICE_OK;
  void *address = nullptr;
  SLUICE_TRY(driver.outsideCapture(
      [&] { return driver.allocate(&address, std::bit_ceil(bytes)); }));
  staging.emplace_back(address, driver.free.address);
  stagingBytes = std::bit_ceil(bytes);
  return SLUICE_OK;
}

SluiceStatus NcclEngine::supervise(std::string description, uint32_t share,
                                   void *group, void *stream,
                                   const Work &work) {
  std::scoped_lock lock(use);
  // This also keeps the receipt's earlier outcome from being overwritten.
  SLUICE_TRY(poll());
  uint32_t *receipt = watchdog.issueReceipt(std::move(description));
  void *word = checksum.get();
  SLUICE_TRY(driver.startFill(receipt, Watchdog::kBusy, 1, stream));
  SLUICE_TRY(driver.startFill(word, share, 1, stream));
  SLUICE_TRY(nccl.beginGroup());
  SluiceStatus status =
      nccl.allReduce(word, word, 1, nccl::kU32, nccl::kSum, group, stream);
  if (status == SLUICE_OK && hasFailed)
    status = nccl.allReduce(hasFailed, hasFailed, 1, nccl::kU32, nccl::kMax,
                            group, stream);
  if (status == SLUICE_OK)
    status = work();
  if (status != SLUICE_OK) {
    nccl.endGroup.address();
    return status;
  }
  status = nccl.endGroup();
  if (isAborted)
    return poll();
  SLUICE_TRY(status);
  SLUICE_TRY(settle(nccl, group, timeout));
  if (hasFailed)
    SLUICE_TRY(driver.startCopyToHost(watchdog.getAlarm(), hasFailed,
                                      sizeof(uint32_t), stream));
  return driver.startCopyToHost(receipt, word, sizeof(uint32_t), stream);
}

static size_t getStagedBytes(const Operation &operation, const Part &part) {
  constexpr size_t kAlignment = 256;
  size_t bytes =
      part.rows > 1 ? part.getPieceBytes() * operation.members.size() : 0;
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

/// Copies between the tensor in which the members' rows take turns, and their
/// pieces end to end at `staged`.
static SluiceStatus restage(const Driver &driver, const Operation &operation,
                            const Part &part, char *staged, void *stream) {
  bool gathers = operation.collective.kind == CollectiveKind::AllGather;
  char *tensor = gathers ? part.output : const_cast<char *>(part.input);
  int64_t members = std::ssize(operation.members),
          pitch = members * part.rowBytes;
  if (pitch > kMostPitch)
    return fail(SLUICE_INVALID_ARGUMENT,
                "NCCL cannot be given rows of 2 GiB, as in %s",
                operation.describe().c_str());
  for (int64_t member = 0; member < members; ++member) {
    Rows inTensor{tensor + member * part.rowBytes, static_cast<size_t>(pitch)};
    Rows piece{staged + member * part.getPieceBytes(),
               static_cast<size_t>(part.rowBytes)};
    SLUICE_TRY(driver.startCopy(gathers ? inTensor : piece,
                                gathers ? piece : inTensor, part.rows,
                                part.rowBytes, stream));
  }
  return SLUICE_OK;
}

SluiceStatus NcclEngine::startPart(const Operation &operation, const Part &part,
                                   char *staged, void *group, void *stream) {
  size_t bytes = part.getPieceBytes();
  if (operation.collective.kind == CollectiveKind::AllGather)
    return nccl.allGather(part.input, staged ? staged : part.output, bytes,
                          nccl::kI8, group, stream);
  auto reduce = operation.collective.kind == CollectiveKind::AllReduce
                    ? nccl.allReduce
                    : nccl.reduceScatter;
  return reduce(staged ? staged : part.input, part.output,
                bytes / describe(part.type).bytes,
                findType(part.type).value_or(-1),
                findReduction(operation.collective.reduction).value_or(-1),
                group, stream);
}

SluiceStatus NcclEngine::start(const Operation &operation, void *stream) {
  SLUICE_TRY(poll());
  void *group = nullptr;
  SLUICE_TRY(findGroup(operation, group));
  size_t total = 0;
  for (const Part &part : operation.parts)
    total += getStagedBytes(operation, part);
  SLUICE_TRY(reserveStaging(total));

  auto forEachPart = [&](auto step) -> SluiceStatus {
    size_t offset = 0;
    for (const Part &part : operation.parts) {
      size_t bytes = getStagedBytes(operation, part);
      if (part.getPieceBytes() != 0)
        SLUICE_TRY(step(part, bytes == 0
                                  ? nullptr
                                  : static_cast<char *>(staging.back().get()) +
                                        offset));
      offset += bytes;
    }
    return SLUICE_OK;
  };
  auto copy = [&](const Part &part, char *staged) {
    return staged ? restage(driver, operation, part, staged, stream)
                  : SLUICE_OK;
  };
  bool gathers = operation.collective.kind == CollectiveKind::AllGather;
  if (!gathers)
    SLUICE_TRY(forEachPart(copy));
  uint32_t weight = operation.position == 0 ? 1 - operation.members.size() : 1;
  SLUICE_TRY(supervise(
      operation.describe(), weight * operation.signature, group, stream, [&] {
        return forEachPart([&](const Part &part, char *staged) {
          return startPart(operation, part, staged, group, stream);
        });
      }));
  return gathers ? forEachPart(copy) : SLUICE_OK;
}

SluiceStatus NcclEngine::exchange(const void *own, void *gathered,
                                  size_t bytes) {
  SLUICE_TRY(reserveStaging(bytes * ranks));
  char *all = static_cast<char *>(staging.back().get()),
       *ours = all + rank * bytes;
  Stream owner;
  SLUICE_TRY(driver.makeStream(owner));
  void *stream = owner.get(), *group = groups[{}];
  SLUICE_TRY(driver.copyToDevice(ours, own, bytes, stream));
  SLUICE_TRY(supervise("an exchange between all ranks", 0, group, stream, [&] {
    return nccl.allGather(ours, all, bytes, nccl::kI8, group, stream);
  }));
  SLUICE_TRY(driver.synchronizeStream(stream));
  SLUICE_TRY(poll());
  return driver.copyToHost(gathered, all, bytes * ranks);
}
