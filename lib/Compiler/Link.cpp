//===- Link.cpp - Make a shared library of a lowered module ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Link.h"

#include "Lower/Backend.h"
#include "Lower/Exports.h"
#include "Lower/Subprocess.h"
#include "Runtime/Program.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/TargetParser/Host.h"

#include <cstdlib>
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

using namespace mlir;
using namespace mlir::sluice;

/// Records `features` for the runtime to check, and tunes for this CPU.
static void specializeForThisCpu(llvm::Module &module, StringRef features) {
  if (llvm::GlobalVariable *global = module.getNamedGlobal(kCpuFeaturesGlobal))
    global->replaceInitializer(
        llvm::ConstantDataArray::getString(module.getContext(), features));
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      function.addFnAttr("tune-cpu", llvm::sys::getHostCPUName());
}

static FailureOr<std::string> compileObject(ModuleOp module,
                                            const Target &target) {
  BackendOptions options{llvm::sys::getProcessTriple(), "generic", "",
                         llvm::CodeGenFileType::ObjectFile};
  // The host code of a GPU library only launches, and should run anywhere.
  // It is one long function, for which LLVM's optimisations take quadratic
  // time. Simulated kernels too take longer to optimise than to run.
  if (target.isGpu()) {
    options.level = llvm::CodeGenOptLevel::None;
    return generateCode(module, options);
  }
  options.features = ::sluice::runtime::sluiceCpuFeatures();
  return generateCode(module, options, [&](llvm::Module &translated) {
    specializeForThisCpu(translated, options.features);
  });
}

/// The file of a library that this process has loaded. Linking against these
/// needs no C compiler and no development packages.
static FailureOr<std::string> findLoadedLibrary(Location loc,
                                                const std::string &soname) {
  void *handle = dlopen(soname.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  link_map *map = nullptr;
  SmallString<128> path;
  bool isFound =
      handle &&
      dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&map)) == 0 &&
      !llvm::sys::fs::real_path(map->l_name, path);
  if (handle)
    dlclose(handle);
  if (!isFound)
    return emitError(loc) << "cannot find " << soname;
  return path.str().str();
}

static FailureOr<SmallVector<std::string>>
getLinkerArguments(Location loc, const Target &target) {
  std::string suffix = ".so." + std::to_string(SLUICE_ABI_VERSION);
  FailureOr<std::string> runtime =
      findLoadedLibrary(loc, "libSluiceRuntime" + suffix);
  if (failed(runtime))
    return failure();
  // Look for the runtime beside the library first, and then where it is now.
  SmallVector<std::string> arguments = {
      "-shared", "-Bsymbolic", "--eh-frame-hdr", "-z",
      "defs",    "-z",         "noexecstack",    "--enable-new-dtags",
      "-rpath",  "$ORIGIN",    *runtime};
  StringRef folder = llvm::sys::path::parent_path(*runtime);
  if (folder.find_first_of(":$") == StringRef::npos)
    arguments.append({"-rpath", folder.str()});
  if (target.isSimulated)
    arguments.push_back((folder + "/libSluiceSimulator" + suffix).str());
  for (const char *soname : {LIBM_SO, LIBGCC_S_SO, LIBC_SO}) {
    FailureOr<std::string> path = findLoadedLibrary(loc, soname);
    if (failed(path))
      return failure();
    arguments.push_back(*path);
  }
  return arguments;
}

static FailureOr<std::string> findLinker(Location loc) {
  if (const char *chosen = std::getenv("SLUICE_LINKER"); chosen && *chosen)
    return Subprocess::find(chosen, "").value_or(chosen);
  if (std::optional<std::string> lld = Subprocess::findLlvmTool("ld.lld"))
    return *lld;
  if (std::optional<std::string> ld = Subprocess::find("ld", ""))
    return *ld;
  return emitError(loc, "found neither ld.lld nor ld on the PATH");
}

FailureOr<std::string> mlir::sluice::linkLibrary(ModuleOp module,
                                                 const Target &target) {
  Location loc = module.getLoc();
  FailureOr<std::string> linker = findLinker(loc);
  if (failed(linker))
    return failure();
  FailureOr<SmallVector<std::string>> arguments =
      getLinkerArguments(loc, target);
  if (failed(arguments))
    return failure();
  FailureOr<std::string> object = compileObject(module, target);
  if (failed(object))
    return failure();
  return Subprocess(loc).run(*linker, *arguments, "library.o", *object);
}
