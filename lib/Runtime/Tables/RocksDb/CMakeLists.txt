find_path(ROCKSDB_INCLUDE_DIR rocksdb/db.h)
find_library(ROCKSDB_LIBRARY rocksdb)
if(NOT ROCKSDB_INCLUDE_DIR OR NOT ROCKSDB_LIBRARY)
  message(WARNING "RocksDB was not found, so no embedding table can be opened.")
  return()
endif()

add_library(SluiceStore MODULE Folder.cpp Store.cpp)
set_target_properties(SluiceStore PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_include_directories(SluiceStore SYSTEM PRIVATE ${ROCKSDB_INCLUDE_DIR})
target_link_libraries(SluiceStore PRIVATE
  SluiceRuntime ${ROCKSDB_LIBRARY} Threads::Threads)
target_link_options(SluiceStore PRIVATE LINKER:-z,defs)
