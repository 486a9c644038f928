sluice_add_tool(sluice-opt sluice-opt.cpp)
