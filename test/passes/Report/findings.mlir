// RUN: sluice-opt %s --split-input-file --allow-unregistered-dialect --sluice-report \
// RUN:   -o /dev/null 2>&1 | FileCheck %s

// CHECK-LABEL: report for sm_90a, with dynamic sizes of 16
// CHECK:       raised:
// CHECK-NEXT:    1x  model.py:7:3  all_gather_start of 32x960xbf16
// CHECK-NEXT:    1x  model.py:8:3  scaled_matmul of 64x512xbf16, 256x512xbf16
// CHECK:       fused:
// CHECK-NEXT:    1x  model.py:8:3  scaled_matmul, elementwise (tanh) -> 64x256xbf16
// CHECK:       overlapped:
// CHECK-NEXT:    1x  model.py:7:3  all_gather_start of 32x960xbf16, beside scaled_matmul, elementwise (tanh)
// CHECK:       declined: nothing
// CHECK:       one call of @overlaps:
// CHECK:       before 3
// CHECK-NEXT:  after 2
shard.grid @grid(shape = 4)
func.func @overlaps(%x: tensor<32x960xbf16>, %a: tensor<64x512xbf16>, %w: tensor<256x512xbf16>)
    -> (tensor<32x3840xbf16>, tensor<64x256xbf16>) {
  %all = shard.all_gather %x on @grid grid_axes = [0] gather_axis = 1
    : tensor<32x960xbf16> -> tensor<32x3840xbf16> loc("model.py":7:3)
  %product = sluice.scaled_matmul %a, %w : (tensor<64x512xbf16>, tensor<256x512xbf16>) -> tensor<64x256xbf16>
    loc(callsite("linear"("src/model.py":8:3) at "main.py":1:1))
  %y = math.tanh %product : tensor<64x256xbf16>
  return %all, %y : tensor<32x3840xbf16>, tensor<64x256xbf16>
}

// -----

// CHECK-LABEL: report for
// CHECK:       fused:
// CHECK-NEXT:    1x  {{.*}}  cache_update, merged from 2
func.func @merges(%k: tensor<4x16x2x64xbf16>, %v: tensor<4x16x2x64xbf16>, %rows: tensor<3x2x64xbf16>,
                  %slots: tensor<3xi64>) -> (tensor<4x16x2x64xbf16>, tensor<4x16x2x64xbf16>) {
  %0 = sluice.cache_update caches(%k) rows(%rows) slots(%slots)
    : (tensor<4x16x2x64xbf16>, tensor<3x2x64xbf16>, tensor<3xi64>) -> tensor<4x16x2x64xbf16>
  %1 = sluice.cache_update caches(%v) rows(%rows) slots(%slots)
    : (tensor<4x16x2x64xbf16>, tensor<3x2x64xbf16>, tensor<3xi64>) -> tensor<4x16x2x64xbf16>
  return %0, %1 : tensor<4x16x2x64xbf16>, tensor<4x16x2x64xbf16>
}

// -----

// CHECK-LABEL: report for
// CHECK:       overlapped:
// CHECK-NEXT:    prefetch of 64xi64, a step ahead
sluice.table @items : tensor<1000x64xf32> {cache_rows = 256}
func.func @prefetches(%all: tensor<9x64xi64>, %rows: tensor<64x64xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  scf.for %step = %c0 to %c9 step %c1 {
    %i = tensor.extract_slice %all[%step, 0] [1, 64] [1, 1] : tensor<9x64xi64> to tensor<64xi64>
    sluice.table_write @items indices(%i) rows(%rows) : (tensor<64xi64>, tensor<64x64xf32>) -> ()
  }
  return
}

// -----

// A location is text, whatever it holds.
// CHECK-LABEL: report for
// CHECK:       declined:
// CHECK-NEXT:    1x  a\0Ab\1B{0}.py:1:2  this matmul runs as a plain kernel: sm_90a has no tuned product of f32
func.func @declines(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = sluice.scaled_matmul %a, %a : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32> loc("a\0Ab\1B{0}.py":1:2)
  return %0 : tensor<8x8xf32>
}

// -----

// What cannot be compiled still has a report, up to that point.
// CHECK-LABEL: report for
// CHECK:       raised:
// CHECK-NEXT:    1x  ?  scaled_matmul
// CHECK:       declined:
// CHECK:         cannot be compiled:
// CHECK:       before 2 ~
// CHECK-NOT:   after
func.func @foreign(%a: tensor<?x8xbf16>, %w: tensor<8x8xbf16>) -> tensor<?x8xbf16> {
  %0 = sluice.scaled_matmul %a, %w : (tensor<?x8xbf16>, tensor<8x8xbf16>) -> tensor<?x8xbf16> loc(unknown)
  %1 = "host.op"(%0) : (tensor<?x8xbf16>) -> tensor<?x8xbf16>
  return %1 : tensor<?x8xbf16>
}
