# The static library, where there is one, keeps Boost out of users' processes.
find_path(SLUICE_BOOST_HEADERS boost/context/fiber.hpp REQUIRED)
find_library(SLUICE_BOOST_CONTEXT NAMES libboost_context.a boost_context REQUIRED)

add_library(SluiceSimulator SHARED
  AsyncCopies.cpp
  Clock.cpp
  Cluster.cpp
  Fault.cpp
  GlobalMemory.cpp
  Interface.cpp
  Launch.cpp
  Numbers.cpp
  SharedMemory.cpp
  Stacks.cpp
  Workgroup.cpp
  Amd/Copies.cpp
  Amd/Exchanges.cpp
  Amd/Matrices.cpp
  Amd/Wave.cpp
  Nvidia/Copies.cpp
  Nvidia/Matrices.cpp
  Nvidia/Mbarrier.cpp
  Nvidia/TensorCopies.cpp
  Nvidia/Warps.cpp
  Nvidia/Wgmma.cpp
)
sluice_compile_by_folder(SluiceSimulator)
set_target_properties(SluiceSimulator PROPERTIES
  SOVERSION ${abi_version}
  CXX_VISIBILITY_PRESET hidden)
target_include_directories(SluiceSimulator SYSTEM PRIVATE ${SLUICE_BOOST_HEADERS})
target_link_libraries(SluiceSimulator PRIVATE SluiceRuntime ${SLUICE_BOOST_CONTEXT})
target_link_options(SluiceSimulator PRIVATE
  LINKER:-z,defs LINKER:-z,noexecstack LINKER:--exclude-libs,ALL)
# Tests spend their time here in every build type. ASan cannot follow fibers.
target_compile_options(SluiceSimulator PRIVATE -O2 -fno-sanitize=address)
