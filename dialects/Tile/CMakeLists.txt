sluice_add_component(SluiceTileDialect
  Bufferization.cpp
  CopyOps.cpp
  KernelOps.cpp
  Layout.cpp
  TileDialect.cpp
  TileOps.cpp
)
