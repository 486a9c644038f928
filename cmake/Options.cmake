# What a build may choose.

option(SLUICE_BUILD_TESTS "Build the tests, which need GoogleTest" ON)
option(SLUICE_UNITY "Compile each folder's sources as one unit" ON)
option(SLUICE_SANITIZE "Build with ASan, UBSan and assertions" OFF)

if(SLUICE_SANITIZE)
  # The vptr check needs RTTI, which LLVM may be built without.
  set(SLUICE_SANITIZE_FLAGS -fsanitize=address,undefined -fno-sanitize=vptr
    -fno-sanitize-recover=all)
  add_compile_options(${SLUICE_SANITIZE_FLAGS} -fno-omit-frame-pointer -UNDEBUG
    -D_GLIBCXX_ASSERTIONS)
  add_link_options(${SLUICE_SANITIZE_FLAGS})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # As with GCC, one shared runtime serves the tools and the libraries.
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} --print-runtime-dir
      OUTPUT_VARIABLE runtimes OUTPUT_STRIP_TRAILING_WHITESPACE)
    list(APPEND SLUICE_SANITIZE_FLAGS -shared-libsan -Wl,-rpath,${runtimes})
    add_link_options(-shared-libsan LINKER:-rpath,${runtimes})
  endif()
endif()
