// Calls a library's `main`, and again while the process exits.

#include "sluice/Runtime/Abi.h"

#include <stdio.h>
#include <stdlib.h>

// NOLINTNEXTLINE(readability-identifier-naming): the library names it.
SluiceStatus sluice_main(void *stream, const SluiceTensor *arguments,
                         const SluiceTensor *results, void *workspace,
                         size_t workspaceBytes);

static void call(void) {
  _Alignas(16) int32_t numbers[32] = {0};
  SluiceTensor result = {numbers, SLUICE_I32, 1, {32}};
  SluiceStatus status = sluice_main(NULL, NULL, &result, NULL, 0);
  printf("status %d, last %d\n", status, numbers[31]);
}

int main(void) {
  atexit(call);
  call();
  return 0;
}
