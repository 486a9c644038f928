//===- Source.cpp - Load IR from a file -----------------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Source.h"

#include "Files.h"
#include "Limits.h"
#include "Tool.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Shard/IR/ShardOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "sluice/Compiler/Registration.h"
#include "llvm/Support/ConvertUTF.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace std::string_view_literals;
using llvm::Error;
using llvm::Expected;
using llvm::MemoryBuffer;

/// Converts `bytes` if they are UTF-16 or UTF-32, as Windows shells write them.
static Expected<std::optional<std::string>> convertWideText(StringRef bytes,
                                                            StringRef name) {
  bool isUtf32 = bytes.starts_with("\xFF\xFE\0\0"sv) ||
                 bytes.starts_with("\0\0\xFE\xFF"sv);
  ArrayRef<char> units(bytes.data(), bytes.size());
  if (!isUtf32 && !llvm::hasUTF16ByteOrderMark(units))
    return std::nullopt;
  std::string text;
  if (isUtf32 ? llvm::convertUTF32ToUTF8String(units, text)
              : llvm::convertUTF16ToUTF8String(units, text))
    return text;
  return makeError("{0}: the file starts as UTF-{1} text, but is truncated or "
                   "corrupt",
                   name, isUtf32 ? 32 : 16);
}

static std::string withUnixLineEnds(StringRef text) {
  std::string result;
  result.reserve(text.size());
  while (text.contains('\r')) {
    auto [line, rest] = text.split('\r');
    result.append(line).push_back('\n');
    rest.consume_front("\n");
    text = rest;
  }
  return result.append(text);
}

static Expected<std::unique_ptr<MemoryBuffer>>
normalizeText(std::unique_ptr<MemoryBuffer> buffer) {
  StringRef name = buffer->getBufferIdentifier(), text = buffer->getBuffer();
  Expected<std::optional<std::string>> converted = convertWideText(text, name);
  if (!converted)
    return converted.takeError();
  if (*converted)
    text = **converted;
  text.consume_front("\xEF\xBB\xBF");

  // The lexer would skip a NUL, and so misread a file with a zeroed part.
  if (size_t nul = text.find('\0'); nul != StringRef::npos)
    return makeError("{0}:{1}: found a NUL byte; expected MLIR bytecode, or "
                     "text in UTF-8 or in UTF-16 with a byte-order mark",
                     name, text.take_front(nul).count('\n') + 1);
  if (text.data() == buffer->getBufferStart() && !text.contains('\r'))
    return buffer;
  return MemoryBuffer::getMemBufferCopy(withUnixLineEnds(text), name);
}

Expected<std::unique_ptr<MemoryBuffer>>
mlir::sluice::readSource(StringRef path, const DialectRegistry &registry) {
  Expected<std::unique_ptr<MemoryBuffer>> buffer =
      readFile(path, kMaxSourceBytes, /*endsInNul=*/true);
  if (!buffer)
    return buffer;
  if (isBytecode(**buffer)) {
    if (Error error = checkBytecode(**buffer, registry))
      return error;
    return buffer;
  }
  buffer = normalizeText(std::move(*buffer));
  if (!buffer)
    return buffer;
  if (Error error = checkTextLimits(**buffer))
    return error;
  return buffer;
}

/// Leaves out a long source line: it may hold a whole tensor of weights.
static void printDiagnostic(const llvm::SMDiagnostic &diagnostic, void *) {
  constexpr size_t kMaxShownLine = 1000;
  if (diagnostic.getLineContents().size() <= kMaxShownLine)
    return diagnostic.print(/*ProgName=*/nullptr, llvm::errs());
  std::string place =
      llvm::formatv("{0}:{1}:{2}", diagnostic.getFilename(),
                    diagnostic.getLineNo(), diagnostic.getColumnNo() + 1);
  llvm::SMDiagnostic(place, diagnostic.getKind(), diagnostic.getMessage())
      .print(/*ProgName=*/nullptr, llvm::errs());
}

Source::Source(const DialectRegistry &registry)
    : files(std::make_shared<llvm::SourceMgr>()), context(registry),
      handler(*files, &context) {
  files->setDiagHandler(printDiagnostic);
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);
}

/// Upstream's verifier reads outside the shape at such an axis.
static LogicalResult checkScatterAxes(ModuleOp module) {
  WalkResult walk = module.walk([](shard::ReduceScatterOp op) -> WalkResult {
    auto type = op->getNumOperands() == 1
                    ? dyn_cast<RankedTensorType>(op->getOperand(0).getType())
                    : nullptr;
    IntegerAttr axis = op.getScatterAxisAttr();
    if (!type || !axis || axis.getValue().ult(type.getRank()))
      return success();
    return op.emitOpError("expected an axis of ")
           << type << ", but got " << axis.getValue().getSExtValue();
  });
  return failure(walk.wasInterrupted());
}

std::unique_ptr<Source> Source::load(StringRef path) {
  Activity activity("reading " + quote(path));
  DialectRegistry registry;
  registerSluice(registry);
  Expected<std::unique_ptr<MemoryBuffer>> buffer = readSource(path, registry);
  if (!buffer) {
    std::ignore = report(buffer.takeError());
    return nullptr;
  }

  std::unique_ptr<Source> source(new Source(registry));
  source->files->AddNewSourceBuffer(std::move(*buffer), SMLoc());
  source->module = parseSourceFile<ModuleOp>(
      source->files,
      ParserConfig(&source->context, /*verifyAfterParse=*/false));
  if (!source->module || failed(checkScatterAxes(*source->module)) ||
      failed(verify(*source->module)))
    return nullptr;
  return source;
}
