cmake_minimum_required(VERSION 3.20)
project(Whorl VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "A runtime for tensor programs with loops and branches")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" WHORL_IS_TOP_LEVEL)
option(WHORL_TESTS "Build the tests, if cmocka is installed" ${WHORL_IS_TOP_LEVEL})
option(WHORL_IMAGES "Read and write JPEG, PNG and GIF files" ON)
option(WHORL_WERROR "Treat warnings as errors" OFF)
set(WHORL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(WHORL_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Library.cmake)
include(cmake/Mpi.cmake)
include(cmake/Protobuf.cmake)
include(cmake/TensorFlow.cmake)
include(cmake/Products.cmake)
add_subdirectory(cli)
include(cmake/Install.cmake)

if(WHORL_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
# Python cannot load a library that needs a sanitizer's runtime.
if((WHORL_TESTS OR SKBUILD) AND NOT WHORL_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(api/python)
endif()
