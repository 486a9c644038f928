add_subdirectory(sluice-opt)
add_subdirectory(sluice-run EXCLUDE_FROM_ALL)
