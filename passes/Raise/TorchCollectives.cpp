//===- TorchCollectives.cpp - PyTorch's functional collectives ------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// torch-mlir lowers the ops around them, and leaves them between casts:
//
//   %t = "torch_c.from_builtin_tensor"(%x)
//   %u = "torch.operator"(%t, %size, %group) {name = "...all_gather_into..."}
//   %v = "torch.operator"(%u) {name = "...wait_tensor"}
//   %y = "torch_c.to_builtin_tensor"(%v)
//
//===----------------------------------------------------------------------===//

#include "Raise/Collectives.h"
#include "Raise/ForeignOps.h"
#include "Raise/Raiser.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::raising;

/// On a `shard.grid`: the axes of each process group, by its name.
static constexpr StringLiteral kProcessGroupsAttr = "sluice.process_groups";
static constexpr StringLiteral kFromBuiltin = "torch_c.from_builtin_tensor";
static constexpr StringLiteral kToBuiltin = "torch_c.to_builtin_tensor";
static constexpr std::pair<StringLiteral, StringLiteral> kCasts[] = {
    {kFromBuiltin, kToBuiltin},
    {"torch_c.from_i1", "torch_c.to_i1"},
    {"torch_c.from_i64", "torch_c.to_i64"},
    {"torch_c.from_f64", "torch_c.to_f64"}};

/// The op of this name and number of operands that gives `value`, or null.
static Operation *findSource(Value value, StringRef name, unsigned operands) {
  Operation *op = value.getDefiningOp();
  return op && op->getName().getStringRef() == name &&
                 op->getNumOperands() == operands && op->getNumResults() == 1 &&
                 op->getNumRegions() == 0
             ? op
             : nullptr;
}

static Value findTensor(Value value) {
  if (Operation *cast = findSource(value, kFromBuiltin, 1))
    value = cast->getOperand(0);
  return isa<RankedTensorType>(value.getType()) ? value : nullptr;
}

static StringAttr findString(Value value) {
  Operation *op = findSource(value, "torch.constant.str", 0);
  return op ? dyn_cast_if_present<StringAttr>(getForeignAttr(op, "value"))
            : nullptr;
}

static std::optional<int64_t> findInteger(Value value) {
  if (Operation *cast = findSource(value, "torch_c.from_i64", 1))
    return getConstantIntValue(cast->getOperand(0));
  Operation *op = findSource(value, "torch.constant.int", 0);
  auto number =
      op ? dyn_cast_if_present<IntegerAttr>(getForeignAttr(op, "value"))
         : nullptr;
  return number ? number.getValue().trySExtValue() : std::nullopt;
}

/// The name of a functional collective, without its namespace, or nothing.
static StringRef getCollectiveName(Operation *op) {
  if (op->getName().getStringRef() != "torch.operator")
    return "";
  auto attribute = dyn_cast_if_present<StringAttr>(getForeignAttr(op, "name"));
  StringRef name = attribute ? attribute.getValue() : "";
  return name.consume_front("torch._c10d_functional.") ? name : "";
}

namespace {
/// The operands of a collective are its tensor, perhaps a reduction, perhaps
/// the size of its group, and the group's name.
struct TorchCollective {
  static std::optional<TorchCollective> read(Operation *op);

  Operation *op;
  Collective::Kind kind;
  shard::ReductionKind reduction = shard::ReductionKind::Sum;
  std::optional<int64_t> members = std::nullopt;
  StringAttr group = nullptr;
};

class TorchRaiser {
public:
  explicit TorchRaiser(Operation *root) : root(root) {}

  void run();

private:
  LogicalResult findGroup(const TorchCollective &source, Collective &collective,
                          const NearMissReporter &decline);
  void raise(const TorchCollective &source);
  void replace(Operation *op, Value tensor);

  Operation *root;
  SmallVector<TorchCollective> sources;
  SmallVector<StartOpInterface> starts;
};
} // namespace

std::optional<TorchCollective> TorchCollective::read(Operation *op) {
  using enum Collective::Kind;
  auto kind =
      llvm::StringSwitch<std::optional<Collective::Kind>>(getCollectiveName(op))
          .Case("all_gather_into_tensor", AllGather)
          .Case("all_reduce", AllReduce)
          .Case("reduce_scatter_tensor", ReduceScatter)
          .Default(std::nullopt);
  if (!kind || op->getNumResults() != 1 ||
      op->getNumOperands() != (kind == ReduceScatter ? 4U : 3U))
    return std::nullopt;
  TorchCollective collective{op, *kind};
  collective.group = findString(op->getOperands().back());
  if (kind != AllReduce)
    collective.members =
        findInteger(op->getOperands().drop_back().back()).value_or(-1);
  if (kind != AllGather) {
    using enum shard::ReductionKind;
    StringAttr name = findString(op->getOperand(1));
    collective.reduction =
        llvm::StringSwitch<shard::ReductionKind>(name ? name.getValue() : "")
            .Case("sum", Sum)
            .Case("avg", Average)
            .Case("product", Product)
            .Case("min", Min)
            .Case("max", Max)
            .Case("band", BitwiseAnd)
            .Case("bor", BitwiseOr)
            .Case("bxor", BitwiseXor)
            .Default(Generic);
  }
  return collective;
}

/// The different axes of `grid` that `attribute` lists, or nothing.
static std::optional<SmallVector<shard::GridAxis>>
readAxes(Attribute attribute, shard::GridOp grid) {
  auto list = dyn_cast<ArrayAttr>(attribute);
  if (!list)
    return std::nullopt;
  SmallVector<shard::GridAxis> axes;
  for (Attribute entry : list) {
    int64_t axis = getConstantIntValue(entry).value_or(-1);
    if (axis < 0 || axis >= grid.getRank() || llvm::is_contained(axes, axis))
      return std::nullopt;
    axes.push_back(static_cast<shard::GridAxis>(axis));
  }
  return axes;
}

LogicalResult TorchRaiser::findGroup(const TorchCollective &source,
                                     Collective &collective,
                                     const NearMissReporter &decline) {
  auto module = source.op->getParentOfType<ModuleOp>();
  if (!module)
    return decline("C3", "it is in no module");
  for (auto grid : module.getOps<shard::GridOp>()) {
    auto groups = grid->getAttrOfType<DictionaryAttr>(kProcessGroupsAttr);
    Attribute entry = groups ? groups.get(source.group) : nullptr;
    if (!entry)
      continue;
    auto axes = readAxes(entry, grid);
    if (!axes)
      return decline("C3", "{0} is not a list of different axes of its grid",
                     entry);
    std::tie(collective.grid, collective.axes) = std::pair(grid, *axes);
    return success();
  }

  // A program's only group is all of its ranks.
  auto *sized = llvm::find_if(
      sources, [](const TorchCollective &other) { return other.members > 0; });
  bool isOnlyGroup = llvm::all_of(sources, [&](const TorchCollective &other) {
    return other.group == source.group;
  });
  if (!isOnlyGroup || sized == sources.end() || !root->isAncestor(module) ||
      !module.getOps<shard::GridOp>().empty())
    return decline("C3",
                   "no grid has the group {0}; give the module one such as "
                   "'shard.grid @grid(shape = N) {{{1} = {{{0} = [0]}}'",
                   Attribute(source.group), kProcessGroupsAttr);
  OpBuilder b(module.getContext());
  collective.grid = shard::GridOp::create(b, source.op->getLoc(), "world",
                                          ArrayRef(sized->members.value_or(1)));
  collective.grid->setAttr(
      kProcessGroupsAttr,
      b.getDictionaryAttr({{source.group, b.getI64ArrayAttr(0)}}));
  SymbolTable(module).insert(collective.grid, module.getBody()->begin());
  collective.axes = {0};
  return success();
}

/// The export leaves out the pass that would remove these pairs.
static void foldRoundTrips(Operation *root) {
  root->walk([](Operation *op) {
    for (auto [from, to] : kCasts) {
      if (op->getNumResults() != 1 || !findSource(op->getResult(0), to, 1))
        continue;
      Operation *first = findSource(op->getOperand(0), from, 1);
      if (first && first->getOperand(0).getType() == op->getResult(0).getType())
        op->replaceAllUsesWith(first->getOperands());
    }
  });
}

/// MLIR cannot tell that these ops have no effects.
static void eraseUnusedGlue(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    StringRef name = op->getName().getStringRef();
    bool isCast = llvm::any_of(kCasts, [&](auto pair) {
      return name == pair.first || name == pair.second;
    });
    if ((isCast || name.starts_with("torch.constant.")) && op->use_empty())
      op->erase();
  });
}

void TorchRaiser::replace(Operation *op, Value tensor) {
  Value result = op->getResult(0);
  OpBuilder b(op);
  auto castTo = [&](Value old) -> LogicalResult {
    if (!tensor::CastOp::areCastCompatible(tensor.getType(), old.getType()))
      return failure();
    old.replaceAllUsesWith(
        b.createOrFold<tensor::CastOp>(op->getLoc(), old.getType(), tensor));
    return success();
  };
  for (Operation *user : llvm::to_vector(result.getUsers()))
    if (user->getNumResults() == 1 &&
        findSource(user->getResult(0), kToBuiltin, 1) &&
        succeeded(castTo(user->getResult(0))))
      user->erase();
  if (!result.use_empty() && failed(castTo(result)))
    result.replaceAllUsesWith(b.create(op->getLoc(),
                                       b.getStringAttr(kFromBuiltin), tensor,
                                       result.getType())
                                  ->getResult(0));
  op->erase();
}

static bool isSignSensitive(shard::ReductionKind reduction) {
  using enum shard::ReductionKind;
  return llvm::is_contained({Max, Min, Average}, reduction);
}

/// Only PyTorch's type, which is text to us, has the sign.
static bool hasUnsignedElements(Value tensor) {
  return StringRef(llvm::formatv("{0}", tensor.getType()).str())
      .contains(",ui");
}

void TorchRaiser::raise(const TorchCollective &source) {
  Operation *op = source.op;
  NearMissReporter decline(op->getLoc(), "a collective of Sluice's");
  Collective collective{
      source.kind, findTensor(op->getOperand(0)), {}, {}, source.reduction};
  if (!collective.input || !source.group || source.members == -1) {
    decline("C3", "it does not take a builtin tensor and constants");
    return;
  }
  if (isSignSensitive(source.reduction) &&
      hasUnsignedElements(op->getResult(0))) {
    decline("C2", "it has no such reduction of unsigned integers");
    return;
  }
  if (failed(findGroup(source, collective, decline)))
    return;
  int64_t members =
      shard::collectiveProcessGroupSize(collective.axes, collective.grid);
  if (source.members && source.members != members &&
      ShapedType::isStatic(members)) {
    decline("C3", "its group has {0} ranks here, but {1} in the grid",
            *source.members, members);
    return;
  }
  Value result = buildCollective(op, collective);
  if (!result)
    return;
  starts.push_back(result.getDefiningOp<WaitOp>().getStart());
  // Sluice's own wait has taken the place of PyTorch's.
  for (Operation *user : llvm::to_vector(op->getUsers()))
    if (getCollectiveName(user) == "wait_tensor" &&
        user->getNumOperands() == 1 && user->getNumResults() == 1)
      replace(user, result);
  replace(op, result);
}

void TorchRaiser::run() {
  root->walk([&](Operation *op) {
    StringRef name = getCollectiveName(op);
    if (std::optional<TorchCollective> source = TorchCollective::read(op))
      sources.push_back(*source);
    else if (!name.empty() && name != "wait_tensor")
      NearMissReporter(op->getLoc(), "a collective of Sluice's")(
          "C3", "it is no well-formed all_gather_into_tensor, all_reduce or "
                "reduce_scatter_tensor");
  });
  if (sources.empty())
    return;
  foldRoundTrips(root);
  for (const TorchCollective &source : sources)
    raise(source);
  eraseUnusedGlue(root);
  llvm::for_each(starts, recoverAxis);
}

void raising::raiseTorchCollectives(Operation *root) {
  TorchRaiser(root).run();
}
