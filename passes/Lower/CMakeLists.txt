sluice_add_component(SluiceLower
  Assembler.cpp
  Backend.cpp
  CheckTarget.cpp
  CompileKernels.cpp
  CompileNVVM.cpp
  CompileROCDL.cpp
  Constants.cpp
  Conversion.cpp
  ConvertToNVVM.cpp
  ConvertToROCDL.cpp
  EntryPoints.cpp
  ExpandOps.cpp
  Exports.cpp
  HostBuilder.cpp
  Isolate.cpp
  Launches.cpp
  LowerHost.cpp
  LowerKernels.cpp
  LowerParallel.cpp
  Parameters.cpp
  Subprocess.cpp
)
configure_file(LLVMFolder.h.in LLVMFolder.h @ONLY)
target_include_directories(SluiceLower PRIVATE
  ${PROJECT_SOURCE_DIR}/lib ${CMAKE_CURRENT_BINARY_DIR})
