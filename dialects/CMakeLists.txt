add_subdirectory(Sluice)
add_subdirectory(Tile)
