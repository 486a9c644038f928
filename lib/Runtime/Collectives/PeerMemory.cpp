//===- PeerMemory.cpp - Memory that other ranks can write -----------------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Collectives/PeerMemory.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace sluice::runtime;

SluiceStatus sluice::runtime::allocateMapped(const Driver &driver, size_t bytes,
                                             Memory &memory) {
  void *address = nullptr;
  SLUICE_TRY(
      driver.allocateOnHost(&address, bytes, driver.constants.mappedMemory));
  std::memset(address, 0, bytes);
  memory = Memory(address, driver.freeOnHost.address);
  return SLUICE_OK;
}

static SluiceStatus failWithErrno(const char *action) {
  return fail(SLUICE_COMMUNICATION_ERROR, "cannot %s shared memory: %s", action,
              std::strerror(errno));
}

namespace {
class DeviceMemory final : public PeerMemory {
public:
  explicit DeviceMemory(const Driver &driver) : driver(driver) {}

  SluiceStatus allocate(size_t bytes, Memory &memory) override {
    void *address = nullptr;
    SLUICE_TRY(driver.allocateCoherent(&address, bytes));
    memory = Memory(address, Release{driver.free.address});
    Stream stream;
    SLUICE_TRY(driver.makeStream(stream));
    SLUICE_TRY(
        driver.startFill(address, 0, bytes / sizeof(uint32_t), stream.get()));
    return driver.synchronizeStream(stream.get());
  }

  SluiceStatus allocateOnHost(size_t bytes, Memory &memory) override {
    return allocateMapped(driver, bytes, memory);
  }

  SluiceStatus publish(const Memory &memory, MemoryName &name) override {
    SLUICE_TRY(driver.exportMemory(&name, memory.get()));
    // To free it before the other processes have closed it is undefined, and a
    // rank cannot count on hearing from them.
    std::get_deleter<Release>(memory)->free = nullptr;
    return SLUICE_OK;
  }

  SluiceStatus open(const MemoryName &name, size_t, Memory &memory) override {
    void *address = nullptr;
    SLUICE_TRY(
        driver.importMemory(&address, name, driver.constants.lazyPeerAccess));
    memory = Memory(address, driver.closeMemory.address);
    return SLUICE_OK;
  }

  SluiceStatus reach(Context peer) override {
    return peer == context ? SLUICE_OK : driver.reachPeer(peer);
  }

private:
  struct Release {
    void operator()(void *address) const {
      if (free)
        free(address);
    }
    int (*free)(void *);
  };

  const Driver &driver;
};

/// An anonymous file, which no crash can leave behind. Other processes open it
/// through /proc.
class SimulatedMemory final : public PeerMemory {
public:
  SimulatedMemory() = default;
  SimulatedMemory(const SimulatedMemory &) = delete;
  SimulatedMemory &operator=(const SimulatedMemory &) = delete;
  ~SimulatedMemory() override { close(file); }

  SluiceStatus allocate(size_t bytes, Memory &memory) override {
    file = memfd_create("sluice-mailbox", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, static_cast<off_t>(bytes)) != 0)
      return failWithErrno("create");
    return map(file, bytes, memory);
  }

  SluiceStatus allocateOnHost(size_t bytes, Memory &memory) override {
    memory = std::make_shared<uint64_t[]>(bytes / sizeof(uint64_t));
    return SLUICE_OK;
  }

  SluiceStatus publish(const Memory &, MemoryName &name) override {
    struct stat status = {};
    if (fstat(file, &status) != 0)
      return failWithErrno("name");
    Name own{getpid(), file, status.st_dev, status.st_ino};
    std::memcpy(name.bytes.data(), &own, sizeof(own));
    return SLUICE_OK;
  }

  SluiceStatus open(const MemoryName &name, size_t bytes,
                    Memory &memory) override {
    Name peer{};
    std::memcpy(&peer, name.bytes.data(), sizeof(peer));
    std::string path = "/proc/" + std::to_string(peer.process) + "/fd/" +
                       std::to_string(peer.file);
    // In another container, that number may be another process's.
    struct stat status = {};
    if (stat(path.c_str(), &status) != 0 || status.st_dev != peer.device ||
        status.st_ino != peer.inode)
      return fail(SLUICE_COMMUNICATION_ERROR,
                  "cannot see the shared memory of process %d", peer.process);
    int opened = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
    SluiceStatus outcome =
        opened < 0 ? failWithErrno("open") : map(opened, bytes, memory);
    close(opened);
    return outcome;
  }

private:
  struct Name {
    pid_t process;
    int file;
    dev_t device;
    ino_t inode;
  };

  static SluiceStatus map(int file, size_t bytes, Memory &memory) {
    void *address =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (address == MAP_FAILED)
      return failWithErrno("map");
    memory = Memory(address, [bytes](void *mapped) { munmap(mapped, bytes); });
    return SLUICE_OK;
  }

  int file = -1;
};
} // namespace

std::unique_ptr<PeerMemory> sluice::runtime::createSimulatedMemory() {
  return std::make_unique<SimulatedMemory>();
}

SluiceStatus
sluice::runtime::createDeviceMemory(const Driver &driver,
                                    std::unique_ptr<PeerMemory> &created) {
  created = std::make_unique<DeviceMemory>(driver);
  int device = 0;
  SLUICE_TRY(driver.findContext(created->context));
  SLUICE_TRY(driver.getCurrentDevice(&device));
  return driver.queryClock(device, created->hertz);
}
