func.func @main() { return }
func.func @forward() { return }
func.func @forward_shapes() { return }
func.func @exp() { return }
func.func @memcpy() { return }
func.func @hipInit() { return }
func.func @class() { return }
func.func @size_t() { return }
func.func @library() { return }
func.func @sluice_library() { return }
func.func @"a.b"() { return }
func.func @"a b"() { return }
func.func @"9"() { return }
func.func @"*/\0A#error \\"(%x: f32 {sluice.name = "??/\0A#error \"\00\\"}) { return }
