sluice_add_component(SluiceTarget
  Target.cpp
)
