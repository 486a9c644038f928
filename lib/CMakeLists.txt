add_subdirectory(Runtime)
add_subdirectory(Target)
add_subdirectory(Compiler)
add_subdirectory(CAPI)
add_subdirectory(Runner)

get_property(components GLOBAL PROPERTY SLUICE_COMPONENTS)
add_library(Sluice SHARED)
target_link_libraries(Sluice PRIVATE ${components} SluiceRuntime PUBLIC MLIR LLVM)
target_link_options(Sluice PRIVATE LINKER:-z,defs)
# Sluice links simulated programs with it.
add_dependencies(Sluice SluiceSimulator)

add_subdirectory(Plugin)
