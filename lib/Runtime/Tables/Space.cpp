//===- Space.cpp - A target's memory, as a table's thread uses it ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Tables/Space.h"

#include <cstdlib>
#include <cstring>

using namespace sluice::runtime;

SluiceStatus Space::open(Program &program) {
  const char *target = program.library->target;
  SLUICE_TRY(checkCpuFeatures(program.cpuFeatures));
  if (!isOnGpu(target))
    return SLUICE_OK;
  SLUICE_TRY(loadOnDevice(program, device));
  driver = &Driver::get(getVendor(target));
  SLUICE_TRY(driver->findContext(context));
  return driver->makeUrgentStream(stream);
}

SluiceStatus Space::enter() const {
  return driver ? driver->enterContext(context) : SLUICE_OK;
}

SluiceStatus Space::check(const Call &call) const {
  if (call.device == device)
    return SLUICE_OK;
  return fail(SLUICE_INVALID_ARGUMENT,
              "the table was opened on another GPU, or in another context");
}

static int freeOnHost(void *address) {
  std::free(address);
  return 0;
}

SluiceStatus Space::reserve(Block &block, size_t bytes, bool keeps) const {
  if (bytes <= block.bytes)
    return SLUICE_OK;
  bytes = std::max(bytes, block.bytes + block.bytes / 2);
  void *address = driver ? nullptr : std::malloc(bytes);
  if (driver)
    SLUICE_TRY(driver->allocate(&address, bytes));
  else if (!address)
    return fail(SLUICE_STORAGE_ERROR, "cannot allocate %zu bytes for a table",
                bytes);
  Block larger{Handle(address, driver ? driver->free.address : freeOnHost),
               bytes};
  size_t kept = keeps ? block.bytes : 0;
  if (kept != 0 && driver) {
    SLUICE_TRY(driver->copyOnDevice(address, block.at(), kept, getStream()));
    SLUICE_TRY(driver->synchronizeStream(getStream()));
  } else if (kept != 0) {
    std::memcpy(address, block.at(), kept);
  }
  block = std::move(larger);
  return SLUICE_OK;
}

SluiceStatus Space::write(void *to, const void *from, size_t bytes) const {
  if (bytes == 0)
    return SLUICE_OK;
  if (!driver) {
    std::memcpy(to, from, bytes);
    return SLUICE_OK;
  }
  SLUICE_TRY(driver->copyToDevice(to, from, bytes, getStream()));
  return driver->synchronizeStream(getStream());
}

SluiceStatus Space::read(void *to, const void *from, size_t bytes,
                         void *after) const {
  if (!driver)
    return write(to, from, bytes);
  // A copy to pageable memory would wait inside the driver, and hold up the
  // copies of the table's thread for that long.
  SLUICE_TRY(driver->synchronizeStream(after));
  if (bytes == 0)
    return SLUICE_OK;
  SLUICE_TRY(driver->startCopyToHost(to, from, bytes, after));
  return driver->synchronizeStream(after);
}

SluiceStatus Space::mark(Handle &event, void *other) const {
  if (!driver)
    return SLUICE_OK;
  if (!event)
    SLUICE_TRY(driver->makeEvent(event));
  return driver->recordEvent(event.get(), other);
}

SluiceStatus Space::waitFor(const Handle &event) const {
  if (!event)
    return SLUICE_OK;
  SLUICE_TRY(driver->waitForEvent(getStream(), event.get(), 0));
  return driver->synchronizeStream(getStream());
}

SluiceStatus Space::run(std::span<const Buffer> buffers,
                        const std::function<void()> &code) const {
  Call call;
  call.stream = getStream();
  call.device = device;
  call.buffers = buffers;
  Call::Scope scope(call);
  code();
  SLUICE_TRY(call.finish("moving a table's rows"));
  return driver ? driver->synchronizeStream(getStream()) : SLUICE_OK;
}
