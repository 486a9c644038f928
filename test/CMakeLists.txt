# Relative, so that the two folders can be copied to another machine together.
file(RELATIVE_PATH SLUICE_SOURCE_FROM_BUILD
  ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR})
list(JOIN SLUICE_SANITIZE_FLAGS " " SLUICE_SANITIZE_FLAGS)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_subdirectory(unit)
