//===- Hip.cpp - AMD's driver: the HIP runtime of ROCm 6 or 7 -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Hip.h"

#include <cstring>
#include <dlfcn.h>
#include <limits>

using namespace sluice::runtime;

HipDriver &HipDriver::get() {
  static HipDriver driver;
  return driver;
}

void *HipDriver::openLibrary() const {
  static constexpr std::array kNames = {"libamdhip64.so.7", "libamdhip64.so.6",
                                        "libamdhip64.so"};
  // The caller's streams and buffers mean nothing to a second copy of HIP, so
  // one that the process has already comes first.
  for (int onlyIfLoaded : {RTLD_NOLOAD, 0})
    for (const char *name : kNames)
      if (void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL | onlyIfLoaded))
        return library;
  return nullptr;
}

SluiceStatus HipDriver::resolveOwnFunctions() {
#define SLUICE_RESOLVE(name, symbol, ...) SLUICE_TRY(resolve(name, #symbol));
  SLUICE_HIP_FUNCTIONS(SLUICE_RESOLVE)
#undef SLUICE_RESOLVE
  return SLUICE_OK;
}

SluiceStatus HipDriver::identifyContext(uint64_t &id) const {
  // A module belongs to the device that was current when it was loaded.
  int device = 0;
  SLUICE_TRY(getCurrentDevice(&device));
  id = device;
  return SLUICE_OK;
}

SluiceStatus HipDriver::queryChip(int device, std::string &chip) const {
  HipDeviceProperties properties{};
  SLUICE_TRY(getDeviceProperties(&properties, device));
  const char *name = properties.gcnArchName;
  std::string_view id(name, strnlen(name, sizeof(properties.gcnArchName)));
  // Settings follow, as in `gfx942:sramecc+:xnack-`. Our code runs under any.
  chip = id.substr(0, id.find(':'));
  return SLUICE_OK;
}

bool HipDriver::fitsLaunch(const Dim3 &grid, const Dim3 &block) const {
  // The hardware counts threads, not blocks, in 32 bits for each dimension.
  for (size_t i = 0; i < grid.size(); ++i)
    if (grid[i] * block[i] > std::numeric_limits<uint32_t>::max())
      return false;
  return true;
}

SluiceStatus HipDriver::selectDevice(int device) const {
  return setDevice(device);
}

SluiceStatus HipDriver::findContext(Context &context) const {
  uint64_t device = 0;
  SLUICE_TRY(identifyContext(device));
  context = Context{device};
  return SLUICE_OK;
}

SluiceStatus HipDriver::enterContext(Context context) const {
  return setDevice(static_cast<int>(context));
}

SluiceStatus HipDriver::reachPeer(Context peer) const {
  int result = enablePeerAccess.address(static_cast<int>(peer), 0);
  return check(enablePeerAccess.symbol,
               result == constants.peerAlreadyEnabled ? 0 : result);
}

SluiceStatus HipDriver::allocateCoherent(void **address, size_t bytes) const {
  // Ordinary memory shows a peer's writes only once a kernel has ended.
  return allocateWithFlags(address, bytes, hip::kUncached);
}

SluiceStatus HipDriver::queryClock(int device, double &hertz) const {
  int kilohertz = 0;
  SLUICE_TRY(getDeviceAttribute(&kilohertz, hip::kClockKilohertz, device));
  if (kilohertz <= 0)
    return fail(SLUICE_DEVICE_ERROR, "the GPU has no steady clock");
  hertz = kilohertz * 1e3;
  return SLUICE_OK;
}

SluiceStatus HipDriver::startFill(void *words, uint32_t value, size_t count,
                                  void *stream) const {
  return fillWords(words, static_cast<int>(value), count, stream);
}

SluiceStatus HipDriver::startCopy(Rows to, Rows from, size_t rows, size_t bytes,
                                  void *stream) const {
  return copyRows(to.first, to.pitch, from.first, from.pitch, bytes, rows,
                  hip::kDeviceToDevice, stream);
}
