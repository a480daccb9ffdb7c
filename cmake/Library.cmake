# Compiles the library's sources once. WHORL_OBJECTS then serves each library that is linked.

# Adds an object library that sees the whole tree.
function(whorl_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include"
                             "${PROJECT_BINARY_DIR}/generated")
  target_link_libraries(${name} PRIVATE whorl_dependencies)
  if(WHORL_HAS_AVX2)
    target_compile_definitions(${name} PRIVATE WHORL_HAS_AVX2)
  endif()
  set(WHORL_OBJECTS ${WHORL_OBJECTS} $<TARGET_OBJECTS:${name}> PARENT_SCOPE)
endfunction()

# Fuzzers and ThreadSanitizer learn nothing from further copies of the vector loops.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$" AND NOT WHORL_SANITIZE MATCHES "fuzzer|thread")
  set(WHORL_HAS_AVX2 ON)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     functions/*.c autodiff/*.c lowering/*.c executor/*.c compat/*.c api/*.c)
set(vector_sources ${core_sources})
list(FILTER vector_sources INCLUDE REGEX "^executor/vector/")
list(FILTER core_sources EXCLUDE REGEX "^(executor/vector|api/python|api/tensorflow)/")
if(NOT WHORL_IMAGES)
  list(FILTER core_sources EXCLUDE REGEX "^executor/kernels/image/libraries/")
endif()

include(cmake/NativeHeaders.cmake)
whorl_add_objects(whorl_core ${core_sources})

# Code that only builds or describes graphs, once each, is better small than quick.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set(cold_sources ${core_sources})
  list(FILTER cold_sources INCLUDE REGEX
       "^(api/(builder|describe)|autodiff|compat/(cut|datasets|export|repair)|functions/batch|lowering/v1)/")
  set_property(SOURCE ${cold_sources} APPEND PROPERTY COMPILE_OPTIONS -Os)
endif()

if(vector_sources)
  # The vector types never cross a file's border, so a change of their calling convention is no risk.
  set(vector_options -O3 -fno-trapping-math -Wno-psabi)
  if(WHORL_SANITIZE)
    list(APPEND vector_options -O1 -DWHORL_SANITIZED)
  endif()
  whorl_add_objects(whorl_baseline ${vector_sources})
  target_compile_options(whorl_baseline PRIVATE ${vector_options})
  if(WHORL_HAS_AVX2 AND NOT WHORL_SANITIZE)
    # So few CPUs lack AVX2 that their copy does not repay the size of -O3.
    target_compile_options(whorl_baseline PRIVATE -O2)
  endif()
  if(WHORL_HAS_AVX2)
    whorl_add_objects(whorl_avx2 ${vector_sources})
    target_compile_options(whorl_avx2 PRIVATE ${vector_options} -mavx2 -mfma)
    target_compile_definitions(whorl_avx2 PRIVATE WHORL_BUILDING_AVX2)
    # Only loops that are bound by arithmetic gain enough from AVX-512 to be worth a third copy.
    whorl_add_objects(whorl_avx512 executor/vector/chain_loops.c executor/vector/element_loops.c
                      executor/vector/tile_loops.c executor/vector/depthwise_loops.c
                      executor/vector/softmax_loops.c executor/vector/pool_loops.c
                      executor/vector/winograd_loops.c executor/vector/random_loops.c
                      executor/vector/direct/float64.c)
    target_compile_options(whorl_avx512 PRIVATE ${vector_options} -mfma -mavx512f -mavx512vl
                           -mavx512dq -mavx512bw -mprefer-vector-width=512)
    target_compile_definitions(whorl_avx512 PRIVATE WHORL_BUILDING_AVX512)
  endif()
endif()

set_property(SOURCE api/public/status.c APPEND PROPERTY COMPILE_DEFINITIONS
             WHORL_VERSION="${PROJECT_VERSION}")
set_property(SOURCE executor/blas.c APPEND PROPERTY COMPILE_DEFINITIONS
             WHORL_OPENBLAS_PATH="${WHORL_OPENBLAS_LIBRARY}.0")
