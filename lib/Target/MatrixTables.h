//===- MatrixTables.h - The chips' matrix instructions --------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// From the PTX ISA's "Matrix Fragments" sections, and the chapters on matrix
// instructions in AMD's ISA guides.
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_LIB_TARGET_MATRIXTABLES_H
#define SLUICE_LIB_TARGET_MATRIXTABLES_H

#include "sluice/Target/Matrix.h"

namespace mlir::sluice::tables {

using enum Elements;
using enum MatrixUnit::Family;

// NVIDIA. The table in Digit.h draws the result.

inline constexpr Digit kResultRegisters[] = {{2, {0, 1}}, {2, {8, 0}}};
inline constexpr Digit kResultLanes[] = {{4, {0, 2}}, {8, {1, 0}}};
inline constexpr Fragment kResult = {kResultRegisters, kResultLanes};

inline constexpr Digit kLhsWords[] = {{2, {8, 0}}, {2, {0, 4}}};
inline constexpr Digit kRhsWords[] = {{2, {0, 4}}};
inline constexpr Digit kOperandLanes[] = {{4, {0, 1}}, {8, {1, 0}}};
inline constexpr Fragment kLhs = {kLhsWords, kOperandLanes};
inline constexpr Fragment kRhs = {kRhsWords, kOperandLanes};

inline constexpr MatrixInstruction kAmpereRows[] = {
    {F16, 16, kLhs, kRhs},
    {BF16, 16, kLhs, kRhs},
    {I8, 32, kLhs, kRhs},
};
inline constexpr MatrixInstruction kAdaRows[] = {
    {F16, 16, kLhs, kRhs},
    {BF16, 16, kLhs, kRhs},
    {I8, 32, kLhs, kRhs},
    {OcpFp8, 32, kLhs, kRhs},
};
inline constexpr MatrixUnit kAmpere = {MmaSync, 16, 8, kResult, kAmpereRows};
inline constexpr MatrixUnit kAda = {MmaSync, 16, 8, kResult, kAdaRows};

inline constexpr Elements kWgmmaElements[] = {F16, BF16, OcpFp8};
inline constexpr WarpgroupInstruction kWgmma = {.warps = 4,
                                                .rows = 64,
                                                .columnStep = 8,
                                                .maxColumns = 256,
                                                .depthBytes = 32,
                                                .result = kResult,
                                                .elements = kWgmmaElements};

// AMD. A lane's results run down a column, so the operands are swapped: these
// layouts are the guides' transposed, and a lane's results run along a row.

/// Each group of 16 lanes holds a run of `Run` columns in all 16 rows.
template <int64_t Groups, int64_t Run>
inline constexpr Digit kGroupLanes[] = {{16, {1, 0}}, {Groups, {0, Run}}};
template <int64_t Run>
inline constexpr Digit kRunRegisters[] = {{Run, {0, 1}}};
template <int64_t Groups, int64_t Run>
inline constexpr Fragment kRuns = {kRunRegisters<Run>,
                                   kGroupLanes<Groups, Run>};

/// The same with two runs of four, one in each half of the depth.
template <int64_t Groups>
inline constexpr Digit kHalvesRegisters[] = {{4, {0, 1}}, {2, {0, 4 * Groups}}};
template <int64_t Groups>
inline constexpr Fragment kHalves = {kHalvesRegisters<Groups>,
                                     kGroupLanes<Groups, 4>};

constexpr MatrixInstruction alike(Elements elements, int64_t depth,
                                  Fragment operands) {
  return {elements, depth, operands, operands};
}

inline constexpr MatrixInstruction kCdna3Rows[] = {
    alike(F16, 16, kRuns<4, 2>),
    alike(BF16, 16, kRuns<4, 2>),
    alike(I8, 32, kRuns<4, 2>),
    alike(FnuzFp8, 32, kRuns<4, 2>),
};
inline constexpr MatrixInstruction kCdna4Rows[] = {
    alike(F16, 32, kRuns<4, 4>),    alike(F16, 16, kRuns<4, 2>),
    alike(BF16, 32, kRuns<4, 4>),   alike(BF16, 16, kRuns<4, 2>),
    alike(I8, 64, kRuns<4, 4>),     alike(I8, 32, kRuns<4, 2>),
    alike(OcpFp8, 128, kHalves<4>), alike(OcpFp8, 32, kRuns<4, 2>),
};
inline constexpr MatrixInstruction kRdna4Rows[] = {
    alike(F16, 16, kRuns<2, 4>),
    alike(BF16, 16, kRuns<2, 4>),
    alike(I8, 16, kRuns<2, 2>),
    alike(OcpFp8, 16, kRuns<2, 2>),
};
inline constexpr MatrixInstruction kGfx1250Rows[] = {
    alike(F16, 32, kHalves<2>),
    alike(BF16, 32, kHalves<2>),
    alike(I8, 64, kHalves<2>),
    alike(OcpFp8, 64, kHalves<2>),
};
inline constexpr MatrixUnit kCdna3 = {Mfma, 16, 16, kRuns<4, 4>, kCdna3Rows};
inline constexpr MatrixUnit kCdna4 = {Mfma, 16, 16, kRuns<4, 4>, kCdna4Rows};
inline constexpr MatrixUnit kRdna4 = {Wmma, 16, 16, kRuns<2, 8>, kRdna4Rows};
inline constexpr MatrixUnit kGfx1250 = {Wmma, 16, 16, kRuns<2, 8>,
                                        kGfx1250Rows};

} // namespace mlir::sluice::tables

#endif // SLUICE_LIB_TARGET_MATRIXTABLES_H
