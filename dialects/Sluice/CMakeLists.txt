sluice_add_component(SluiceDialect
  SluiceOps.cpp
)
