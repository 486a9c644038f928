//===- Cuda.cpp - Open the CUDA driver ------------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Cuda.h"

#include <array>
#include <dlfcn.h>

using namespace sluice::runtime;

namespace {
/// The outcome of a step that is taken once, to be reported at every call.
class Outcome {
public:
  explicit Outcome(SluiceStatus status)
      : status(status), message(status ? sluiceLastError() : "") {}

  SluiceStatus report() const {
    if (status == SLUICE_OK)
      return SLUICE_OK;
    return fail(SLUICE_NO_DEVICE, "no usable GPU: %s", message.c_str());
  }

private:
  SluiceStatus status;
  std::string message;
};
} // namespace

template <typename Function>
static SluiceStatus resolve(void *library, Function &function) {
  function.address = reinterpret_cast<decltype(function.address)>(
      dlsym(library, function.symbol));
  if (!function.address)
    return fail(SLUICE_NO_DEVICE, "the NVIDIA driver is too old (it has no %s)",
                function.symbol);
  return SLUICE_OK;
}

static SluiceStatus openDriver() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return fail(SLUICE_NO_DEVICE, "cannot load the NVIDIA driver (%s)",
                dlerror());
#define SLUICE_RESOLVE(name, ...) SLUICE_TRY(resolve(library, cuda::name));
  SLUICE_CUDA_FUNCTIONS(SLUICE_RESOLVE)
#undef SLUICE_RESOLVE
  return cuda::init(0);
}

static SluiceStatus retainFirstDevice(void *&context) {
  int device = 0;
  SLUICE_TRY(cuda::getDevice(&device, 0));
  return cuda::retainPrimaryContext(&context, device);
}

SluiceStatus cuda::report(const char *function, int result) {
  const char *name = nullptr;
  const char *text = nullptr;
  if (getErrorName.address(result, &name) != 0 ||
      getErrorString.address(result, &text) != 0)
    return fail(SLUICE_DEVICE_ERROR, "%s failed with error %d", function,
                result);
  return fail(SLUICE_DEVICE_ERROR, "%s failed with %s: %s", function, name,
              text);
}

SluiceStatus cuda::enterContext() {
  static const Outcome opened(openDriver());
  SLUICE_TRY(opened.report());
  void *context = nullptr;
  SLUICE_TRY(getContext(&context));
  if (context)
    return SLUICE_OK;

  static void *primary = nullptr;
  static const Outcome retained(retainFirstDevice(primary));
  SLUICE_TRY(retained.report());
  return setContext(primary);
}

SluiceStatus cuda::queryAttribute(int attribute, int &value) {
  int device = 0;
  SLUICE_TRY(getContextDevice(&device));
  return getDeviceAttribute(&value, attribute, device);
}

SluiceStatus cuda::queryName(std::string &name) {
  int device = 0;
  std::array<char, 256> text{};
  SLUICE_TRY(getContextDevice(&device));
  SLUICE_TRY(getDeviceName(text.data(), text.size() - 1, device));
  name = text.data();
  return SLUICE_OK;
}

SluiceStatus cuda::queryTarget(std::string &target) {
  int major = 0;
  int minor = 0;
  SLUICE_TRY(queryAttribute(kCapabilityMajor, major));
  SLUICE_TRY(queryAttribute(kCapabilityMinor, minor));
  if (major == 9 && minor == 0) {
    target = "sm_90a";
    return SLUICE_OK;
  }
  std::string name;
  SLUICE_TRY(queryName(name));
  return fail(SLUICE_NO_DEVICE,
              "no usable GPU: %s has compute capability %d.%d, and sm_90a "
              "needs 9.0",
              name.c_str(), major, minor);
}
