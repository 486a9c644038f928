//===- ExchangeBuilder.h - What the collectives' kernels share ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A kernel writes its pieces into its peers' inboxes, waits for theirs, and
// then places or reduces them. Only inboxes are shared, so no peer ever touches
// a caller's tensor. Workgroup n of each rank uses channel n, and talks only to
// its namesakes. Runtime/Collectives/Protocol.h has the layout.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_COLLECTIVES_EXCHANGEBUILDER_H
#define SLUICE_PASSES_COLLECTIVES_EXCHANGEBUILDER_H

#include "Collectives/KernelPlan.h"
#include "Support/KernelBuilder.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice::collectives {

/// A kernel's parameters, or a launch's operands.
struct Operands {
  struct Tensors {
    Value input = {}, output = {};
    /// Only the generic kernel has these.
    Value units = {}, rowUnits = {};
  };

  explicit Operands(const KernelPlan &plan)
      : isMinimal(plan.isMinimal), tensors(plan.pieces.size()),
        inboxes(plan.members - 1), outboxes(plan.members - 1) {}

  /// Visits each with its type, in order: first what the first loads need.
  void forEach(Builder &b, function_ref<void(Value &, Type)> visit);

  bool isMinimal;
  SmallVector<Tensors> tensors;
  /// These are the fields of runtime::KernelArguments.
  SmallVector<Value> inboxes, outboxes;
  Value position, signature, hasFailed, report, patience;
};

class ExchangeBuilder {
public:
  ExchangeBuilder(KernelBuilder &b, const KernelPlan &plan, const Operands &in,
                  const Target &target);

  /// One workgroup's part of an inbox.
  struct Channel {
    Value rounds, signals, slots;
  };
  Channel getChannel(Value inbox);

  Value offset(Value pointer, Value bytes);
  Value load(Type type, Value pointer);
  void store(Value value, Value pointer);
  /// The same, of integers, as atomics that all GPUs and the host can see.
  Int load(Type type, Value pointer, LLVM::AtomicOrdering ordering);
  void store(Value value, Value pointer, LLVM::AtomicOrdering ordering);

  /// Whether a kernel of this rank has given up.
  Int hasFailed();
  /// Orders the workgroup's accesses to global memory.
  void synchronize();
  /// Lets a release store of any lane's, after `synchronize`, publish this
  /// lane's stores to other GPUs.
  void prepareRelease();

  /// What this rank has of a piece at `unit`: for each peer, and last for
  /// itself.
  SmallVector<Value> read(size_t piece, Int unit);
  /// Writes the result at `unit`, from what each peer has sent and last from
  /// this rank's own.
  void deliver(size_t piece, Int unit, ValueRange parts);

  /// What one look at the inboxes found.
  struct Look {
    SmallVector<Value> words;
    Value isDone;
  };
  struct Verdict {
    /// As an `i32`. It has sent another signature, or else nothing.
    Value peer;
    Value isMismatch;
  };
  /// Looks until that is done, and gives the last look's words. Gives up, and
  /// reports what `judge` makes of those words, at a mismatch or the time-out.
  ValueRange await(function_ref<Look()> look,
                   function_ref<Verdict(ValueRange)> judge);

  KernelBuilder &b;
  const KernelPlan &plan;
  const Operands &in;
  /// Both are `i32`.
  const Int lane, workgroup;
  const int64_t peers;

private:
  Int getMember(int64_t peer, Type type);
  Value locate(size_t piece, Value tensor, Int unit);
  Value locateInWide(size_t piece, Value tensor, Int unit, Int member);
  Value reduce(const Piece &piece, ValueRange parts);
  void giveUp(Verdict verdict);
  SmallVector<Value> rest(Int looks, Int since, Verdict verdict);

  const Target &target;
};

void buildMinimalKernel(ExchangeBuilder &x);
void buildGenericKernel(ExchangeBuilder &x);

} // namespace mlir::sluice::collectives

#endif // SLUICE_PASSES_COLLECTIVES_EXCHANGEBUILDER_H
