//===- BytecodeLimits.cpp - Try bytecode in a child process ---------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Files.h"
#include "Limits.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/IntegerSet.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"

#include <csignal>
#include <fcntl.h>
#include <fstream>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;

namespace {
using Node = std::variant<Operation *, Attribute, Type, AffineExpr>;

/// Measures the height of IR, whose attributes and types form a graph with
/// shared parts. It stops at the limit, which bounds its own recursion.
class Measurer {
public:
  bool isWithinLimits(Operation *op) { return succeeded(measure(op, 0)); }

private:
  struct Size {
    uint64_t height = 0;
    /// The compound parts, each counted as often as it would be printed.
    uint64_t expansion = 0;
  };
  FailureOr<Size> measure(Node node, uint64_t depth);

  DenseMap<Node, Size> sizes;
};
} // namespace

static void appendParts(Operation *op, SmallVectorImpl<Node> &parts) {
  parts.append({Attribute(op->getLoc()), Attribute(op->getAttrDictionary())});
  llvm::append_range(parts, op->getResultTypes());
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      for (BlockArgument argument : block.getArguments())
        parts.append({argument.getType(), Attribute(argument.getLoc())});
      llvm::append_range(parts, llvm::make_pointer_range(block));
    }
  }
}

static void appendParts(AffineExpr expr, SmallVectorImpl<Node> &parts) {
  if (auto binary = dyn_cast<AffineBinaryOpExpr>(expr))
    parts.append({binary.getLHS(), binary.getRHS()});
}

static void appendParts(Type type, SmallVectorImpl<Node> &parts) {
  auto append = [&](auto part) { parts.push_back(part); };
  type.walkImmediateSubElements(append, append);
}

static void appendParts(Attribute attr, SmallVectorImpl<Node> &parts) {
  auto append = [&](auto part) { parts.push_back(part); };
  attr.walkImmediateSubElements(append, append);
  if (auto map = dyn_cast<AffineMapAttr>(attr))
    llvm::append_range(parts, map.getValue().getResults());
  if (auto set = dyn_cast<IntegerSetAttr>(attr))
    llvm::append_range(parts, set.getValue().getConstraints());
}

FailureOr<Measurer::Size> Measurer::measure(Node node, uint64_t depth) {
  if (depth > kMaxNesting)
    return failure();
  // The empty entry ends the walk of a type that contains itself.
  auto [known, isNew] = sizes.try_emplace(node);
  if (!isNew)
    return known->second;

  SmallVector<Node> parts;
  std::visit([&](auto value) { appendParts(value, parts); }, node);
  bool isOp = std::holds_alternative<Operation *>(node);
  Size size;
  for (Node part : parts) {
    FailureOr<Size> inner = measure(part, depth + 1);
    if (failed(inner))
      return failure();
    size.height = std::max(size.height, inner->height + 1);
    if (!isOp && inner->height > 0)
      size.expansion += inner->expansion + 1;
  }
  if (size.height > kMaxNesting || size.expansion > kMaxExpansion)
    return failure();
  return sizes[node] = size;
}

/// Corrupt counts make the reader loop, or allocate without bound.
static void limitResources(uint64_t fileBytes) {
  auto lower = [](auto resource, rlim_t value) {
    rlimit limit = {};
    getrlimit(resource, &limit);
    limit.rlim_cur = std::min(limit.rlim_cur, value);
    setrlimit(resource, &limit);
  };
  rlim_t pagesInUse = 0;
  if (std::ifstream("/proc/self/statm") >> pagesInUse)
    lower(RLIMIT_AS,
          pagesInUse * getpagesize() + (rlim_t{512} << 20) + 128 * fileBytes);
  lower(RLIMIT_CPU, 5 + (fileBytes >> 20));
  lower(RLIMIT_CORE, 0);
}

/// The child's life. It writes what is wrong, if anything, to `report`.
[[noreturn]] static void tryReading(llvm::MemoryBufferRef bytecode,
                                    const DialectRegistry &registry,
                                    int report) {
  for (int signal :
       {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGXCPU})
    std::signal(signal, SIG_DFL);
  llvm::remove_fatal_error_handler();
  llvm::remove_bad_alloc_error_handler();
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  limitResources(bytecode.getBufferSize());

  llvm::raw_fd_ostream os(report, /*shouldClose=*/false, /*unbuffered=*/true);
  auto fail = [&](const Twine &message) {
    os << message;
    _exit(EXIT_FAILURE);
  };
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      fail("invalid bytecode: " + quote(diagnostic.str()));
  });

  Block block;
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  if (failed(readBytecodeFile(bytecode, &block, config)))
    _exit(EXIT_FAILURE);
  for (Operation &op : block) {
    if (!Measurer().isWithinLimits(&op))
      fail(llvm::formatv("the IR nests deeper than the limit of {0}, or has an "
                         "attribute of more than {1} parts",
                         kMaxNesting, kMaxExpansion));
    if (failed(verify(&op)))
      _exit(EXIT_FAILURE);
    // The reader builds attributes unchecked, and printing visits them all.
    op.print(llvm::nulls(), OpPrintingFlags()
                                .assumeVerified()
                                .enableDebugInfo()
                                .elideLargeElementsAttrs()
                                .elideLargeResourceString());
  }
  _exit(EXIT_SUCCESS);
}

Error mlir::sluice::checkBytecode(llvm::MemoryBufferRef bytecode,
                                  const DialectRegistry &registry) {
  StringRef name = bytecode.getBufferIdentifier();
  std::array<int, 2> ends = {-1, -1};
  pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0)
    return makeError("{0}: cannot start a process to check the bytecode: {1}",
                     name, llvm::sys::StrError());
  if (child == 0)
    tryReading(bytecode, registry, ends[1]);

  close(ends[1]);
  SmallString<128> report;
  llvm::consumeError(llvm::sys::fs::readNativeFileToEOF(ends[0], report));
  close(ends[0]);
  int status = 0;
  llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, 0);
  if (!report.empty())
    return makeError("{0}: {1}", name, report);
  if (status != 0)
    return makeError("{0}: invalid bytecode: it is corrupt, or nests deeper "
                     "than the limit of {1}",
                     name, kMaxNesting);
  return Error::success();
}
