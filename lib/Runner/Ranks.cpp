//===- Ranks.cpp - Several processes that run one program -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ranks.h"

#include "Compiler/Config.h"
#include "Compiler/Files.h"
#include "Compiler/Tool.h"
#include "Library.h"
#include "Runtime/Collectives/Mpi/Mpi.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

#include <csignal>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::sluice;
using llvm::Error;
using ::sluice::runtime::Mpi;

//===----------------------------------------------------------------------===//
// Starting
//===----------------------------------------------------------------------===//

bool mlir::sluice::isOneOfSeveral() {
  // Those of Open MPI, and of MPICH and its relatives.
  return llvm::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"},
                      [](const char *name) {
                        const char *size = std::getenv(name);
                        return size && StringRef(size) != "1";
                      });
}

/// Open MPI's defaults are for clusters. The user's own settings come first.
static void configureOpenMpi() {
  static constexpr std::pair<const char *, const char *> kSettings[] = {
      {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
      {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
      // More ranks than cores, on any of them.
      {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
      {"OMPI_MCA_hwloc_base_binding_policy", "none"},
      {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
      {"PRTE_MCA_hwloc_default_binding_policy", "none"},
      // One node needs neither ssh nor a network.
      {"OMPI_MCA_plm", "isolated"},
      {"OMPI_MCA_pml", "ob1"},
      {"OMPI_MCA_btl", "self,vader"},
      // Containers forbid reading another process's memory.
      {"OMPI_MCA_btl_vader_single_copy_mechanism", "none"},
      // A rank that fails has said why.
      {"OMPI_MCA_orte_execute_quiet", "1"}};
  for (auto [name, value] : kSettings)
    setenv(name, value, /*overwrite=*/0);
}

static llvm::Expected<int> runLauncher(int64_t count,
                                       ArrayRef<std::string> commandLine) {
  const Mpi *mpi = nullptr;
  if (Mpi::load(mpi) != SLUICE_OK)
    return makeError("--ranks={0}: {1}", count, sluiceLastError());
  llvm::ErrorOr<std::string> launcher =
      llvm::sys::fs::can_execute(kMpiLauncher)
          ? std::string(kMpiLauncher)
          : llvm::sys::findProgramByName("mpiexec");
  if (!launcher)
    return makeError("--ranks={0}: cannot find MPI's mpiexec", count);
  std::vector<std::string> words = {
      *launcher, "-n", std::to_string(count),
      llvm::sys::fs::getMainExecutable(commandLine.front().c_str(), nullptr)};
  llvm::append_range(words, commandLine.drop_front());
  // To mpiexec, this word would begin another program.
  if (llvm::is_contained(words, ":"))
    return makeError("--ranks cannot pass on the argument ':'; write './:' or "
                     "join it to its option by '='");
  std::vector<char *> arguments;
  for (std::string &word : words)
    arguments.push_back(word.data());
  arguments.push_back(nullptr);

  configureOpenMpi();
  pid_t parent = getpid(), child = fork();
  if (child == 0) {
    // On this signal, mpiexec ends its ranks.
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent)
      execv(arguments.front(), arguments.data());
    _exit(127);
  }
  int status = 0;
  if (child < 0 ||
      llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, 0) < 0)
    return makeError("cannot run {0}: {1}", *launcher, llvm::sys::StrError());
  if (WIFSIGNALED(status))
    return makeError("{0} was ended by a signal: {1}", *launcher,
                     strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status);
}

LogicalResult mlir::sluice::startRanks(int64_t count,
                                       ArrayRef<std::string> commandLine) {
  llvm::Expected<int> status = runLauncher(count, commandLine);
  if (!status)
    return report(status.takeError());
  if (*status == EXIT_SUCCESS)
    return success();
  // Like a shell, mpiexec adds 128 to the signal that ended a rank.
  if (int signal = *status - 128; signal > 0 && signal < NSIG)
    return report(
        makeError("a rank was ended by a signal: {0}", strsignal(signal)));
  return report(
      makeError("not all {0} ranks succeeded: mpiexec exited with status {1}",
                count, *status));
}

//===----------------------------------------------------------------------===//
// Ranks
//===----------------------------------------------------------------------===//

Ranks::~Ranks() {
  // After a failure. Any other communicator might wait for what has failed.
  if (count == 1 && !communicators.empty())
    sluiceDestroyCommunicator(communicators.front());
}

Error Ranks::join(double timeoutSeconds) {
  options.size = sizeof(options);
  options.timeoutSeconds = timeoutSeconds;
  if (isOneOfSeveral()) {
    if (Error error = toError(Mpi::load(mpi)))
      return error;
    if (Error error = toError(mpi->initialize(options.mpi, rank, count)))
      return error;
    if (count == 1)
      return makeError(
          "this process was started by another MPI than Sluice was built with");
  }
  return connect("cpu", SLUICE_ENGINE_AUTO).takeError();
}

llvm::Expected<SluiceCommunicator *> Ranks::connect(const std::string &target,
                                                    int32_t engine) {
  if (target == "cpu" && engine == SLUICE_ENGINE_AUTO && !communicators.empty())
    return communicators.front();
  options.target = target.c_str();
  options.engine = engine;
  SluiceCommunicator *created = nullptr;
  if (Error error = toError(sluiceCreateCommunicator(&options, &created)))
    return error;
  return communicators.emplace_back(created);
}

SluiceStatus Ranks::agree(bool &choice) const {
  if (count == 1)
    return SLUICE_OK;
  std::vector<char> choices;
  SLUICE_TRY(communicators.front()->world.gather<char>(choice, choices));
  choice = choices.front();
  return SLUICE_OK;
}

Error Ranks::leave() {
  if (bool isDone = true; Error error = toError(agree(isDone)))
    return error;
  llvm::for_each(llvm::reverse(communicators), sluiceDestroyCommunicator);
  communicators.clear();
  if (mpi)
    mpi->finalize();
  return Error::success();
}
