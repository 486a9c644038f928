add_subdirectory(Dialect/Sluice)
add_subdirectory(Dialect/Tile)
add_subdirectory(Passes)
