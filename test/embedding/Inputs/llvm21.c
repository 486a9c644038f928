// Preloaded, this makes a host claim to be LLVM 21.
// NOLINTNEXTLINE(readability-identifier-naming): the name is LLVM's.
void LLVMGetVersion(unsigned *major, unsigned *minor, unsigned *patch) {
  *major = 21;
  *minor = 1;
  *patch = 8;
}
