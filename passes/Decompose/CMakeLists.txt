sluice_add_component(SluiceDecompose
  Decompose.cpp
  ExpandFp8.cpp
  FloatCodec.cpp
  Formulas.cpp
)
