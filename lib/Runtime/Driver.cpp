//===- Driver.cpp - Open a GPU's driver -----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Driver.h"
#include "Runtime/Cuda.h"
#include "Runtime/Hip.h"

#include <dlfcn.h>

using namespace sluice::runtime;

Driver &Driver::get(Vendor vendor) {
  if (vendor == Vendor::Nvidia)
    return CudaDriver::get();
  return HipDriver::get();
}

SluiceStatus Driver::findSymbol(const char *symbol, void *&address) const {
  address = dlsym(library, symbol);
  if (!address)
    return fail(SLUICE_NO_DEVICE, "%s is too old (it has no %s)", title,
                symbol);
  return SLUICE_OK;
}

SluiceStatus Driver::open() {
  library = openLibrary();
  if (!library)
    return fail(SLUICE_NO_DEVICE, "cannot load %s (%s)", title, dlerror());

  auto choose = [&](auto cuda, auto hip) {
    return vendor == Vendor::Nvidia ? cuda : hip;
  };
#define SLUICE_DEFINE(name, cudaName, cuda, hipName, hip)                      \
  constants.name = choose(cuda, hip);
  SLUICE_DRIVER_CONSTANTS(SLUICE_DEFINE)
#undef SLUICE_DEFINE
#define SLUICE_RESOLVE(name, cuda, hip, ...)                                   \
  SLUICE_TRY(resolve(name, choose(#cuda, #hip)));
  SLUICE_DRIVER_FUNCTIONS(SLUICE_RESOLVE)
#undef SLUICE_RESOLVE
#define SLUICE_RESOLVE(name, cuda, hip, ...)                                   \
  (void)resolve(name, choose(#cuda, #hip));
  SLUICE_OPTIONAL_DRIVER_FUNCTIONS(SLUICE_RESOLVE)
#undef SLUICE_RESOLVE
  SLUICE_TRY(resolveOwnFunctions());
  return init(0);
}

static SluiceStatus explainAbsence(SluiceStatus status) {
  if (status == SLUICE_NO_DEVICE)
    return fail(status, "no usable GPU: %s", sluiceLastError());
  return status;
}

SluiceStatus Driver::load() {
  return explainAbsence(opening([&] { return open(); }));
}

SluiceStatus Driver::enter() {
  SLUICE_TRY(load());
  return explainAbsence(enterDevice());
}

SluiceStatus Driver::outsideCapture(const Work &step) const {
  int mode = constants.relaxedCapture;
  SLUICE_TRY(exchangeCaptureMode(&mode));
  SluiceStatus status = step();
  SLUICE_TRY(exchangeCaptureMode(&mode));
  return status;
}

SluiceStatus Driver::check(const char *function, int result) const {
  if (result == 0)
    return SLUICE_OK;
  const char *name = nullptr;
  const char *text = nullptr;
  if (getErrorName.address(result, &name) != 0 ||
      getErrorString.address(result, &text) != 0)
    return fail(SLUICE_DEVICE_ERROR, "%s failed with error %d", function,
                result);
  return fail(SLUICE_DEVICE_ERROR, "%s failed with %s: %s", function, name,
              text);
}

SluiceStatus Driver::makeStream(Stream &stream) const {
  void *created = nullptr;
  SLUICE_TRY(createStream(&created, constants.nonBlockingStream));
  stream = Stream(created, destroyStream.address);
  return SLUICE_OK;
}

SluiceStatus Driver::makeUrgentStream(Stream &stream) const {
  void *created = nullptr;
  // Lower is more urgent.
  SLUICE_TRY(createUrgentStream(&created, constants.nonBlockingStream, -1));
  stream = Stream(created, destroyStream.address);
  return SLUICE_OK;
}

SluiceStatus Driver::makeEvent(Handle &event, bool isTimed) const {
  void *created = nullptr;
  SLUICE_TRY(createEvent(&created, isTimed ? 0 : constants.untimedEvent));
  event = Handle(created, destroyEvent.address);
  return SLUICE_OK;
}
