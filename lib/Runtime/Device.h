//===- Device.h - The GPU, for programs that run compiled libraries -------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Every call works in the calling thread's CUDA context, or else in the primary
// context of device 0. After a failure, sluiceLastError() names the cause.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_DEVICE_H
#define SLUICE_LIB_RUNTIME_DEVICE_H

#include "sluice/Runtime/Abi.h"

#include <functional>
#include <memory>
#include <string>

#pragma GCC visibility push(default)

namespace sluice::runtime {

struct DeviceInfo {
  /// The product's name.
  std::string name;
  /// The target whose code the device runs: `sm_90a`, say.
  std::string target;
  size_t cacheBytes = 0;
  size_t memoryBytes = 0;
};

/// Fails with SLUICE_NO_DEVICE if there is no driver, no device, or no target
/// for the device.
[[nodiscard]] SluiceStatus findDevice(DeviceInfo &info);

/// Owns a handle of the driver's. `get()` gives the device address, the
/// CUstream or the CUgraphExec.
using Handle = std::unique_ptr<void, void (*)(void *)>;

struct DeviceBuffer : Handle {
  DeviceBuffer() : Handle(nullptr, nullptr) {}
};
struct Stream : Handle {
  Stream() : Handle(nullptr, nullptr) {}
};
struct Graph : Handle {
  Graph() : Handle(nullptr, nullptr) {}
};

/// Enqueues work on a stream that the caller knows.
using Work = std::function<SluiceStatus()>;

/// A buffer of no bytes is null.
[[nodiscard]] SluiceStatus allocate(size_t bytes, DeviceBuffer &buffer);

/// The copies are complete when they return. They don't wait for other streams.
[[nodiscard]] SluiceStatus copyToDevice(void *to, const void *from,
                                        size_t bytes);
[[nodiscard]] SluiceStatus copyToHost(void *to, const void *from, size_t bytes);

[[nodiscard]] SluiceStatus createStream(Stream &stream);

/// Waits for the stream's work, and reports a kernel that faulted.
[[nodiscard]] SluiceStatus synchronize(const Stream &stream);

/// Records what `work` enqueues on `stream`, without running it.
[[nodiscard]] SluiceStatus capture(const Stream &stream, const Work &work,
                                   Graph &graph);
[[nodiscard]] SluiceStatus replay(const Graph &graph, const Stream &stream);

/// Runs `work`, waits for it, and gives the time that it took on the device.
[[nodiscard]] SluiceStatus measure(const Stream &stream, const Work &work,
                                   double &seconds);

} // namespace sluice::runtime

#pragma GCC visibility pop

#endif // SLUICE_LIB_RUNTIME_DEVICE_H
