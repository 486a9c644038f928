sluice_add_component(SluiceFuse
  Fusable.cpp
  FusePass.cpp
  Group.cpp
  MergeUpdates.cpp
  Rows.cpp
  Siblings.cpp
)
