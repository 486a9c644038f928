sluice_add_component(SluiceTileDialect
  CopyOps.cpp
  KernelOps.cpp
  Layout.cpp
  TileDialect.cpp
  TileOps.cpp
)
