# Compiler settings, and the functions that the folders' CMakeLists.txt use.

include(TableGen)
include(AddLLVM)
include(AddMLIR)

add_compile_options(-Wall -Wextra -Wno-unused-parameter
  $<$<COMPILE_LANGUAGE:CXX>:-fvisibility-inlines-hidden>)

find_program(SLUICE_CCACHE ccache)
if(SLUICE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without this sloppiness, ccache skips files that use a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
    CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    ${SLUICE_CCACHE})
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

# What everything that uses MLIR compiles and links with. The shared libraries
# keep one copy of LLVM in a process that hosts Sluice.
add_library(SluiceUsesMLIR INTERFACE)
target_include_directories(SluiceUsesMLIR SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
target_include_directories(SluiceUsesMLIR INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/passes)
target_compile_options(SluiceUsesMLIR INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions>
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>>:-fno-rtti>)
target_link_libraries(SluiceUsesMLIR INTERFACE MLIR LLVM)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(SluicePrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(SluicePrecompiled PRIVATE SluiceUsesMLIR)
target_precompile_headers(SluicePrecompiled PRIVATE
  ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)

add_custom_target(SluiceGenerated)
add_custom_target(sluice-reference ALL)

# sluice_tablegen(<file.td> [<output> "<mlir-tblgen flags>"]...)
#
# Outputs that end in .md go to the build's docs/, the others beside the
# header that includes them.
function(sluice_tablegen source)
  file(GLOB_RECURSE imports ${PROJECT_SOURCE_DIR}/include/sluice/Dialect/*.td)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    if(output MATCHES "\\.md$")
      set(path ${PROJECT_BINARY_DIR}/docs/${output})
      set(group sluice-reference)
    else()
      set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
      set(group SluiceGenerated)
    endif()
    cmake_path(GET path PARENT_PATH folder)
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(OUTPUT ${path}
      COMMAND mlir-tblgen ${flags} ${includes} -I${PROJECT_SOURCE_DIR}/include
        ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed -o ${path}
      DEPENDS ${source} ${imports}
      COMMENT "Generating ${output}")
    string(MAKE_C_IDENTIFIER "generate_${output}" target)
    add_custom_target(${target} DEPENDS ${path})
    add_dependencies(${group} ${target})
  endwhile()
endfunction()

# sluice_compile_by_folder(<target>)
#
# Most of a file's time goes to templates that its neighbours instantiate too.
function(sluice_compile_by_folder target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${SLUICE_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${target}${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# sluice_add_objects(<name> <source>...)
#
# An object library that uses MLIR, compiled with the precompiled header.
function(sluice_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE SluiceUsesMLIR)
  target_precompile_headers(${name} REUSE_FROM SluicePrecompiled)
  add_dependencies(${name} SluiceGenerated)
  sluice_compile_by_folder(${name})
endfunction()

# sluice_add_component(<name> <source>...)
#
# One folder's part of libSluice.
function(sluice_add_component name)
  sluice_add_objects(${name} ${ARGN})
  set_property(GLOBAL APPEND PROPERTY SLUICE_COMPONENTS ${name})
endfunction()

# sluice_add_tool(<name> <source>...)
function(sluice_add_tool name)
  # CMake compiles an executable's own sources with -fPIE, which the
  # precompiled header was not built with.
  sluice_add_objects(${name}-objects ${ARGN})
  target_include_directories(${name}-objects PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${name}-objects Sluice)
endfunction()
