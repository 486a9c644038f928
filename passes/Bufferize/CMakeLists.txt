sluice_add_component(SluiceBufferize
  Bufferize.cpp
  Donation.cpp
  InlineCalls.cpp
  InPlaceProducts.cpp
  OpModels.cpp
  PlanBuffers.cpp
  PrepareTensors.cpp
  ShapeSlice.cpp
  Signature.cpp
  Workspace.cpp
)
target_include_directories(SluiceBufferize PRIVATE ${PROJECT_SOURCE_DIR}/lib)
