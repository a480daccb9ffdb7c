# The libraries that Whorl stands on, gathered in the target whorl_dependencies.

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

# Debian's pthread build of OpenBLAS outranks the OpenMP one under the same name, and would start
# threads of its own inside Whorl's. It is not linked: executor/blas.c loads it when it is needed.
find_library(WHORL_OPENBLAS_LIBRARY openblas PATH_SUFFIXES openblas-openmp REQUIRED)
find_path(WHORL_OPENBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas-openmp openblas REQUIRED)

find_library(WHORL_MD_LIBRARY md REQUIRED)
find_library(WHORL_PROTOBUF_C_LIBRARY protobuf-c REQUIRED)
find_program(WHORL_PROTOC_C protoc-c REQUIRED)

add_library(whorl_dependencies INTERFACE)
target_include_directories(whorl_dependencies SYSTEM INTERFACE "${WHORL_OPENBLAS_INCLUDE_DIR}")
target_link_libraries(whorl_dependencies INTERFACE OpenMP::OpenMP_C Threads::Threads
                      "${WHORL_PROTOBUF_C_LIBRARY}" "${WHORL_MD_LIBRARY}" m ${CMAKE_DL_LIBS})
