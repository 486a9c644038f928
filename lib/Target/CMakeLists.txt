sluice_add_component(SluiceTarget
  Matrix.cpp
  Target.cpp
)
