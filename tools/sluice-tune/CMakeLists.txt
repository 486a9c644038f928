sluice_add_tool(sluice-tune sluice-tune.cpp)
target_link_libraries(sluice-tune PRIVATE SluiceRunner)
