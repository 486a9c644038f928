//===- Call.cpp - Call a compiled function --------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Call.h"

#include "Compiler/Files.h"
#include "Compiler/Tool.h"

#include <chrono>

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;
using llvm::Expected;
namespace device = ::sluice::runtime;

Error Call::check(SluiceStatus status) const {
  if (status == SLUICE_OK)
    return Error::success();
  return makeError("calling {0}: {1}", quote(function->name),
                   sluiceLastError());
}

Expected<void *> Call::place(const Tensor &tensor, bool isOnHost) {
  if (!gpu || isOnHost) {
    hostBuffers.push_back(tensor.storage);
    return const_cast<char *>(tensor.bytes.data());
  }
  device::DeviceBuffer &buffer = deviceBuffers.emplace_back();
  if (Error error = check(gpu->allocate(tensor.bytes.size(), buffer)))
    return error;
  if (!tensor.bytes.empty())
    if (Error error = check(gpu->copyToDevice(buffer.get(), tensor.bytes.data(),
                                              tensor.bytes.size())))
      return error;
  return buffer.get();
}

Expected<void *> Call::placePoisoned(Tensor &tensor, int64_t bytes) {
  Expected<MutableArrayRef<char>> memory = tensor.allocate(bytes);
  if (!memory)
    return memory.takeError();
  std::memset(memory->data(), 0xFF, memory->size());
  return place(tensor);
}

Error Call::placeArguments(ArrayRef<Tensor> values) {
  for (auto [index, value] : llvm::enumerate(values)) {
    SluiceTensor &argument = arguments.emplace_back();
    argument.type = value.type->id;
    argument.rank = static_cast<int32_t>(value.shape.size());
    llvm::copy(value.shape, argument.shape);
    uint32_t flags = function->arguments[index].flags;
    Tensor &tensor = hostArguments.emplace_back(value);
    if (flags & SLUICE_PARAMETER_DONATED) {
      Expected<MutableArrayRef<char>> copy =
          tensor.allocate(std::ssize(value.bytes));
      if (!copy)
        return copy.takeError();
      llvm::copy(value.bytes, copy->begin());
    }
    if (Error error = place(tensor, flags & SLUICE_PARAMETER_ON_HOST)
                          .moveInto(argument.data))
      return error;
  }
  return Error::success();
}

Error Call::placeResults() {
  results.resize(function->numResults);
  if (Error error = check(
          function->shapes(arguments.data(), results.data(), &workspaceBytes)))
    return error;

  for (auto [index, result] : llvm::enumerate(results)) {
    const SluiceParameter &parameter = function->results[index];
    Tensor &tensor = hostResults.emplace_back();
    tensor.name = parameter.name;
    tensor.type = ElementType::get(parameter.type);
    tensor.shape.assign(result.shape, result.shape + parameter.rank);
    std::optional<int64_t> bytes = countBytes(tensor.shape, tensor.type->bytes);
    if (!bytes)
      return makeError("the size of {0}, {1}, is negative or overflows",
                       quote(tensor.name), tensor.formatType());
    if (parameter.flags & SLUICE_PARAMETER_DONATED) {
      const Tensor &donor = hostArguments[parameter.partner];
      tensor.bytes = donor.bytes;
      tensor.storage = donor.storage;
      result.data = arguments[parameter.partner].data;
      continue;
    }
    if (Error error = placePoisoned(tensor, *bytes).moveInto(result.data))
      return error;
    // A scalar result stays where the function's parameter says.
    if (parameter.flags & SLUICE_PARAMETER_ON_HOST)
      result.data = const_cast<char *>(tensor.bytes.data());
  }

  Tensor scratch = {.name = "workspace"};
  auto bytes = static_cast<int64_t>(
      std::min<uint64_t>(workspaceBytes, std::numeric_limits<int64_t>::max()));
  return placePoisoned(scratch, bytes).moveInto(workspace);
}

Expected<Call> Call::create(const SluiceFunction &function,
                            ArrayRef<Tensor> arguments, const Device *gpu,
                            SluiceCommunicator *communicator) {
  Call call(function, gpu, communicator);
  if (gpu)
    if (Error error = call.check(gpu->createStream(call.stream)))
      return error;
  if (Error error = call.placeArguments(arguments))
    return error;
  if (Error error = call.placeResults())
    return error;
  return call;
}

SluiceStatus Call::checkCollectives() const {
  return communicator ? sluiceCheckCommunicator(communicator) : SLUICE_OK;
}

SluiceStatus Call::enqueue() {
  sluiceSetCommunicator(communicator);
  return function->run(stream.get(), arguments.data(), results.data(),
                       workspace, workspaceBytes);
}

Expected<std::vector<Tensor>> Call::run() {
  Activity activity("running " + quote(function->name));
  if (Error error = check(enqueue()))
    return error;
  if (!gpu)
    return hostResults;

  if (Error error = check(gpu->synchronize(stream)))
    return error;
  if (Error error = check(checkCollectives()))
    return error;
  for (auto [tensor, result] : llvm::zip_equal(hostResults, results)) {
    char *host = const_cast<char *>(tensor.bytes.data());
    if (tensor.bytes.empty() || host == result.data)
      continue;
    if (Error error =
            check(gpu->copyToHost(host, result.data, tensor.bytes.size())))
      return error;
  }
  return hostResults;
}

Expected<std::vector<Tensor>> Call::runOnce(const SluiceFunction &function,
                                            ArrayRef<Tensor> arguments,
                                            const Device *gpu,
                                            SluiceCommunicator *communicator) {
  Expected<Call> call = create(function, arguments, gpu, communicator);
  if (!call)
    return call.takeError();
  return call->run();
}

/// Samples for about half a second, after one sample to warm up.
static SluiceStatus takeMedian(function_ref<SluiceStatus(double &)> sample,
                               const Ranks &ranks, Timing &timing,
                               size_t maxSamples = 1001) {
  constexpr size_t kMinSamples = 5;
  constexpr double kBudgetSeconds = 0.5;
  std::vector<double> times;
  double seconds = 0, total = 0;
  SLUICE_TRY(sample(seconds));
  for (bool goesOn = true; goesOn;) {
    SLUICE_TRY(sample(seconds));
    times.push_back(seconds);
    total += seconds;
    goesOn = times.size() < maxSamples &&
             (times.size() < kMinSamples || total < kBudgetSeconds);
    SLUICE_TRY(ranks.agree(goesOn));
  }
  llvm::sort(times);
  timing = {times[times.size() / 2], times.size()};
  return SLUICE_OK;
}

SluiceStatus Call::timeOnHost(const device::Work &enqueueOne, double &seconds) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  SLUICE_TRY(enqueueOne());
  if (gpu)
    SLUICE_TRY(gpu->synchronize(stream));
  seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return SLUICE_OK;
}

Expected<Timing> Call::benchmark(const Ranks &ranks, bool replays) {
  Activity activity("timing " + quote(function->name));
  Timing timing;
  if (!replays) {
    auto sample = [&](double &seconds) {
      return timeOnHost([&] { return enqueue(); }, seconds);
    };
    if (Error error = check(takeMedian(sample, ranks, timing)))
      return error;
    return timing;
  }

  // Several calls share the cost of launching the graph.
  constexpr int kCallsPerGraph = 10;
  auto enqueueAll = [&] {
    SluiceStatus status = SLUICE_OK;
    for (int i = 0; i < kCallsPerGraph && status == SLUICE_OK; ++i)
      status = enqueue();
    return status;
  };
  device::Graph graph;
  if (Error error = check(gpu->capture(stream, enqueueAll, graph)))
    return error;
  auto sample = [&](double &seconds) {
    SLUICE_TRY(gpu->measure(
        stream, [&] { return gpu->replay(graph, stream); }, seconds));
    return checkCollectives();
  };
  if (Error error = check(takeMedian(sample, ranks, timing)))
    return error;
  timing.medianSeconds /= kCallsPerGraph;
  return timing;
}

Expected<Profile> Call::profile(const Ranks &ranks, bool replays,
                                const Timing &timing) {
  Activity activity("timing the kernels of " + quote(function->name));
  replays = replays && gpu->canTimeWithinGraphs();
  Profiler profiler(gpu, stream.get(), replays);
  auto watch = [&] { return profiler.watch([&] { return enqueue(); }); };
  // The first call leaves the caches and the clocks as the timed ones did.
  auto enqueueBoth = [&] {
    SLUICE_TRY(enqueue());
    return watch();
  };
  device::Graph graph;
  if (replays)
    if (Error error = check(gpu->capture(stream, enqueueBoth, graph)))
      return error;

  auto sample = [&](double &seconds) {
    SLUICE_TRY(timeOnHost(
        [&] { return replays ? gpu->replay(graph, stream) : watch(); },
        seconds));
    SLUICE_TRY(checkCollectives());
    return profiler.sample();
  };
  constexpr size_t kMaxSamples = 50;
  Timing watched;
  if (Error error = check(takeMedian(sample, ranks, watched, kMaxSamples)))
    return error;
  return profiler.finish((replays ? timing : watched).medianSeconds);
}
