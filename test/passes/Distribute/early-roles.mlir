// RUN: sluice-opt %s --sluice-distribute --verify-diagnostics | FileCheck %s

!m = memref<8x64xbf16>

// A role that might race with the kernel before waits like the others.
// CHECK: "griddepcontrol.wait;"
// CHECK-NOT: "griddepcontrol.wait;"
// CHECK-COUNT-2: gpu.launch_func {{.*}} {sluice.early}
sluice_tile.kernel @k early ins(%x: !m) outs(%y: !m) warps(2) layouts [] {
  %c0 = arith.constant 0 : index
  %q = sluice_tile.ring slots(1) : !sluice_tile.queue<8x64xbf16>
  sluice_tile.role "store" warps(1) layouts [] {
    %t = sluice_tile.wait %q : !sluice_tile.queue<8x64xbf16>
    sluice_tile.store %t into %y[%c0, %c0] : !sluice_tile.shared<8x64xbf16>, !m
    sluice_tile.release %t : !sluice_tile.shared<8x64xbf16>
  }
  // expected-warning @below {{this role does not start early}}
  sluice_tile.role "load" early warps(1) layouts [] {
    sluice_tile.fill %q from %x[%c0, %c0] : !sluice_tile.queue<8x64xbf16>, !m
  }
}

func.func @main(%x: !m, %y: !m, %z: !m) {
  %c1 = arith.constant 1 : index
  sluice_tile.launch @k workgroups(%c1) ins(%x : !m) outs(%y : !m)
  // expected-note @below {{in this launch}}
  sluice_tile.launch @k workgroups(%c1) ins(%y : !m) outs(%z : !m)
  return
}
