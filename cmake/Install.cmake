# The installed tree, and its CMake package.

include(CMakePackageConfigHelpers)

set(programs sluice-compile sluice-opt sluice-run sluice-tune)
set(libraries Sluice SluiceRuntime SluiceSimulator)
set_target_properties(${programs} ${libraries} PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib;${LLVM_LIBRARY_DIR}")
target_include_directories(Sluice INTERFACE $<INSTALL_INTERFACE:include>)
target_compile_features(Sluice INTERFACE cxx_std_20)

install(TARGETS ${programs} ${libraries} EXPORT SluiceTargets
  RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(TARGETS SluicePlugin LIBRARY DESTINATION lib)
foreach(optional SluiceMpi SluiceStore)
  if(TARGET ${optional})
    set_target_properties(${optional} PROPERTIES
      INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${optional} LIBRARY DESTINATION lib)
  endif()
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include
  DESTINATION .
  FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN *.td
  PATTERN CMakeFiles EXCLUDE)
install(FILES LICENSE DESTINATION share/doc/sluice)

set(package ${PROJECT_BINARY_DIR}/package)
configure_file(cmake/SluiceConfig.cmake.in ${package}/SluiceConfig.cmake @ONLY)
write_basic_package_version_file(${package}/SluiceConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${package}/ DESTINATION lib/cmake/Sluice)
install(EXPORT SluiceTargets NAMESPACE Sluice:: DESTINATION lib/cmake/Sluice)
