sluice_add_component(SluicePassSupport
  Caches.cpp
  KernelBuilder.cpp
  PassUtils.cpp
)
