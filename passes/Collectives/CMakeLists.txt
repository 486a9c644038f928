sluice_add_component(SluiceCollectives
  ExchangeBuilder.cpp
  GenericKernel.cpp
  KernelPlan.cpp
  LowerCollectives.cpp
  MinimalKernel.cpp
)
target_include_directories(SluiceCollectives PRIVATE ${PROJECT_SOURCE_DIR}/lib)
