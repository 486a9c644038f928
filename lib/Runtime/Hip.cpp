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
