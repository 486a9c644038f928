sluice_tablegen(SluiceOps.td
  SluiceDialect.h.inc "-gen-dialect-decls -dialect=sluice"
  SluiceDialect.cpp.inc "-gen-dialect-defs -dialect=sluice"
  SluiceTypes.h.inc "-gen-typedef-decls -typedefs-dialect=sluice"
  SluiceTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=sluice"
  SluiceOps.h.inc -gen-op-decls
  SluiceOps.cpp.inc -gen-op-defs
  sluice.md "-gen-dialect-doc -dialect=sluice")
sluice_tablegen(SluiceInterfaces.td
  SluiceInterfaces.h.inc -gen-op-interface-decls
  SluiceInterfaces.cpp.inc -gen-op-interface-defs)
