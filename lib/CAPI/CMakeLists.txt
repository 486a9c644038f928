sluice_add_component(SluiceCAPI
  Sluice.cpp
)
