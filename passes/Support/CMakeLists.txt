sluice_add_component(SluicePassSupport
  Caches.cpp
  GpuModules.cpp
  KernelBuilder.cpp
  PassUtils.cpp
)
