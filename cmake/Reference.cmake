# The generated reference is built into docs/ of the build folder. A copy is
# committed, so that it can be read without a build.

add_custom_target(sluice-update-reference
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${PROJECT_SOURCE_DIR}/docs/reference
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_BINARY_DIR}/docs
    ${PROJECT_SOURCE_DIR}/docs/reference
  VERBATIM)
add_dependencies(sluice-update-reference sluice-reference)
