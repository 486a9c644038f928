sluice_tablegen(TileOps.td
  TileDialect.h.inc "-gen-dialect-decls -dialect=sluice_tile"
  TileDialect.cpp.inc "-gen-dialect-defs -dialect=sluice_tile"
  TileAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=sluice_tile"
  TileAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=sluice_tile"
  TileTypes.h.inc "-gen-typedef-decls -typedefs-dialect=sluice_tile"
  TileTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=sluice_tile"
  TileOps.h.inc -gen-op-decls
  TileOps.cpp.inc -gen-op-defs
  sluice_tile.md "-gen-dialect-doc -dialect=sluice_tile")
