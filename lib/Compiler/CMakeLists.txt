sluice_add_component(SluiceCompiler
  Pipelines.cpp
  Registration.cpp
)
