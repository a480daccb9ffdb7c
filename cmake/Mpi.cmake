# libwhorl_mpi, the one part that links MPI. The library loads it when a cluster is joined: from
# where it is installed, or else by its name, which the run paths lead to in a moved prefix.

set(mpi_module libwhorl_mpi.so)
set_property(SOURCE executor/cluster/cluster.c APPEND PROPERTY COMPILE_DEFINITIONS
             WHORL_MPI_PATH="${CMAKE_INSTALL_FULL_LIBDIR}/${mpi_module}")
file(RELATIVE_PATH WHORL_LIBRARIES_FROM_PROGRAMS "${CMAKE_INSTALL_FULL_BINDIR}"
     "${CMAKE_INSTALL_FULL_LIBDIR}")

if(NOT CMAKE_CROSSCOMPILING AND NOT SKBUILD)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(NOT MPI_C_FOUND)
  message(STATUS "MPI was not found, so ${mpi_module} is left out")
  return()
endif()

add_library(whorl_mpi MODULE mpi/transport.c)
target_include_directories(whorl_mpi PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(whorl_mpi PRIVATE MPI::MPI_C)
install(TARGETS whorl_mpi DESTINATION "${CMAKE_INSTALL_LIBDIR}")
list(APPEND CMAKE_BUILD_RPATH "${PROJECT_BINARY_DIR}")
