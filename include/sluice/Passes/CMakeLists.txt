foreach(stage Raise Fuse Schedule Decompose Bufferize Outline Tile Lower
    Report)
  sluice_tablegen(${stage}.td
    ${stage}.h.inc "-gen-pass-decls -name=Sluice${stage}"
    ${stage}Passes.md -gen-pass-doc)
endforeach()
