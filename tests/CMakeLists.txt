# Each tests/FOLDER/NAME_test.c is one cmocka program, whose target and test are FOLDER_NAME_test.

find_library(WHORL_CMOCKA_LIBRARY cmocka)
if(NOT WHORL_CMOCKA_LIBRARY)
  message(STATUS "cmocka was not found, so the tests are left out")
  return()
endif()

# The whole library with nothing hidden, and the tests' helpers.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(whorl_testing SHARED ${WHORL_OBJECTS} ${support_sources})
target_include_directories(whorl_testing PUBLIC "${PROJECT_SOURCE_DIR}"
                           "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(whorl_testing PUBLIC whorl_dependencies "${WHORL_CMOCKA_LIBRARY}")
if(NOT WHORL_SANITIZE)
  target_link_options(whorl_testing PRIVATE -Wl,--no-undefined)
endif()
if(WHORL_HAS_AVX2)
  target_compile_definitions(whorl_testing PUBLIC WHORL_HAS_AVX2)
endif()

# The tests in tensorflow/ are clients of the drop-in, and see only its exports.
add_library(whorl_tensorflow_client STATIC tensorflow/client.c)
target_include_directories(whorl_tensorflow_client PUBLIC "${PROJECT_SOURCE_DIR}"
                           "${PROJECT_SOURCE_DIR}/api/tensorflow/include")
target_link_libraries(whorl_tensorflow_client PUBLIC whorl_tensorflow "${WHORL_CMOCKA_LIBRARY}")

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.c)
foreach(source IN LISTS test_sources)
  string(REGEX REPLACE "\\.c$" "" name "${source}")
  string(REPLACE "/" "_" name "${name}")
  add_executable(${name} ${source})
  if(source MATCHES "^tensorflow/")
    target_link_libraries(${name} PRIVATE whorl_tensorflow_client)
  else()
    target_link_libraries(${name} PRIVATE whorl_testing)
  endif()
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  # Idle OpenMP threads would otherwise spin against the other tests.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "OMP_WAIT_POLICY=passive;XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache" TIMEOUT 300)
endforeach()
if(WHORL_IMAGES)
  target_compile_definitions(executor_kernels_codecs_test PRIVATE WHORL_IMAGES)
endif()

# The benchmark compiles these itself. Here they only meet the warnings and clang-tidy.
add_library(whorl_bench_parts OBJECT bench/floor.c bench/run_once.c bench/stopwatch.c)
target_include_directories(whorl_bench_parts PRIVATE "${PROJECT_SOURCE_DIR}/api/tensorflow/include")
target_compile_options(whorl_bench_parts PRIVATE -fopenmp-simd -Wno-missing-prototypes)

add_subdirectory(fuzz)
foreach(name cli_command_test cli_manual_test cli_native_test)
  add_dependencies(${name} whorl_cli)
  target_compile_definitions(${name} PRIVATE WHORL_COMMAND_FOLDER="$<TARGET_FILE_DIR:whorl_cli>")
endforeach()

# Python only drives the command here, so the system's, which has NumPy, will do.
if(NOT CMAKE_CROSSCOMPILING AND EXISTS /usr/bin/python3)
  add_test(NAME training_command COMMAND /usr/bin/python3 -B training/command_test.py
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(training_command PROPERTIES TIMEOUT 300 ENVIRONMENT
                       "OMP_WAIT_POLICY=passive;XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache;WHORL=$<TARGET_FILE:whorl_cli>")
endif()
if(TARGET whorl_mpi)
  add_executable(own_communicator training/own_communicator.c)
  target_link_libraries(own_communicator PRIVATE whorl MPI::MPI_C)
endif()
