sluice_add_component(SluiceDialect
  SluiceDialect.cpp
  SluiceFolders.cpp
  SluiceOps.cpp
)
