sluice_add_component(SluiceTileDialect
  TileDialect.cpp
)
