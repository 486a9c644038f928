// RUN: sluice-opt %s --sluice-distribute=target=gfx1201 | FileCheck %s
// RUN: sluice-opt %s --sluice-distribute=target=gfx942 --verify-diagnostics

// CHECK: known_block_size = array<i32: 544, 1, 1>
// expected-error @below {{has 1088 lanes on gfx942, but a workgroup has at most 1024}}
sluice_tile.kernel @k ins() outs() warps(17) layouts [] {
}
