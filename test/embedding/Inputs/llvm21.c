// Preloaded, this makes a host claim to be LLVM 21.
void LLVMGetVersion(unsigned *major, unsigned *minor, unsigned *patch) {
  *major = 21;
  *minor = 1;
  *patch = 8;
}
