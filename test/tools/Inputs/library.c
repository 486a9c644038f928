// A library as sluice-compile might make it, with the faults that macros
// choose.

#include "sluice/Runtime/Abi.h"

#include <stdlib.h>

#ifdef FOREIGN
__attribute__((constructor)) static void mustNotRun(void) { exit(7); }
#else

#ifndef VERSION
#define VERSION SLUICE_ABI_VERSION
#endif

static SluiceStatus shapes(const SluiceTensor *arguments, SluiceTensor *results,
                           size_t *workspaceBytes) {
  results[0] = (SluiceTensor){.type = SLUICE_F32, .rank = 1, .shape = {3}};
  *workspaceBytes = sizeof(float);
  return SLUICE_OK;
}

// Writes one element, copies one from the workspace, and forgets one.
static SluiceStatus run(void *stream, const SluiceTensor *arguments,
                        const SluiceTensor *results, void *workspace,
                        size_t workspaceBytes) {
#ifdef TRAP
  __builtin_trap();
#endif
  float *result = results[0].data;
  result[0] = 1;
  result[1] = *(float *)workspace;
  return SLUICE_OK;
}

static const SluiceParameter kResult = {"result0", SLUICE_F32, 1, {3}, 0, 0};
static const SluiceFunction kFunction = {"f",      0,      1,  NULL,
                                         &kResult, shapes, run};
// NOLINTNEXTLINE(readability-identifier-naming): the name is the ABI's.
const SluiceLibrary sluice_library = {VERSION, 1, "cpu", &kFunction, 0, 0, 0};
#endif
