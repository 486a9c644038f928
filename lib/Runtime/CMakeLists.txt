# The soname carries the ABI version, so the loader refuses a mismatch.
file(STRINGS ${PROJECT_SOURCE_DIR}/include/sluice/Runtime/Abi.h abi_version
  REGEX "^#define SLUICE_ABI_VERSION ")
string(REGEX MATCH "[0-9]+$" abi_version "${abi_version}")

find_package(Threads REQUIRED)
add_library(SluiceRuntime SHARED
  Call.cpp
  CpuFeatures.cpp
  Cuda.cpp
  Device.cpp
  Driver.cpp
  Entry.cpp
  Hip.cpp
  Launch.cpp
  Observer.cpp
  ThreadPool.cpp
  Collectives/Communicator.cpp
  Collectives/CpuCommunicator.cpp
  Collectives/Create.cpp
  Collectives/GpuCommunicator.cpp
  Collectives/Mailboxes.cpp
  Collectives/Messenger.cpp
  Collectives/Nccl.cpp
  Collectives/NcclEngine.cpp
  Collectives/Operation.cpp
  Collectives/PeerMemory.cpp
  Collectives/Reduce.cpp
  Collectives/SimulatedCommunicator.cpp
  Collectives/Watchdog.cpp
  Tables/Cache.cpp
  Tables/Calls.cpp
  Tables/Directory.cpp
  Tables/HostCalls.cpp
  Tables/OpenTable.cpp
  Tables/Space.cpp
  Tables/Table.cpp
)
sluice_compile_by_folder(SluiceRuntime)
set_target_properties(SluiceRuntime PROPERTIES
  SOVERSION ${abi_version}
  CXX_VISIBILITY_PRESET hidden)
target_include_directories(SluiceRuntime PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib>
  $<INSTALL_INTERFACE:include>)
target_link_libraries(SluiceRuntime PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# The pool's threads outlive any one library, so the runtime stays loaded.
target_link_options(SluiceRuntime PRIVATE LINKER:-z,defs LINKER:-z,nodelete)

add_subdirectory(Collectives/Mpi)
add_subdirectory(Simulator)
add_subdirectory(Tables/RocksDb)
