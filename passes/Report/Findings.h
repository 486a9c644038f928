//===- Findings.h - What the passes on tensors have done ------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_REPORT_FINDINGS_H
#define SLUICE_PASSES_REPORT_FINDINGS_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::sluice::reporting {

/// Statements, each with the places where it holds. A model's layers thus take
/// no more lines than one of them.
class Findings {
public:
  void add(const std::string &statement, Location loc) {
    places[statement].push_back(loc);
  }

  void print(raw_ostream &os, StringRef title) const;

private:
  llvm::MapVector<std::string, SmallVector<Location>, llvm::StringMap<unsigned>>
      places;
};

/// The `sluice` ops in `root` that compute something.
SmallVector<Operation *> findSluiceOps(Operation *root);

void findRaised(Operation *root, Findings &findings);
void findFusions(Operation *root, Findings &findings);
/// What runs while each collective or prefetch is under way.
void findOverlaps(Operation *root, Findings &findings);

} // namespace mlir::sluice::reporting

#endif // SLUICE_PASSES_REPORT_FINDINGS_H
