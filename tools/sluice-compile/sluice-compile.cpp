//===- sluice-compile.cpp - Compile IR to a library or to kernels ---------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Files.h"
#include "Compiler/Source.h"
#include "Compiler/Tool.h"
#include "sluice/Compiler/Emit.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::sluice;
namespace cl = llvm::cl;

static cl::OptionCategory category("sluice-compile options");
static cl::opt<std::string> input(cl::Positional, cl::Required,
                                  cl::desc("<IR file>"), cl::cat(category));
static cl::opt<std::string> output("o", cl::Required, cl::value_desc("file"),
                                   cl::desc("The file to write"),
                                   cl::cat(category));
static cl::opt<std::string> target("target", cl::Required,
                                   cl::desc("The machine to compile for"),
                                   cl::cat(category));
static cl::opt<std::string>
    emit("emit", cl::init("so"), cl::value_desc("so|ptx|cubin|amdgcn|hsaco"),
         cl::desc("A shared library with its C header, or the kernels alone"),
         cl::cat(category));
static cl::list<std::string> disabled("disable", cl::CommaSeparated,
                                      cl::value_desc("pass,..."),
                                      cl::desc("Passes to leave out"),
                                      cl::cat(category));
static cl::opt<std::string>
    tuning("tuning", cl::value_desc("file"),
           cl::desc("Take tiles from this file of sluice-tune's"),
           cl::cat(category));

static llvm::Error checkOptions(OutputKind &kind) {
  if (emit == "so")
    kind = OutputKind::Library;
  else if (emit == "ptx")
    kind = OutputKind::Ptx;
  else if (emit == "cubin")
    kind = OutputKind::Cubin;
  else if (emit == "amdgcn")
    kind = OutputKind::Amdgcn;
  else if (emit == "hsaco")
    kind = OutputKind::Hsaco;
  else
    return makeError("unknown output kind {0}; the kinds are so, ptx, cubin, "
                     "amdgcn, hsaco",
                     quote(emit));
  if (llvm::sys::fs::is_regular_file(input) &&
      llvm::sys::fs::equivalent(input, output))
    return makeError("the output {0} would replace the input", quote(output));
  if (llvm::sys::fs::equivalent(tuning, output))
    return makeError("the output {0} would replace the tuning file",
                     quote(output));
  return llvm::Error::success();
}

int main(int argc, char **argv) {
  initTool(argv[0]);
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Sluice compiler\n");
  OutputKind kind = OutputKind::Library;
  if (failed(report(checkOptions(kind))))
    return 1;

  std::unique_ptr<Source> source = Source::load(input);
  if (!source)
    return 1;
  Activity activity("compiling " + quote(input));
  LowerOptions options{target, disabled, tuning};
  return failed(compileToFile(source->getModule(), options, kind, output));
}
