sluice_add_component(SluiceLower
  Backend.cpp
  CheckTarget.cpp
  CompileKernels.cpp
  Constants.cpp
  Conversion.cpp
  EntryPoints.cpp
  ExpandOps.cpp
  Exports.cpp
  HostBuilder.cpp
  Launches.cpp
  LowerHost.cpp
  LowerKernels.cpp
  LowerParallel.cpp
  Subprocess.cpp
)
target_include_directories(SluiceLower PRIVATE ${PROJECT_SOURCE_DIR}/lib)
