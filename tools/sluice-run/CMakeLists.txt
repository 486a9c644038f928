sluice_add_tool(sluice-run sluice-run.cpp)
target_link_libraries(sluice-run PRIVATE SluiceRunner)
