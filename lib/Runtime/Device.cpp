//===- Device.cpp - Memory, streams and timing on a GPU -------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Device.h"
#include "Runtime/Driver.h"

using namespace sluice::runtime;

SluiceStatus Device::open(Vendor vendor, int rank) {
  driver = &Driver::get(vendor);
  if (rank > 0) {
    int count = 0;
    SLUICE_TRY(driver->load());
    SLUICE_TRY(driver->getDeviceCount(&count));
    SLUICE_TRY(driver->selectDevice(rank % std::max(count, 1)));
  }
  SLUICE_TRY(driver->enter());
  int device = 0;
  SLUICE_TRY(driver->getCurrentDevice(&device));
  std::array<char, 256> text{};
  SLUICE_TRY(driver->getDeviceName(text.data(), text.size() - 1, device));
  name = text.data();
  SLUICE_TRY(driver->queryChip(device, chip));
  SLUICE_TRY(driver->getDeviceAttribute(
      &processorCount, driver->constants.processorCount, device));
  return driver->getDeviceAttribute(&sharedBytes, driver->constants.sharedBytes,
                                    device);
}

SluiceStatus Device::checkTarget(const std::string &target) const {
  if (driver->canRun(chip, target))
    return SLUICE_OK;
  return fail(SLUICE_INCOMPATIBLE_LIBRARY, "%s (%s) cannot run code for %s",
              name.c_str(), chip.c_str(), target.c_str());
}

SluiceStatus Device::allocate(size_t bytes, DeviceBuffer &buffer) const {
  void *address = nullptr;
  if (bytes != 0)
    SLUICE_TRY(driver->allocate(&address, bytes));
  buffer = DeviceBuffer(address, driver->free.address);
  return SLUICE_OK;
}

SluiceStatus Device::copyToDevice(void *to, const void *from,
                                  size_t bytes) const {
  if (bytes == 0)
    return SLUICE_OK;
  // A stream of its own disturbs no capture that is under way.
  Stream stream;
  SLUICE_TRY(createStream(stream));
  SLUICE_TRY(driver->copyToDevice(to, from, bytes, stream.get()));
  return synchronize(stream);
}

SluiceStatus Device::copyToHost(void *to, const void *from,
                                size_t bytes) const {
  return bytes == 0 ? SLUICE_OK : driver->copyToHost(to, from, bytes);
}

SluiceStatus Device::startCopy(void *to, const void *from, size_t bytes,
                               const Stream &stream) const {
  return driver->copyOnDevice(to, from, bytes, stream.get());
}

SluiceStatus Device::createStream(Stream &stream) const {
  return driver->makeStream(stream);
}

SluiceStatus Device::synchronize(const Stream &stream) const {
  return driver->synchronizeStream(stream.get());
}

SluiceStatus Device::capture(const Stream &stream, const Work &work,
                             Graph &graph) const {
  SLUICE_TRY(
      driver->beginCapture(stream.get(), driver->constants.globalCapture));
  SluiceStatus status = work();
  void *captured = nullptr;
  int ended = driver->endCapture.address(stream.get(), &captured);
  Handle recording(captured, driver->destroyGraph.address);
  SLUICE_TRY(status);
  SLUICE_TRY(driver->check(driver->endCapture.symbol, ended));

  void *instance = nullptr;
  SLUICE_TRY(driver->instantiateGraph(&instance, captured, 0));
  graph = Graph(instance, driver->destroyGraphInstance.address);
  return SLUICE_OK;
}

SluiceStatus Device::replay(const Graph &graph, const Stream &stream) const {
  return driver->launchGraph(graph.get(), stream.get());
}

SluiceStatus Device::measure(const Stream &stream, const Work &work,
                             double &seconds) const {
  // Both are made first, so that making one is not timed.
  Event start, stop;
  SLUICE_TRY(driver->makeEvent(start, /*isTimed=*/true));
  SLUICE_TRY(driver->makeEvent(stop, /*isTimed=*/true));
  SLUICE_TRY(driver->recordEvent(start.get(), stream.get()));
  SLUICE_TRY(work());
  SLUICE_TRY(driver->recordEvent(stop.get(), stream.get()));
  SLUICE_TRY(synchronize(stream));
  return getSeconds(start, stop, seconds);
}

SluiceStatus Device::recordTime(void *stream, bool isInGraph,
                                Event &event) const {
  SLUICE_TRY(driver->makeEvent(event, /*isTimed=*/true));
  if (!isInGraph)
    return driver->recordEvent(event.get(), stream);
  return driver->recordEventWithFlags(event.get(), stream,
                                      driver->constants.eventAsNode);
}

bool Device::canTimeWithinGraphs() const {
  return driver->recordEventWithFlags.address != nullptr;
}

SluiceStatus Device::getSeconds(const Event &from, const Event &to,
                                double &seconds) const {
  float milliseconds = 0;
  SLUICE_TRY(driver->getElapsedTime(&milliseconds, from.get(), to.get()));
  seconds = milliseconds * 1e-3;
  return SLUICE_OK;
}

SluiceStatus Device::queryClocks(Clocks &clocks) const {
  int device = 0;
  SLUICE_TRY(driver->getCurrentDevice(&device));
  for (auto [value, attribute] :
       {std::pair(&clocks.kilohertz, driver->constants.kilohertz),
        std::pair(&clocks.memoryKilohertz, driver->constants.memoryKilohertz),
        std::pair(&clocks.busBits, driver->constants.busBits)})
    SLUICE_TRY(driver->getDeviceAttribute(value, attribute, device));
  return SLUICE_OK;
}
