//===- Device.cpp - The GPU, for programs that run compiled libraries -----===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Device.h"

#include "Runtime/Cuda.h"

using namespace sluice::runtime;

/// A failure to release must not replace the message of the one that led to it.
template <auto &Release>
static void own(Handle &handle, void *value) {
  handle = Handle(value, [](void *owned) { Release.address(owned); });
}

static SluiceStatus createEvent(Handle &event) {
  void *created = nullptr;
  SLUICE_TRY(cuda::createEvent(&created, 0));
  own<cuda::destroyEvent>(event, created);
  return SLUICE_OK;
}

SluiceStatus sluice::runtime::findDevice(DeviceInfo &info) {
  SLUICE_TRY(cuda::enterContext());
  SLUICE_TRY(cuda::queryTarget(info.target));
  SLUICE_TRY(cuda::queryName(info.name));
  int cacheBytes = 0;
  SLUICE_TRY(cuda::queryAttribute(cuda::kCacheBytes, cacheBytes));
  info.cacheBytes = cacheBytes;
  int device = 0;
  SLUICE_TRY(cuda::getContextDevice(&device));
  return cuda::getDeviceMemory(&info.memoryBytes, device);
}

SluiceStatus sluice::runtime::allocate(size_t bytes, DeviceBuffer &buffer) {
  SLUICE_TRY(cuda::enterContext());
  void *address = nullptr;
  if (bytes != 0)
    SLUICE_TRY(cuda::allocate(&address, bytes));
  own<cuda::free>(buffer, address);
  return SLUICE_OK;
}

SluiceStatus sluice::runtime::copyToDevice(void *to, const void *from,
                                           size_t bytes) {
  if (bytes == 0)
    return SLUICE_OK;
  // A stream of its own disturbs no capture that is under way.
  Stream stream;
  SLUICE_TRY(createStream(stream));
  SLUICE_TRY(cuda::copyToDevice(to, from, bytes, stream.get()));
  return synchronize(stream);
}

SluiceStatus sluice::runtime::copyToHost(void *to, const void *from,
                                         size_t bytes) {
  SLUICE_TRY(cuda::enterContext());
  return bytes == 0 ? SLUICE_OK : cuda::copyToHost(to, from, bytes);
}

SluiceStatus sluice::runtime::createStream(Stream &stream) {
  SLUICE_TRY(cuda::enterContext());
  void *created = nullptr;
  SLUICE_TRY(cuda::createStream(&created, cuda::kNonBlockingStream));
  own<cuda::destroyStream>(stream, created);
  return SLUICE_OK;
}

SluiceStatus sluice::runtime::synchronize(const Stream &stream) {
  SLUICE_TRY(cuda::enterContext());
  return cuda::synchronizeStream(stream.get());
}

SluiceStatus sluice::runtime::capture(const Stream &stream, const Work &work,
                                      Graph &graph) {
  SLUICE_TRY(cuda::enterContext());
  SLUICE_TRY(cuda::beginCapture(stream.get(), cuda::kGlobalCapture));
  SluiceStatus status = work();
  void *captured = nullptr;
  int ended = cuda::endCapture.address(stream.get(), &captured);
  Graph recording;
  own<cuda::destroyGraph>(recording, captured);
  SLUICE_TRY(status);
  if (ended != 0)
    return cuda::report(cuda::endCapture.symbol, ended);

  void *instance = nullptr;
  SLUICE_TRY(cuda::instantiateGraph(&instance, captured, 0));
  own<cuda::destroyGraphInstance>(graph, instance);
  return SLUICE_OK;
}

SluiceStatus sluice::runtime::replay(const Graph &graph, const Stream &stream) {
  SLUICE_TRY(cuda::enterContext());
  return cuda::launchGraph(graph.get(), stream.get());
}

SluiceStatus sluice::runtime::measure(const Stream &stream, const Work &work,
                                      double &seconds) {
  SLUICE_TRY(cuda::enterContext());
  Handle start(nullptr, nullptr);
  Handle stop(nullptr, nullptr);
  SLUICE_TRY(createEvent(start));
  SLUICE_TRY(createEvent(stop));
  SLUICE_TRY(cuda::recordEvent(start.get(), stream.get()));
  SLUICE_TRY(work());
  SLUICE_TRY(cuda::recordEvent(stop.get(), stream.get()));
  SLUICE_TRY(synchronize(stream));
  float milliseconds = 0;
  SLUICE_TRY(cuda::getElapsedTime(&milliseconds, start.get(), stop.get()));
  seconds = milliseconds * 1e-3;
  return SLUICE_OK;
}
