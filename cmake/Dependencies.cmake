# The libraries that Whorl stands on, gathered in the target whorl_dependencies.

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

# Debian's pthread build of OpenBLAS outranks the OpenMP one under the same name, and would start
# threads of its own inside Whorl's. It is not linked: executor/blas.c loads it when it is needed.
find_library(WHORL_OPENBLAS_LIBRARY openblas PATH_SUFFIXES openblas-openmp REQUIRED)
find_path(WHORL_OPENBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas-openmp openblas REQUIRED)

find_library(WHORL_MD_LIBRARY md REQUIRED)
# These are loaded when they are needed too. WHORL_NAME_PATH is the file by its run-time name.
function(whorl_find_loaded name library header)
  find_library(WHORL_${name}_LIBRARY ${library} REQUIRED)
  find_path(WHORL_${name}_INCLUDE_DIR ${header} REQUIRED)
  file(REAL_PATH "${WHORL_${name}_LIBRARY}" path)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" path "${path}")
  target_include_directories(whorl_dependencies SYSTEM INTERFACE "${WHORL_${name}_INCLUDE_DIR}")
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_DEFINITIONS WHORL_${name}_PATH="${path}")
endfunction()

find_library(WHORL_PROTOBUF_C_LIBRARY protobuf-c REQUIRED)
find_program(WHORL_PROTOC_C protoc-c REQUIRED)

add_library(whorl_dependencies INTERFACE)
target_include_directories(whorl_dependencies SYSTEM INTERFACE "${WHORL_OPENBLAS_INCLUDE_DIR}")
target_link_libraries(whorl_dependencies INTERFACE OpenMP::OpenMP_C Threads::Threads
                      "${WHORL_PROTOBUF_C_LIBRARY}" "${WHORL_MD_LIBRARY}" m ${CMAKE_DL_LIBS})

whorl_find_loaded(UNISTRING unistring unicase.h executor/kernels/text/unicode.c)
if(WHORL_IMAGES)
  whorl_find_loaded(JPEG jpeg jpeglib.h executor/kernels/image/libraries/jpeg.c)
  whorl_find_loaded(PNG png png.h executor/kernels/image/libraries/png.c)
  whorl_find_loaded(GIF gif gif_lib.h executor/kernels/image/libraries/gif.c)
  set_property(SOURCE executor/kernels/image/codecs.c APPEND PROPERTY COMPILE_DEFINITIONS
               WHORL_IMAGES)
endif()
whorl_find_loaded(ZIP zip zip.h api/arrays/npz.c)
