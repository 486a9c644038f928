//===- RowKernel.cpp - The kernel of a fusion that has no anchor ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//
// The result is a matrix of its rows. A workgroup is one warp, and takes as
// many rows as its lanes cover:
//
//   what holds for a whole row, such as a norm's sum
//   for each of its strips of columns:
//     result = formula(strip)
//
// With few rows, several workgroups share the strips of each. They all reduce
// the whole row, which is sooner done than an exchange, and gives the same bits
// however many they are.
//
//
//===----------------------------------------------------------------------===//

#include "Tile/RowKernel.h"

#include "Bufferize/Signature.h"
#include "Decompose/Formulas.h"
#include "Fuse/Rows.h"
#include "Tile/Evaluator.h"
#include "Tile/PassDetail.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tile;
using namespace mlir::sluice::fusion;

/// A lane's neighbouring columns: 16 bytes of the usual elements.
static constexpr int64_t kRun = 8;
/// Rows are shared out until each multiprocessor has this many warps: enough to
/// hide the memory's latency, or few if each repeats a reduction.
static constexpr int64_t kStreamingWarps = 128, kReducingWarps = 8;

namespace {
struct RowTiling {
  RowTiling(Operation *last, const OpSet &members, const Target &target);

  int64_t getStrips() const { return llvm::divideCeilSigned(width, columns); }

  /// Of the matrix. It is 1 if each element of the result is a row's sum.
  int64_t width;
  /// Of a tile. `span` is the columns that the lanes cover in a reduction.
  int64_t rows, columns, span;
  bool reducesRows = false;
  SmallVector<Attribute> layouts;
};

class RowBuilder {
public:
  RowBuilder(KernelBuilder &b, Operation *last, const RowTiling &tiling,
             Evaluator &evaluator, ValueRange outputs)
      : b(b), last(last), tiling(tiling), evaluator(evaluator),
        outputs(outputs) {}

  void build(Int sharers);

private:
  void quantize(QuantizeOp op, Int strip, Value columns);
  void write(Value values, Value output, int64_t columns, Value column);

  KernelBuilder &b;
  Operation *last;
  const RowTiling &tiling;
  Evaluator &evaluator;
  ValueRange outputs;
  /// The tile's first row, and all of them, moved into the matrix.
  Value row, rows;
};
} // namespace

RowTiling::RowTiling(Operation *last, const OpSet &members,
                     const Target &target)
    : width(RowReduction::match(last) ? 1 : getRowWidth(last->getResult(0))) {
  int64_t longest = width;
  for (Operation *op : members) {
    if (std::optional<RowReduction> reduction = RowReduction::match(op)) {
      longest = std::max(longest, reduction->length);
      reducesRows = true;
    }
  }
  span = std::min<int64_t>(llvm::PowerOf2Ceil(longest), kMostRowColumns);
  int64_t strip = span;
  if (auto op = dyn_cast<QuantizeOp>(last)) {
    if (getBlockWidth(op) < width)
      strip = getBlockWidth(op);
    // A reduction is over sooner with all lanes, if they can share a block too.
    if (!reducesRows || span < kRun * target.warpSize ||
        strip < target.warpSize)
      span = strip;
    reducesRows |= getBlockWidth(op) > strip;
  }
  columns = width == 1 ? 1 : strip;
  int64_t lanes = span / std::min(kRun, span);
  rows = target.warpSize / lanes;
  for (int64_t covered : {strip, span}) {
    int64_t run = covered / lanes;
    layouts.push_back(LayoutAttr::get(last->getContext(), Digit{run, {0, 1}},
                                      {{lanes, {0, run}}, {rows, {1, 0}}}, {}));
  }
  layouts.erase(llvm::unique(layouts), layouts.end());
}

void RowBuilder::write(Value values, Value output, int64_t columns,
                       Value column) {
  auto tile =
      VectorType::get({tiling.rows, columns}, getElementTypeOrSelf(output));
  vector::TransferWriteOp::create(b,
                                  evaluator.getMath().broadcast(values, tile),
                                  output, ValueRange{row, column});
}

void RowBuilder::quantize(QuantizeOp op, Int strip, Value columns) {
  auto read = [&](Value at) {
    return formulas::widen(b, evaluator.readMatrix(op.getInput(), rows, at));
  };
  auto maximum = vector::CombiningKind::MAXIMUMF;
  Value x = evaluator.getMath().broadcast(
            read(columns),
            VectorType::get({tiling.rows, tiling.columns}, b.getF32Type())),
        amax;
  bool hasOneBlock = getBlockWidth(op) > tiling.columns;
  if (hasOneBlock) {
    amax = evaluator.reduce(
        maximum, b.getF32FloatAttr(0), tiling.width, rows,
        [&](Value at) { return math::AbsFOp::create(b, read(at)); });
  } else {
    amax = math::AbsFOp::create(b, x);
    if (tiling.width % tiling.columns != 0)
      amax = b.select(b.wrap(columns) < tiling.width, amax, b.f32(0));
    amax = reduceTile(b, maximum, amax, /*dim=*/1);
  }
  Value scale = formulas::computeScale(b, op, amax);
  Value divisor =
      evaluator.getMath().broadcast(formulas::widen(b, scale), x.getType());
  write(formulas::quantize(b, op, x, divisor), outputs[0], tiling.columns,
        strip * tiling.columns);
  // With one block, only the first strip's is in bounds.
  write(scale, outputs[1], 1, strip);
}

void RowBuilder::build(Int sharers) {
  TileMath &math = evaluator.getMath();
  Int id =
      b.wrap(gpu::BlockIdOp::create(b, gpu::Dimension::x)).to(b.getI32Type());
  auto widen = [&](Int number) { return number.to(b.getIndexType()); };
  row = widen(id / sharers) * tiling.rows;
  rows = math.min(math.add(math.count(0, tiling.rows), row),
                  b.dim(outputs[0], 0) - 1);
  b.loop(widen(id % sharers), b.index(tiling.getStrips()), widen(sharers),
         [&](Int strip) {
           Value column = strip * tiling.columns;
           Value columns = math.add(math.count(1, tiling.columns), column);
           if (auto op = dyn_cast<QuantizeOp>(last))
             return quantize(op, strip, columns);
           write(evaluator.readMatrix(last->getResult(0), rows,
                                      tiling.width == 1 ? Value() : columns),
                 outputs[0], tiling.columns, column);
         });
}

/// An empty matrix with the elements of `tensor`, in rows of `width`.
static Value createMatrix(KernelBuilder &b, Value tensor, int64_t width) {
  auto type = cast<ShapedType>(tensor.getType());
  Int rows = b.index(1);
  for (int64_t dim : llvm::seq(type.getRank() - (width == 1 ? 0 : 1)))
    rows = rows * b.dim(tensor, dim);
  return tensor::EmptyOp::create(
      b, {getAsOpFoldResult(Value(rows)), b.getIndexAttr(width)},
      type.getElementType());
}

LaunchOp tile::launchRowKernel(Operation *last, const OpSet &members,
                               const Target &target, SymbolTable &symbols) {
  RowTiling tiling(last, members, target);
  KernelBuilder b(last->getLoc(), last->getContext());
  b.setInsertionPointAfter(last);
  SmallVector<Value> matrices = {
      createMatrix(b, last->getResult(0), tiling.width)};
  if (auto op = dyn_cast<QuantizeOp>(last))
    matrices.push_back(
        createMatrix(b, op.getScales(), getRowWidth(op.getScales())));

  Int tiles = b.dim(matrices[0], 0).ceilDiv(tiling.rows);
  Int wanted = b.wrap(ProcessorCountOp::create(b)) *
               (tiling.reducesRows ? kReducingWarps : kStreamingWarps);
  Int sharers = (wanted / tiles.max(1)).min(tiling.getStrips()).max(1);

  KernelBuilder inside(b.getLoc(), b.getContext());
  StringRef name = isa<QuantizeOp>(last) ? "quantize_rows"
                   : tiling.reducesRows  ? "reduce_rows"
                                         : "map_rows";
  auto kernel =
      KernelOp::create(inside, name, matrices.size(), /*warps=*/1,
                       b.getArrayAttr(tiling.layouts), /*portable=*/true);
  Block *body = inside.createBlock(&kernel.getRegion());
  SmallVector<Value> operands, outputs;
  for (Value matrix : matrices)
    outputs.push_back(
        body->addArgument(getContiguousType(matrix.getType()), b.getLoc()));
  KernelInputs inputs([&](Value outside) {
    return getOrAddArgument(*body, operands, outside);
  });
  // A wide result would show the errors of the faster functions.
  Evaluator evaluator(
      inside, members, inputs, tiling.span,
      /*isExact=*/getElementTypeOrSelf(outputs[0]).getIntOrFloatBitWidth() >
          16);
  evaluator.allowAssertions(last);
  RowBuilder(inside, last, tiling, evaluator, outputs)
      .build(inside.wrap(inputs.get(sharers.to(b.getI32Type()))));

  return LaunchOp::create(b, ValueRange(matrices).getTypes(),
                          addOrReuse(kernel, symbols).getSymName(),
                          tiles * sharers, operands, matrices);
}
