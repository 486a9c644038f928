if(NOT MPI_C_FOUND)
  message(WARNING "No MPI was found, so sluice-run will run only one rank.")
  return()
endif()

add_library(SluiceMpi MODULE Mpi.cpp)
set_target_properties(SluiceMpi PROPERTIES CXX_VISIBILITY_PRESET hidden)
list(GET MPI_C_LIBRARIES 0 mpi_library)
cmake_path(GET mpi_library FILENAME mpi_name)
target_compile_definitions(SluiceMpi PRIVATE
  OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX SLUICE_MPI_NAME="${mpi_name}")
target_link_libraries(SluiceMpi PRIVATE SluiceRuntime MPI::MPI_C)
target_link_options(SluiceMpi PRIVATE LINKER:-z,defs)
