//===- EarlyReads.cpp - What a kernel may read before its wait ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile/EarlyReads.h"

#include "Tile/MemoryAnalysis.h"
#include "Tile/PassDetail.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;

Value tile::getWholeBuffer(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
    buffer = view.getViewSource();
  return buffer;
}

static bool isOnlyRead(Value buffer) {
  return llvm::all_of(buffer.getUsers(), [&](Operation *user) {
    if (auto view = dyn_cast<ViewLikeOpInterface>(user))
      return isOnlyRead(view.getViewDest());
    auto launch = dyn_cast<LaunchOp>(user);
    return launch ? !llvm::is_contained(launch.getOutputs(), buffer)
                  : isa<memref::DimOp, memref::LoadOp>(user);
  });
}

static bool isReadOnlyArgument(Value buffer, Operation *function) {
  auto argument = dyn_cast<BlockArgument>(getWholeBuffer(buffer));
  return argument && argument.getOwner()->isEntryBlock() &&
         argument.getOwner()->getParentOp() == function && isOnlyRead(argument);
}

/// An entry point checks that written arguments overlap no other. A call from
/// within the module would not.
static bool isEntryPoint(Operation *function) {
  return function &&
         SymbolTable::symbolKnownUseEmpty(function, function->getParentOp());
}

LaunchOp tile::findUnsteadyLaunch(Operation *reader) {
  auto kernel = reader->getParentOfType<KernelOp>();
  SetVector<Value> sources;
  for (Value memory : Footprint(reader).reads)
    sources.insert_range(llvm::map_range(getChoices(memory), getWholeBuffer));
  DenseSet<Operation *> functions;
  for (LaunchOp launch : getLaunches(kernel)) {
    Operation *function = launch->getParentOfType<FunctionOpInterface>();
    auto isSteady = [&](Value source) {
      auto input = dyn_cast<BlockArgument>(source);
      return input && input.getOwner() == kernel.getBody() &&
             isReadOnlyArgument(
                 launch.getKernelOperands()[input.getArgNumber()], function);
    };
    if (!llvm::all_of(sources, isSteady) ||
        (functions.insert(function).second && !isEntryPoint(function)))
      return launch;
  }
  return {};
}
