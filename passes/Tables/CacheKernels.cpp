//===- CacheKernels.cpp - Moving rows, and finding them in the cache ------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lower/Exports.h"
#include "Tables/Kernels.h"

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::tables;

/// An item is one word of a record.
static void buildMove(KernelBuilder &b, Launcher &launcher, ValueRange in) {
  PlaceMap memory{in[0], in[1], in[2]};
  Value stride = in[3], tags = in[4], rows = in[5], places = in[6],
        packed = in[7], count = in[8], words = in[9], loads = in[10];
  launcher.launch(b, "table_move", b.wrap(count) * words, [&](Int item) {
    Int record = item / words, word = item % words;
    Int place = loadEntry(b, places, record);
    Value inPlace = advance(b, memory.locate(b, place, stride), word * 4),
          inPacked = advance(b, packed, item * 4);
    Int isLoad = b.wrap(loads) >= 1;
    b.when(isLoad,
           [&] { storeAt(b, loadAt(b, b.getI32Type(), inPacked), inPlace); });
    b.when(isLoad ^ 1,
           [&] { storeAt(b, loadAt(b, b.getI32Type(), inPlace), inPacked); });
    b.when(isLoad & word.equals(0) & (place < memory.lines), [&] {
      storeAt(b, loadEntry(b, rows, record),
              advance(b, tags, place * sizeof(int64_t)));
    });
  });
}

/// An item is one index. Its row is in its set or in the pad, and not in both.
static void buildLookUp(KernelBuilder &b, Launcher &launcher, ValueRange in) {
  Value tags = in[0], sets = in[1], ways = in[2], padRows = in[3],
        padPlaces = in[4], padCount = in[5], indices = in[6], places = in[7];
  launcher.launch(b, "table_look_up", b.wrap(in[8]), [&](Int item) {
    Int row = loadEntry(b, indices, item), first = row % sets * ways;
    Int none = b.constant(b.getI64Type(), -1),
        one = b.constant(b.getI64Type(), 1);
    Value line = b.loop(first, first + ways, one, Value(none),
                        [&](Int way, ValueRange found) -> SmallVector<Value> {
                          return {b.select(loadEntry(b, tags, way).equals(row),
                                           way, found[0])};
                        })
                     .front();
    auto searchPad = [&]() -> Value {
      Int after = countUpTo(b, b.wrap(padCount), row,
                            [&](Int i) { return loadEntry(b, padRows, i); });
      return loadEntry(b, padPlaces, after - 1);
    };
    storeAt(b, b.choose(none.equals(line), searchPad, [&] { return line; }),
            advance(b, places, item * sizeof(int64_t)));
  });
}

void tables::defineCacheCode(HostBuilder &host, Launcher &launcher) {
  Type pointer = host.getPointerType(), i64 = host.getI64Type();
  auto define = [&](StringRef name, ArrayRef<Type> parameters, auto build) {
    host.defineFunction(name, parameters, [&](ValueRange in) {
      KernelBuilder b(host.getLoc(), host.getContext());
      b.setInsertionPointToEnd(host.getInsertionBlock());
      build(b, launcher, in);
      return Value();
    });
  };
  define(kTableMoveFunction,
         {pointer, pointer, i64, i64, pointer, pointer, pointer, pointer, i64,
          i64, i64},
         buildMove);
  define(kTableLookUpFunction,
         {pointer, i64, i64, pointer, pointer, i64, pointer, pointer, i64},
         buildLookUp);
}
