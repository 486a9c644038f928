sluice_add_component(SluicePassSupport
  KernelBuilder.cpp
)
