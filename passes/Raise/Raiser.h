//===- Raiser.h - What the raising patterns share -------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_RAISE_RAISER_H
#define SLUICE_PASSES_RAISE_RAISER_H

#include "Raise/DeadOps.h"
#include "Raise/View.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::sluice::raising {

/// The state of raising one function. Patterns see its ops in program order.
/// They check everything, then replace uses; ops are erased only at the end.
class Raiser : private RewriterBase::Listener {
public:
  explicit Raiser(Region &body);

  ShapeFacts &getFacts() { return facts; }

  /// Records what later patterns need to know of `op`.
  void visit(Operation *op);

  /// Whether a tensor is quantised, or computed elementwise from one that is.
  bool isDequantized(Value tensor) const;

  /// A builder that inserts after `op`, with its location.
  ViewBuilder after(Operation *op);

  /// Replaces the uses of a tensor's elements. Queries of its sizes stay, since
  /// the replacement may make some of them.
  void replace(Value tensor, Value replacement);

  /// Has `op` erased at the end, if nothing needs it then.
  void release(Operation *op) { maybeDead.insert(op); }

  /// Erases what has become dead. Returns whether anything was replaced.
  bool finish();

private:
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override;

  Region &body;
  ShapeFacts facts;
  IRRewriter rewriter;
  DenseSet<Value> dequantized;
  /// Ops that were created, or that have lost a use.
  DenseSet<Operation *> maybeDead;
  /// Asserts and selects whose condition the sizes decide, with its value.
  SmallVector<std::pair<Operation *, bool>> decided;
  /// Ops that later ones may show to equal an operand.
  SmallVector<Operation *> maxima;
};

/// Whether elements of this type are quantised values: of 2 to 8 bits, and not
/// the type of power-of-two scales.
bool isNarrow(Type type);
/// Whether the ops take this type for quantised values.
bool isSupportedNarrow(Type type);
/// Whether the type is `bf16`, `f16` or `f32`.
bool isWide(Type type);
/// Whether a value is a ranked, dense tensor that is not statically empty.
bool isPlainTensor(ShapeFacts &facts, Value tensor);

/// Reports why an op is not raised: `return decline("M1", "it sums in {0}",
/// t)`.
class NearMissReporter {
public:
  NearMissReporter(Location loc, StringRef raisedOp, bool isQuiet = false)
      : loc(loc), raisedOp(raisedOp), isQuiet(isQuiet) {}

  /// Converts to a failure or to an absent value.
  struct Declined {
    operator LogicalResult() const { return failure(); }
    template <typename T>
    operator std::optional<T>() const {
      return std::nullopt;
    }
  };

  template <typename... Args>
  Declined operator()(StringRef rule, const char *reason,
                      Args &&...args) const {
    if (!isQuiet)
      emitRemark(loc)
          << "not raised to " << raisedOp << ": "
          << llvm::formatv(reason, std::forward<Args>(args)...).str()
          << " (rule " << rule << ")";
    return {};
  }

private:
  Location loc;
  StringRef raisedOp;
  bool isQuiet;
};

// The patterns. Each leaves an op that it does not match as it is.

/// A cast to 8 bits of a tensor over its blocks' largest magnitudes.
void raiseQuantize(Raiser &raiser, Operation *op);

/// A contraction of two operands, each perhaps dequantised.
void raiseScaledMatmul(Raiser &raiser, Operation *op);
/// A scatter or an insertion of rows, or a loop of those.
void raiseCacheUpdate(Raiser &raiser, Operation *op);

/// The product of a softmax of scores with values.
void raiseAttention(Raiser &raiser, Operation *op);

/// A slice or a transposition that leaves a raised op's result as it was.
void forwardResult(Raiser &raiser, Operation *op);
/// A rounding to 16 bits that is the only use of a product or of attention.
void foldResultRounding(Raiser &raiser, Operation *op);

} // namespace mlir::sluice::raising

#endif // SLUICE_PASSES_RAISE_RAISER_H
