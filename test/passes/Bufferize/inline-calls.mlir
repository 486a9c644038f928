// RUN: sluice-opt %s --sluice-inline-calls --split-input-file --verify-diagnostics \
// RUN:   --allow-unregistered-dialect | FileCheck %s

// CHECK-LABEL: func @outer(
// CHECK-SAME:    %[[X:.*]]: f32
// CHECK-NEXT:    %[[A:.*]] = "foreign.op"(%[[X]])
// CHECK-NEXT:    %[[B:.*]] = "foreign.op"(%[[A]])
// CHECK-NEXT:    return %[[B]], %[[X]]
func.func @outer(%x: f32) -> (f32, f32) {
  %0:2 = call @middle(%x) : (f32) -> (f32, f32)
  return %0#0, %0#1 : f32, f32
}
func.func @middle(%x: f32) -> (f32, f32) {
  %0 = call @inner(%x) : (f32) -> f32
  %1 = call @inner(%0) : (f32) -> f32
  return %1, %x : f32, f32
}
func.func private @inner(%x: f32) -> f32 {
  %0 = "foreign.op"(%x) : (f32) -> f32
  return %0 : f32
}

// -----

func.func @ping() {
  call @pong() : () -> ()
  return
}
func.func private @pong() {
  // expected-error @below {{cannot compile the call of 'ping': it is recursive}}
  call @ping() : () -> ()
  return
}

// -----

func.func private @elsewhere()
func.func @main() {
  // expected-error @below {{the function has no body}}
  call @elsewhere() : () -> ()
  return
}

// -----

// Unused symbols go, even beside an op that might be a symbol table.
// CHECK-NOT:   @inlined
// CHECK-LABEL: func private @mentioned(
// CHECK-NOT:   @inlined
func.func private @inlined() {
  return
}
func.func private @mentioned()
func.func @with_foreign_region() {
  call @inlined() : () -> ()
  "foreign.op"() ({
    "foreign.use"() {callee = @mentioned} : () -> ()
  }) : () -> ()
  return
}
