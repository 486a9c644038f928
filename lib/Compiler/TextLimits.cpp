//===- TextLimits.cpp - Measure how deeply MLIR text nests ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Files.h"
#include "Limits.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;

namespace {
/// What an alias would add to the text if it were written out.
struct Alias {
  uint64_t height = 0;
  uint64_t expansion = 0;
};

/// An open bracket, which holds items between commas.
struct Level {
  char closer = 0;
  /// The operators of the current item. Each may deepen its expression by one.
  uint64_t operators = 0;
  /// The height of the current item's tallest bracket or alias.
  uint64_t tallestPart = 0;
  /// The height of the tallest earlier item.
  uint64_t tallestItem = 0;

  uint64_t itemHeight() const { return operators + tallestPart; }
  uint64_t height() const { return std::max(tallestItem, itemHeight()); }
  void addPart(uint64_t height) { tallestPart = std::max(tallestPart, height); }
  void endItem() { *this = {.closer = closer, .tallestItem = height()}; }
};

/// Knows just enough of MLIR's tokens to bound the depth of what they spell.
class Scanner {
public:
  explicit Scanner(llvm::MemoryBufferRef text)
      : text(text), rest(text.getBuffer()) {}

  Error scan();

private:
  void scanToken();
  void scanName();
  void skipString();
  void close(char closer);
  void countOperator();
  void endDefinition();
  Error errorAt(const char *position, const Twine &message) const;

  llvm::MemoryBufferRef text;
  StringRef rest;
  /// The first stands for the file itself.
  SmallVector<Level> levels = {Level()};
  llvm::StringMap<Alias> aliases;
  /// The alias being defined, and how many others it stands for so far.
  StringRef defining;
  uint64_t expansion = 0;
};
} // namespace

Error Scanner::scan() {
  while (!rest.empty()) {
    const char *start = rest.data();
    if (llvm::isDigit(*start)) {
      rest = rest.drop_while(llvm::isDigit);
      if (std::cmp_greater(rest.data() - start, kMaxDigits))
        return errorAt(start, "the number is longer than the limit of " +
                                  Twine(kMaxDigits) + " digits");
      continue;
    }
    scanToken();
    if (levels.size() - 1 + levels.back().itemHeight() > kMaxNesting)
      return errorAt(start, "the IR nests deeper than the limit of " +
                                Twine(kMaxNesting) +
                                " (brackets, aliases and affine operators)");
    if (expansion > kMaxExpansion)
      return errorAt(start, "alias " + quote(defining) +
                                " stands for more than the limit of " +
                                Twine(kMaxExpansion) + " others");
  }
  return Error::success();
}

void Scanner::scanToken() {
  static constexpr StringLiteral kOpeners = "([{<", kClosers = ")]}>";
  char c = rest.front();
  if (llvm::isAlpha(c)) {
    StringRef word = rest.take_while(llvm::isAlpha);
    rest = rest.drop_front(word.size());
    if (word == "mod" || word == "floordiv" || word == "ceildiv")
      countOperator();
    return;
  }
  if (StringRef("#!%^").contains(c))
    return scanName();
  if (rest.consume_front("//")) {
    rest = rest.substr(rest.find_first_of("\r\n"));
    return;
  }
  if (rest.consume_front("->") || rest.consume_front("<="))
    return;

  rest = rest.drop_front();
  if (size_t kind = kOpeners.find(c); kind != StringRef::npos)
    levels.push_back({.closer = kClosers[kind]});
  else if (kClosers.contains(c))
    close(c);
  else if (c == '"')
    skipString();
  else if (c == '+' || c == '-' || c == '*')
    countOperator();
  else if (c == ',')
    levels.back().endItem();
  else if (c == '\n' && levels.size() == 1)
    endDefinition();
}

void Scanner::scanName() {
  size_t end = rest.find_if_not(
      [](char c) { return llvm::isAlnum(c) || StringRef("$._-").contains(c); },
      /*From=*/1);
  StringRef name = rest.take_front(end);
  rest = rest.drop_front(name.size());
  if (name.front() != '#' && name.front() != '!')
    return;

  if (levels.size() == 1 && rest.ltrim().starts_with("=")) {
    endDefinition();
    defining = name;
    rest = rest.ltrim().drop_front().ltrim();
  } else if (auto alias = aliases.find(name); alias != aliases.end()) {
    levels.back().addPart(alias->second.height);
    if (!defining.empty())
      expansion += 1 + alias->second.expansion;
  }
}

void Scanner::skipString() {
  for (;;) {
    rest = rest.substr(rest.find_first_of("\"\\\n"));
    if (!rest.consume_front("\\"))
      break;
    rest = rest.substr(1);
  }
  rest.consume_front("\"");
}

void Scanner::close(char closer) {
  auto pop = [&] {
    uint64_t height = levels.pop_back_val().height();
    levels.back().addPart(height + 1);
  };
  // A custom op may use '<' and '>' alone, as comparisons.
  while (closer != '>' && levels.back().closer == '>')
    pop();
  if (levels.back().closer == closer)
    pop();
}

void Scanner::countOperator() {
  // Affine expressions stand only in these. A region's ops have no commas
  // between them, so their minus signs would add up.
  Level &level = levels.back();
  if (level.closer == ')' || level.closer == ']')
    ++level.operators;
}

void Scanner::endDefinition() {
  if (!defining.empty())
    aliases[defining] = {.height = levels.back().height(),
                         .expansion = expansion};
  levels.back() = {};
  defining = {};
  expansion = 0;
}

Error Scanner::errorAt(const char *position, const Twine &message) const {
  StringRef before(text.getBufferStart(), position - text.getBufferStart());
  size_t lineStart = before.rfind('\n') + 1;
  return makeError("{0}:{1}:{2}: {3}", text.getBufferIdentifier(),
                   before.count('\n') + 1, before.size() - lineStart + 1,
                   message.str());
}

Error mlir::sluice::checkTextLimits(llvm::MemoryBufferRef text) {
  return Scanner(text).scan();
}
