//===- Exports.cpp - What a lowered module offers its callers -------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Exports.h"

#include "Bufferize/Signature.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Regex.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

using namespace mlir;
using namespace mlir::sluice;

static constexpr StringLiteral kExportsAttr = "sluice.exports";

/// The keywords of C and C++, and the names that compilers and the standard
/// headers define without the C library exporting them.
static constexpr StringLiteral kReservedWords =
    " alignas alignof alloca and and_eq asm assert atexit auto bitand bitor "
    "bool break case catch char class co_await co_return co_yield compl "
    "complex concept const const_cast consteval constexpr constinit continue "
    "contract_assert decltype default delete do double dynamic_cast else enum "
    "explicit export extern false float for friend goto i386 if inline int "
    "linux long main mutable namespace new noexcept not not_eq NULL nullptr "
    "offsetof operator or or_eq private protected public register "
    "reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast std struct switch template this thread_local "
    "throw true try typedef typeid typename typeof typeof_unqual union unix "
    "unreachable unsigned using virtual void volatile while xor xor_eq ";

/// A library that exported such a name would take over its callers' calls.
static bool isInCLibrary(const std::string &name) {
  static void *const library = dlopen(LIBM_SO, RTLD_LAZY);
  // This searches libm's dependencies too, of which libc is one.
  return library && dlsym(library, name.c_str());
}

static bool isUsableInC(const std::string &name) {
  static const llvm::Regex reserved(
      "^(sluice|Sluice|SLUICE|(cu|hip)[A-Z]|U?INT[0-9A-Z_]*_C$)|"
      "_(t|MIN|MAX|WIDTH)$");
  return !name.empty() && llvm::isAlpha(name.front()) &&
         toIdentifier(name) == name && !reserved.match(name) &&
         !kReservedWords.contains(" " + name + " ") && !isInCLibrary(name);
}

std::string mlir::sluice::toIdentifier(StringRef text) {
  std::string identifier = text.str();
  std::ranges::replace_if(
      identifier, [](char c) { return !llvm::isAlnum(c); }, '_');
  return identifier;
}

void mlir::sluice::chooseSymbols(MutableArrayRef<Export> exports) {
  llvm::StringSet<> taken = {kLibrarySymbol};
  auto claim = [&](const std::string &symbol) {
    std::string shapes = symbol + kShapesSuffix.str();
    if (taken.contains(symbol) || taken.contains(shapes))
      return false;
    taken.insert(symbol);
    taken.insert(shapes);
    return true;
  };

  // In this order `f` comes before `f_shapes`, and keeps its name.
  SmallVector<Export *> sorted(llvm::make_pointer_range(exports));
  llvm::sort(sorted, [](Export *a, Export *b) { return a->name < b->name; });
  for (Export *function : sorted) {
    function->symbol = function->name;
    if (isUsableInC(function->symbol) && claim(function->symbol))
      continue;
    std::string stem = "sluice_" + toIdentifier(function->name);
    function->symbol = stem;
    for (int number = 2; !claim(function->symbol); ++number)
      function->symbol = stem + "_" + std::to_string(number);
  }
}

void mlir::sluice::writeExports(ModuleOp module, ArrayRef<Export> exports) {
  Builder b(module);
  SmallVector<Attribute> entries;
  for (const Export &function : exports)
    entries.push_back(b.getDictionaryAttr(
        {{"name", b.getStringAttr(function.name)},
         {"symbol", b.getStringAttr(function.symbol)},
         {"signature", TypeAttr::get(function.signature)},
         {"arguments", b.getStrArrayAttr(llvm::to_vector_of<StringRef>(
                           function.argumentNames))},
         {"donations", b.getDenseI64ArrayAttr(function.donations)},
         {"ranks", b.getI64IntegerAttr(function.ranks)}}));
  module->setAttr(kExportsAttr, b.getArrayAttr(entries));
}

static std::optional<Export> readExport(Attribute attribute) {
  auto entry = dyn_cast<DictionaryAttr>(attribute);
  if (!entry)
    return std::nullopt;
  auto name = entry.getAs<StringAttr>("name");
  auto symbol = entry.getAs<StringAttr>("symbol");
  auto type = entry.getAs<TypeAttr>("signature");
  auto arguments = entry.getAs<ArrayAttr>("arguments");
  auto donations = entry.getAs<DenseI64ArrayAttr>("donations");
  auto ranks = entry.getAs<IntegerAttr>("ranks");
  auto signature = type ? dyn_cast<FunctionType>(type.getValue()) : nullptr;
  if (!name || !symbol || toIdentifier(symbol) != symbol.getValue() ||
      !signature || !arguments || !donations || !ranks ||
      donations.size() != signature.getNumInputs() ||
      arguments.size() != signature.getNumInputs() ||
      !llvm::all_of(arguments, llvm::IsaPred<StringAttr>))
    return std::nullopt;
  for (TypeRange types : {signature.getInputs(), signature.getResults()})
    if (!llvm::all_of(types, isParameterType))
      return std::nullopt;

  Export function{name.str(),
                  symbol.str(),
                  signature,
                  {},
                  llvm::to_vector(donations.asArrayRef()),
                  ranks.getValue().trySExtValue().value_or(0)};
  for (StringRef argument : arguments.getAsValueRange<StringAttr>())
    function.argumentNames.push_back(argument.str());
  return function;
}

FailureOr<SmallVector<Export>> mlir::sluice::readExports(ModuleOp module) {
  auto refuse = [&] {
    return emitError(module.getLoc())
           << "the attribute '" << kExportsAttr << "' is malformed";
  };
  auto entries = module->getAttrOfType<ArrayAttr>(kExportsAttr);
  if (!entries)
    return refuse();
  SmallVector<Export> exports;
  for (Attribute entry : entries) {
    std::optional<Export> function = readExport(entry);
    if (!function)
      return refuse();
    exports.push_back(std::move(*function));
  }
  return exports;
}

bool mlir::sluice::isLowered(ModuleOp module) {
  return module->hasAttr(kExportsAttr);
}
