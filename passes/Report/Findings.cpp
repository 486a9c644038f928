//===- Findings.cpp - What the passes on tensors have done ----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report/Findings.h"

#include "Report/Table.h"
#include "Report/Tasks.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "sluice/Dialect/Sluice/SluiceOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::reporting;

void Findings::print(raw_ostream &os, StringRef title) const {
  os << "\n" << title << (places.empty() ? ": nothing\n" : ":\n");
  Table table("rll");
  for (const auto &[statement, locations] : places)
    table.add({std::to_string(locations.size()) + "x", formatPlaces(locations),
               statement});
  for (const std::string &line : table.getLines())
    os << line << "\n";
}

/// `4x8xf32, 8xi64`: the types of the tensors among `values`.
static std::string formatTensors(ValueRange values) {
  SmallVector<std::string> names;
  for (Type type : values.getTypes()) {
    std::string name;
    llvm::raw_string_ostream(name) << type;
    if (StringRef inner = name; inner.consume_front("tensor<"))
      names.push_back(inner.drop_back().str());
  }
  return llvm::join(names, ", ");
}

static bool isSluiceOp(Operation *op) {
  return isa_and_present<SluiceDialect>(op->getDialect()) &&
         !isa<FusionOp, YieldOp, WaitOp, TableOp, PrefetchOp, ReleaseBatchOp,
              RebaseOp>(op);
}

static std::string describeOp(Operation *op) {
  return op->getName().stripDialect().str() + " of " +
         formatTensors(op->getOperands());
}

/// `scaled_matmul, 3 elementwise (exp)`: the kinds of `ops`, in order, and the
/// functions that they apply.
static std::string summarizeOps(ArrayRef<Operation *> ops) {
  llvm::MapVector<StringRef, int64_t> kinds;
  SetVector<StringRef> functions;
  for (Operation *op : ops) {
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    if (structured && structured.getNumReductionLoops() != 0)
      ++kinds["reduction"];
    else if (structured || op->hasTrait<OpTrait::Elementwise>())
      ++kinds["elementwise"];
    else
      ++kinds[op->getName().stripDialect()];
    op->walk([&](Operation *nested) {
      if (isa_and_present<math::MathDialect>(nested->getDialect()))
        functions.insert(nested->getName().stripDialect());
    });
  }
  auto format = [](auto kind) {
    return (kind.second == 1 ? "" : std::to_string(kind.second) + " ") +
           kind.first.str();
  };
  std::string text = llvm::join(llvm::map_to_vector(kinds, format), ", ");
  return functions.empty() ? text
                           : text + " (" + llvm::join(functions, ", ") + ")";
}

/// The ops from `first` up to `last` that do work, and those that they hold.
static SmallVector<Operation *> findWork(Operation *first, Operation *last) {
  SmallVector<Operation *> work;
  for (Operation *op = first; op && op != last; op = op->getNextNode())
    op->walk([&](Operation *nested) {
      if (!isa<FusionOp, StartOpInterface>(nested) &&
          (computesTensors(nested) || isSluiceOp(nested)))
        work.push_back(nested);
    });
  return work;
}

SmallVector<Operation *> reporting::findSluiceOps(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isSluiceOp(op))
      ops.push_back(op);
  });
  return ops;
}

void reporting::findRaised(Operation *root, Findings &findings) {
  for (Operation *op : findSluiceOps(root))
    findings.add(describeOp(op), op->getLoc());
}

void reporting::findFusions(Operation *root, Findings &findings) {
  root->walk([&](FusionOp op) {
    findings.add(summarizeOps(findWork(&op.getBody()->front(), nullptr)) +
                     " -> " + formatTensors(op.getResults()),
                 op.getLoc());
  });
}

void reporting::findOverlaps(Operation *root, Findings &findings) {
  root->walk([&](StartOpInterface start) {
    SmallVector<Operation *> work = findWork(start, start.getWait());
    findings.add(describeOp(start) + ", beside " +
                     (work.empty() ? "nothing" : summarizeOps(work)),
                 start.getLoc());
  });
  root->walk([&](PrefetchOp op) {
    bool isForNextStep = llvm::any_of(op->getUsers(), [](Operation *user) {
      return user->hasTrait<OpTrait::IsTerminator>();
    });
    if (isForNextStep)
      findings.add(describeOp(op) + ", a step ahead", op.getLoc());
  });
}
