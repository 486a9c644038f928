//===- CallBuilder.h - Calls of the simulator -----------------------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef SLUICE_PASSES_SIMULATE_CALLBUILDER_H
#define SLUICE_PASSES_SIMULATE_CALLBUILDER_H

#include "Lower/HostBuilder.h"
#include "Runtime/Simulator/Interface.h"
#include "sluice/Target/Target.h"

namespace mlir::sluice {

namespace simulator = ::sluice::simulator;

/// Builds what stands for one op of a kernel, the current op.
class CallBuilder : public HostBuilder {
public:
  CallBuilder(ModuleOp module, const Target &target)
      : HostBuilder(module), target(target) {}

  const Target &getTarget() const { return target; }

  /// Makes `op` the current op, and continues before it.
  void start(Operation *op);

  /// Calls the simulator with the current op's site, and then `arguments`.
  Value call(StringRef name, ValueRange arguments = {}, Type resultType = {});
  Value callWithoutSite(StringRef name, ValueRange arguments, Type resultType);

  /// Replaces the current op.
  LogicalResult replace(ValueRange results = {});
  LogicalResult replaceWithCall(StringRef name, ValueRange arguments = {});
  LogicalResult replaceWithPlace(simulator::Place place, int dimension = 0);

  /// For an op that maps one `f32` to another.
  LogicalResult replaceWithApproximation(simulator::Approximation function);

  /// Each emits an error at the current op.
  LogicalResult refuseAsUnmodelled();
  LogicalResult refuseAsMissingFromChip();

  template <typename Enum>
  Value code(Enum value) {
    return i32(static_cast<int64_t>(value));
  }

  /// Changes an integer's width, filling with zeros.
  Value resize(Value integer, unsigned bits);
  Value bitcast(Value value, Type type);

  /// Stores `values` end to end, in memory that is the current op's to use.
  Value pack(ValueRange values);
  /// Memory of that kind for a result of `type`.
  Value reserve(Type type);
  /// Loads a value, `bytes` into such memory.
  Value unpack(Value memory, Type type, int64_t bytes = 0);

  /// Makes a scalar or a vector with `elements` from each element of `value`.
  Value mapElements(Value value, Type elements,
                    function_ref<Value(Value)> convert);

  /// Between the bits of a narrow float, in an integer of any width, and `f64`.
  Value decode(Value bits, simulator::Format format);
  Value encode(Value number, simulator::Format format, bool saturates = false);

  /// What the sites so far refer to.
  StringRef getText() const { return text; }

private:
  /// The piece of memory that the ops of one function take turns with.
  struct Scratch {
    LLVM::LLVMFuncOp function = nullptr;
    LLVM::AllocaOp memory = nullptr;
    int64_t bytesInUse = 0;
    /// Each address in it is computed once.
    DenseMap<int64_t, Value> addresses = DenseMap<int64_t, Value>();
    DenseMap<Value, int64_t> offsets = DenseMap<Value, int64_t>();
  };

  Value getScratchAddress(int64_t bytes);
  Value reserve(int64_t bytes);
  int64_t store(Value value, Value memory, int64_t bytes);

  const Target &target;
  Operation *current = nullptr;
  std::string text;
  llvm::StringMap<uint32_t> textOffsets;
  uint64_t numSites = 0;
  Scratch scratch;
};

/// What `op` calls, without a last `.f32`. Empty if it calls no intrinsic.
StringRef getIntrinsicName(Operation *op);

/// The bytes that a load of `type` reads.
int64_t getAccessBytes(Type type);

} // namespace mlir::sluice

#endif // SLUICE_PASSES_SIMULATE_CALLBUILDER_H
