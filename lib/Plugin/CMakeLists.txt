add_library(SluicePlugin MODULE Plugin.cpp)
set_target_properties(SluicePlugin PROPERTIES PREFIX "")
target_include_directories(SluicePlugin PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(SluicePlugin SYSTEM PRIVATE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_compile_definitions(SluicePlugin PRIVATE
  # That check is a reference to a symbol of libLLVM.
  LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING=1
  SLUICE_MLIR_SONAME="$<TARGET_SONAME_FILE_NAME:MLIR>"
  SLUICE_SONAME="$<TARGET_SONAME_FILE_NAME:Sluice>"
  SLUICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(SluicePlugin PRIVATE ${CMAKE_DL_LIBS})
target_link_options(SluicePlugin PRIVATE LINKER:-z,defs)
add_dependencies(SluicePlugin Sluice)
