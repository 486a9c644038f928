sluice_add_component(SluiceTables
  CacheKernels.cpp
  Launcher.cpp
  LowerTables.cpp
  RowKernels.cpp
)
target_include_directories(SluiceTables PRIVATE ${PROJECT_SOURCE_DIR}/lib)
