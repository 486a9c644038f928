# What sluice-run and sluice-tune do. Hosts have no use for it, so it is no part
# of libSluice.
sluice_add_objects(SluiceRunner
  Arguments.cpp
  Call.cpp
  Ceilings.cpp
  Check.cpp
  Library.cpp
  Machine.cpp
  Npy.cpp
  Options.cpp
  Profile.cpp
  ProfileFormats.cpp
  Race.cpp
  Ranks.cpp
  Reference.cpp
  Run.cpp
  Safetensors.cpp
  Tables.cpp
  Tensor.cpp
  Trial.cpp
  Tune.cpp
)
target_include_directories(SluiceRunner PRIVATE
  ${PROJECT_SOURCE_DIR}/lib ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(SluiceRunner INTERFACE SluiceRuntime ${CMAKE_DL_LIBS})
