//===- Device.h - Memory, streams and timing on a GPU ---------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_RUNTIME_DEVICE_H
#define SLUICE_LIB_RUNTIME_DEVICE_H

#include "sluice/Runtime/Abi.h"

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace sluice::runtime {

class Driver;

enum class Vendor : uint8_t { Nvidia, Amd };

/// Whether a target's tensors are in a GPU's memory.
inline bool isOnGpu(std::string_view target) {
  return target != "cpu" && !target.starts_with("sim:");
}

/// Whose driver runs the code of a GPU target.
inline Vendor getVendor(std::string_view target) {
  return target.starts_with("gfx") ? Vendor::Amd : Vendor::Nvidia;
}

/// Owns a handle of the driver's, which `get()` gives. It is released by the
/// driver's bare function, so that a failure there cannot replace the message
/// of the one that led to it.
struct Handle : std::unique_ptr<void, int (*)(void *)> {
  Handle() : unique_ptr(nullptr, nullptr) {}
  using unique_ptr::unique_ptr;
};
struct DeviceBuffer : Handle {
  using Handle::Handle;
};
struct Stream : Handle {
  using Handle::Handle;
};
struct Event : Handle {
  using Handle::Handle;
};
struct Graph : Handle {
  using Handle::Handle;
};

/// The highest rates of the multiprocessors and of memory, and the bus's width.
struct Clocks {
  int kilohertz = 0;
  int memoryKilohertz = 0;
  int busBits = 0;
};

/// Enqueues work on a stream that the caller knows.
using Work = std::function<SluiceStatus()>;

/// The calling thread's current GPU, or else the vendor's first. It is for use
/// on that thread. After a failure, sluiceLastError() names the cause.
class [[gnu::visibility("default")]] Device {
public:
  /// Fails with SLUICE_NO_DEVICE if there is no driver or no device.
  /// With a `rank` above 0, first gives the thread the GPU whose turn it is.
  [[nodiscard]] SluiceStatus open(Vendor vendor, int rank = 0);

  /// Fails with SLUICE_INCOMPATIBLE_LIBRARY if code for `target` cannot run.
  [[nodiscard]] SluiceStatus checkTarget(const std::string &target) const;

  /// A buffer of no bytes is null.
  [[nodiscard]] SluiceStatus allocate(size_t bytes, DeviceBuffer &buffer) const;

  /// The copies are complete when they return. They don't wait for the streams
  /// that createStream() makes.
  [[nodiscard]] SluiceStatus copyToDevice(void *to, const void *from,
                                          size_t bytes) const;
  [[nodiscard]] SluiceStatus copyToHost(void *to, const void *from,
                                        size_t bytes) const;

  /// Enqueues a copy within the device.
  [[nodiscard]] SluiceStatus startCopy(void *to, const void *from, size_t bytes,
                                       const Stream &stream) const;

  [[nodiscard]] SluiceStatus createStream(Stream &stream) const;

  /// Waits for the stream's work, and reports a kernel that faulted.
  [[nodiscard]] SluiceStatus synchronize(const Stream &stream) const;

  /// Records what `work` enqueues on `stream`, without running it.
  [[nodiscard]] SluiceStatus capture(const Stream &stream, const Work &work,
                                     Graph &graph) const;
  [[nodiscard]] SluiceStatus replay(const Graph &graph,
                                    const Stream &stream) const;

  /// Runs `work`, waits for it, and gives the time that it took on the device.
  [[nodiscard]] SluiceStatus measure(const Stream &stream, const Work &work,
                                     double &seconds) const;

  /// Makes an event, which takes the time when `stream` reaches it. One that
  /// `isInGraph` does so at each replay, and needs canTimeWithinGraphs().
  [[nodiscard]] SluiceStatus recordTime(void *stream, bool isInGraph,
                                        Event &event) const;
  bool canTimeWithinGraphs() const;
  [[nodiscard]] SluiceStatus getSeconds(const Event &from, const Event &to,
                                        double &seconds) const;
  [[nodiscard]] SluiceStatus queryClocks(Clocks &clocks) const;

  /// The product's name.
  std::string name;
  /// `sm_86` or `gfx942`, say, which need not be a target.
  std::string chip;
  int processorCount = 0;
  /// The most shared memory that one workgroup can have.
  int sharedBytes = 0;

private:
  Driver *driver = nullptr;
};

} // namespace sluice::runtime

#endif // SLUICE_LIB_RUNTIME_DEVICE_H
