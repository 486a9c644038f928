sluice_add_tool(sluice-compile sluice-compile.cpp)
