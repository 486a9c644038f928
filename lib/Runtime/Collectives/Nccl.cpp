//===- Nccl.cpp - NCCL and RCCL, loaded at run time -----------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/Nccl.h"

#include <dlfcn.h>

using namespace sluice::runtime;

SluiceStatus Nccl::load(Vendor vendor) {
  const char *file = vendor == Vendor::Amd ? "librccl.so.1" : "libnccl.so.2";
  void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return fail(SLUICE_COMMUNICATION_ERROR, "cannot load %s", dlerror());
  auto find = [&]<typename Address>(const char *symbol,
                                    Address &address) -> SluiceStatus {
    address = reinterpret_cast<Address>(dlsym(library, symbol));
    if (!address)
      return fail(SLUICE_COMMUNICATION_ERROR, "%s is too old (it has no %s)",
                  file, symbol);
    return SLUICE_OK;
  };
  const char *(*explain)(int) = nullptr;
  SLUICE_TRY(find("ncclGetErrorString", explain));
#define SLUICE_RESOLVE(name, symbol, ...)                                      \
  this->name = {#symbol, nullptr, explain};                                    \
  SLUICE_TRY(find(#symbol, this->name.address));
  SLUICE_NCCL_FUNCTIONS(SLUICE_RESOLVE)
#undef SLUICE_RESOLVE
  return SLUICE_OK;
}

SluiceStatus Nccl::check(const char *what, int result,
                         const char *(*explain)(int)) {
  if (result == 0 || result == nccl::kInProgress)
    return SLUICE_OK;
  return fail(SLUICE_COMMUNICATION_ERROR, "%s failed: %s", what,
              explain(result));
}

SluiceStatus Nccl::queryState(void *communicator, bool &isBusy) const {
  int state = 0;
  SLUICE_TRY(getState(communicator, &state));
  isBusy = state == nccl::kInProgress;
  return check("a collective of NCCL's", state, getState.explain);
}
