//===- Plugin.cpp - Load Sluice into mlir-opt -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The plugin links neither Sluice nor MLIR. Loading them into a host with
// another LLVM would crash in their static constructors, before any check could
// run. So it looks at the host first, and only then opens libSluice.
//
//===----------------------------------------------------------------------===//

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "sluice-c/Sluice.h"
#include "llvm-c/Core.h"
#include "llvm/Config/llvm-config.h"

#include <cstdio>
#include <dlfcn.h>
#include <string>

using RegisterFunction = decltype(sluiceRegisterEverything);

/// Returns what makes the host unfit, or nothing.
static std::string checkHost() {
  unsigned major = 0, minor = 0, patch = 0;
  if (void *getVersion = dlsym(RTLD_DEFAULT, "LLVMGetVersion")) {
    reinterpret_cast<decltype(&LLVMGetVersion)>(getVersion)(&major, &minor,
                                                            &patch);
    // LLVM keeps its ABI within a minor version.
    if (major != LLVM_VERSION_MAJOR || minor != LLVM_VERSION_MINOR)
      return "built for LLVM " LLVM_VERSION_STRING ", but the host has LLVM " +
             std::to_string(major) + "." + std::to_string(minor) + "." +
             std::to_string(patch);
  }
  if (!dlopen(SLUICE_MLIR_SONAME, RTLD_LAZY | RTLD_NOLOAD))
    return "the host must use the shared " SLUICE_MLIR_SONAME;
  return "";
}

/// Returns null after printing why.
static RegisterFunction *openSluice() {
  std::string problem = checkHost();
  if (problem.empty()) {
    Dl_info self = {};
    dladdr(reinterpret_cast<void *>(&openSluice), &self);
    std::string path = self.dli_fname;
    path = path.substr(0, path.rfind('/') + 1) + SLUICE_SONAME;
    if (void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL))
      if (void *function = dlsym(library, "sluiceRegisterEverything"))
        return reinterpret_cast<RegisterFunction *>(function);
    problem = dlerror();
  }
  std::fprintf(stderr, "SluicePlugin: error: %s\n", problem.c_str());
  return nullptr;
}

static RegisterFunction *getRegisterFunction() {
  static RegisterFunction *function = openSluice();
  return function;
}

/// A host refuses a plugin whose API version is not its own.
static uint32_t getApiVersion() {
  return getRegisterFunction() ? MLIR_PLUGIN_API_VERSION : 0;
}

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {getApiVersion(), "Sluice", SLUICE_VERSION,
          [](mlir::DialectRegistry *registry) {
            getRegisterFunction()({registry});
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {getApiVersion(), "Sluice", SLUICE_VERSION,
          [] { getRegisterFunction()({nullptr}); }};
}
