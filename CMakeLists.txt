cmake_minimum_required(VERSION 3.25)
project(Sluice VERSION 0.1.0 LANGUAGES C CXX)

# Installs a finished build, so that a wheel needs no second one.
if(SLUICE_PREBUILT)
  if(NOT EXISTS ${SLUICE_PREBUILT}/bin/sluice-compile)
    message(FATAL_ERROR "SLUICE_PREBUILT must be the absolute path of a finished "
      "build, but is ${SLUICE_PREBUILT}")
  endif()
  install(SCRIPT ${SLUICE_PREBUILT}/cmake_install.cmake)
  return()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_package(MLIR REQUIRED CONFIG HINTS $ENV{MLIR_DIR} /usr/lib/llvm-22)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Sluice needs MLIR 22, but ${MLIR_DIR} holds "
    "${LLVM_PACKAGE_VERSION}. Set MLIR_DIR to the lib/cmake/mlir of MLIR 22.")
endif()

find_package(MPI COMPONENTS C)

list(APPEND CMAKE_MODULE_PATH
  ${PROJECT_SOURCE_DIR}/cmake ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(Options)
include(AddSluice)

add_subdirectory(include/sluice)
add_subdirectory(dialects)
add_subdirectory(passes)
add_subdirectory(lib)
add_subdirectory(tools)
if(SLUICE_BUILD_TESTS)
  add_subdirectory(test)
endif()

include(Install)
include(Reference)
