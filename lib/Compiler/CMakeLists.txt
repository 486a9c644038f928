sluice_add_component(SluiceCompiler
  BytecodeLimits.cpp
  Emit.cpp
  Files.cpp
  Header.cpp
  Link.cpp
  Pipelines.cpp
  Registration.cpp
  Report.cpp
  Source.cpp
  TextLimits.cpp
  Tool.cpp
)

set(abi_path ${PROJECT_SOURCE_DIR}/include/sluice/Runtime/Abi.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${abi_path})
file(READ ${abi_path} abi_header)
configure_file(Config.h.in Config.h @ONLY)
target_include_directories(SluiceCompiler PRIVATE
  ${PROJECT_SOURCE_DIR}/lib ${CMAKE_CURRENT_BINARY_DIR})
