//===- GlobalMemory.cpp - The buffers that a kernel may touch -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Simulator/GlobalMemory.h"

#include "Runtime/Simulator/Fault.h"

using namespace sluice;
using namespace sluice::simulator;
using runtime::Buffer;

/// Above these bits, an address holds its buffer's number from 1, or else 0.
static constexpr int kPointerBits = 48;

const char *simulator::describe(Use use) {
  if (use & Read)
    return use & Write ? "updates" : "reads";
  return "writes";
}

/// Arguments may overlap. The one that reaches furthest raises no false alarm.
const Buffer *GlobalMemory::find(uintptr_t pointer) const {
  const Buffer *found = nullptr;
  for (const Buffer &buffer : buffers)
    if (pointer - buffer.begin <= buffer.bytes &&
        (!found || buffer.begin + buffer.bytes > found->begin + found->bytes))
      found = &buffer;
  return found;
}

Address GlobalMemory::tag(uintptr_t pointer, const Buffer *buffer) const {
  uint64_t number = buffer ? buffer - buffers.data() + 1 : 0;
  if (number >= kSharedWindow >> kPointerBits)
    number = 0;
  return Address{number << kPointerBits | pointer};
}

Address GlobalMemory::import(const void *pointer) {
  auto [entry, isNew] = imported.try_emplace(pointer);
  auto bits = reinterpret_cast<uintptr_t>(pointer);
  if (isNew)
    entry->second = tag(bits, find(bits));
  return entry->second;
}

Address GlobalMemory::declare(const void *pointer, size_t bytes, Use allowed) {
  auto bits = reinterpret_cast<uintptr_t>(pointer);
  Address &address = declared[pointer];
  // The variables of functions that a lane calls in turn share its stack.
  uint64_t number = static_cast<uint64_t>(address) >> kPointerBits;
  if (number == 0 || buffers[number - 1].bytes != bytes) {
    buffers.push_back({"variable", bits, bytes, (allowed & Write) != 0});
    address = tag(bits, &buffers.back());
  }
  return address;
}

std::byte *GlobalMemory::access(Site site, Address address, size_t bytes,
                                size_t alignment, Use use) const {
  auto bits = static_cast<uint64_t>(address);
  uint64_t number = bits >> kPointerBits;
  uintptr_t pointer = bits - (number << kPointerBits);
  const Buffer *buffer = number == 0                ? find(pointer)
                         : number <= buffers.size() ? &buffers[number - 1]
                                                    : nullptr;
  if (!buffer)
    fault(site, "%s %zu bytes out of bounds, at %#zx, which is in no buffer",
          describe(use), bytes, bits);

  size_t offset = pointer - buffer->begin;
  if (offset > buffer->bytes || bytes > buffer->bytes - offset)
    fault(site,
          "%s %zu bytes out of bounds, at offset %zd of '%s', which has %zu",
          describe(use), bytes, offset, buffer->name, buffer->bytes);
  if (pointer & (alignment - 1))
    fault(site, "%s at offset %zu of '%s', which is not aligned to %zu bytes",
          describe(use), offset, buffer->name, alignment);
  if (use & Write && !buffer->isWritten)
    fault(site, "%s at offset %zu of '%s', which is read-only", describe(use),
          offset, buffer->name);
  return reinterpret_cast<std::byte *>(pointer);
}
