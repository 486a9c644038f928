sluice_add_component(SluiceDecompose
  AttentionRow.cpp
  Decompose.cpp
  DecomposeAttention.cpp
  ExpandFp8.cpp
  FloatCodec.cpp
  Formulas.cpp
)
