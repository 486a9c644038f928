sluice_tablegen(TileOps.td
  TileDialect.h.inc "-gen-dialect-decls -dialect=sluice_tile"
  TileDialect.cpp.inc "-gen-dialect-defs -dialect=sluice_tile"
  TileOps.h.inc -gen-op-decls
  TileOps.cpp.inc -gen-op-defs
  sluice_tile.md "-gen-dialect-doc -dialect=sluice_tile")
