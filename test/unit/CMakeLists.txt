find_package(GTest CONFIG)
if(NOT GTest_FOUND)
  message(WARNING "GoogleTest was not found, so the unit tests are left out.")
  return()
endif()

sluice_add_tool(sluice-unittests
  CheckTest.cpp
  DirectoryTest.cpp
  FilesTest.cpp
  NpyTest.cpp
  SafetensorsTest.cpp
  TextLimitsTest.cpp
)
target_link_libraries(sluice-unittests-objects PRIVATE GTest::gtest)
target_link_libraries(sluice-unittests PRIVATE SluiceRunner GTest::gtest_main)
set_target_properties(sluice-unittests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
configure_file(lit.site.cfg.py.in lit.site.cfg.py COPYONLY)
