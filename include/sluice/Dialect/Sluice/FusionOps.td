//===- FusionOps.td - Ops that run as one kernel --------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_DIALECT_SLUICE_FUSIONOPS_TD
#define SLUICE_DIALECT_SLUICE_FUSIONOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "sluice/Dialect/Sluice/SluiceBase.td"

defvar Sluice_FusedValue =
    AnyTypeOf<[AnyRankedTensor, AnyInteger, Index, AnyFloat]>;

def Sluice_FusionOp : Op<Sluice_Dialect, "fusion", [
    IsolatedFromAbove, RecursiveMemoryEffects, RecursivelySpeculatable,
    SingleBlock]> {
  let summary = "Ops that share a kernel";
  let description = [{
    Runs its region once, with the operands as the block's arguments, and gives
    what that yields. So it means the same as the region's ops in its place.

    On a GPU, one kernel computes the region's ops in registers, if they are a
    group that `--sluice-fuse` could have formed. Those that it cannot take run
    as they would outside. The ops work on tensors.

    Example:

    ```mlir
    %y = sluice.fusion %x, %w
        : (tensor<?x512xbf16>, tensor<256x512xbf16>) -> tensor<?x256xbf16> {
    ^bb0(%a: tensor<?x512xbf16>, %b: tensor<256x512xbf16>):
      %product = sluice.scaled_matmul %a, %b
        : (tensor<?x512xbf16>, tensor<256x512xbf16>) -> tensor<?x256xbf16>
      %activated = math.tanh %product : tensor<?x256xbf16>
      sluice.yield %activated : tensor<?x256xbf16>
    }
    ```
  }];
  let arguments = (ins Variadic<Sluice_FusedValue>:$inputs);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $inputs attr-dict `:` functional-type($inputs, $results) $region
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The products, updates and attentions, whose kernel the others join.
    SmallVector<Operation *> getAnchors();

    /// Replaces this op by the ops of its region.
    void inlineRegion(RewriterBase &rewriter);
  }];
}

def Sluice_YieldOp : Op<Sluice_Dialect, "yield", [
    HasParent<"FusionOp">, Pure, ReturnLike, Terminator]> {
  let summary = "Gives the results of a fusion";
  let description = [{
    ```mlir
    sluice.yield %activated : tensor<?x256xbf16>
    ```
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // SLUICE_DIALECT_SLUICE_FUSIONOPS_TD
