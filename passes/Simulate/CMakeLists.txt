sluice_add_component(SluiceSimulate
  Amd.cpp
  AmdProducts.cpp
  CallBuilder.cpp
  ControlFlow.cpp
  HostTypes.cpp
  Memory.cpp
  Nvidia.cpp
  NvidiaMatrices.cpp
  SimulateKernels.cpp
)
target_include_directories(SluiceSimulate PRIVATE ${PROJECT_SOURCE_DIR}/lib)
