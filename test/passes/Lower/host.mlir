// RUN: sluice-opt %s --sluice-lower=target=cpu > %t
// RUN: FileCheck %s --implicit-check-not=func.func --implicit-check-not=malloc < %t
// RUN: sluice-opt %t --sluice-lower=target=cpu | FileCheck %s
// RUN: not sluice-opt %t --sluice-lower=target=sm_90a 2>&1 | FileCheck %s --check-prefix=OTHER
// RUN: not sluice-opt %s --sluice-lower=target=z80 2>&1 | FileCheck %s --check-prefix=TARGET
// RUN: not sluice-opt %s --sluice-lower=disable=raise,outline 2>&1 | FileCheck %s --check-prefix=PASS

// CHECK:      sluice.exports = [{arguments = ["x"], donations = array<i64: -1>, name = "erff",
// CHECK-SAME:   signature = (tensor<?xf32>) -> tensor<?xf32>, symbol = "sluice_erff"}]
// CHECK-SAME: sluice.target = "cpu"
// CHECK-DAG:  llvm.func @erfcf(f32) -> f32
// CHECK-DAG:  llvm.mlir.global external constant @sluice_library()
// CHECK-DAG:  llvm.func @sluice_erff_shapes(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr) -> i32
// CHECK-DAG:  llvm.func @sluice_erff(%{{.*}}: i64) -> i32
func.func @erff(%x: tensor<?xf32> {sluice.name = "x"}) -> tensor<?xf32> {
  %0 = math.erfc %x : tensor<?xf32>
  return %0 : tensor<?xf32>
}

// OTHER:  error: this IR has been lowered for the target cpu, and cannot be compiled for sm_90a
// TARGET: unknown target 'z80'; the targets are cpu, sm_80, {{.*}}, gfx1250, and sim:CHIP for each GPU
// PASS:   cannot disable 'outline'; the optional passes are raise,
