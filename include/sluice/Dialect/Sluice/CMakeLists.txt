sluice_tablegen(SluiceOps.td
  SluiceDialect.h.inc "-gen-dialect-decls -dialect=sluice"
  SluiceDialect.cpp.inc "-gen-dialect-defs -dialect=sluice"
  SluiceOps.h.inc -gen-op-decls
  SluiceOps.cpp.inc -gen-op-defs
  sluice.md "-gen-dialect-doc -dialect=sluice")
