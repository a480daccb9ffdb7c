# The Python package, laid out in the build's folder python/. Its extension holds the whole library,
# which the rest of the package reaches through ctypes.

# The tests need NumPy, which the first Python on the PATH may lack while the system's has it.
if(NOT SKBUILD AND NOT Python_EXECUTABLE)
  find_program(path_python python3)
  foreach(candidate "${path_python}" /usr/bin/python3)
    execute_process(COMMAND "${candidate}" -c "import numpy" RESULT_VARIABLE status ERROR_QUIET)
    if(status EQUAL 0 AND NOT Python_EXECUTABLE)
      set(Python_EXECUTABLE "${candidate}")
    endif()
  endforeach()
endif()

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(SKBUILD AND NOT Python_FOUND)
  message(FATAL_ERROR "The wheel needs the headers of Python 3.11 or later")
elseif(NOT Python_FOUND)
  message(STATUS "Python's headers were not found, so the Python package is left out")
  return()
endif()

set(package "${PROJECT_BINARY_DIR}/python/whorl")
add_library(whorl_python MODULE runner.c ${WHORL_OBJECTS})
target_include_directories(whorl_python PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(whorl_python PRIVATE whorl_dependencies Python::Module)
target_link_options(whorl_python PRIVATE LINKER:-z,nodelete
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(whorl_python PROPERTIES PREFIX "" OUTPUT_NAME _runner SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY "${package}")

if(SKBUILD)
  install(TARGETS whorl_python DESTINATION whorl COMPONENT python)
  install(TARGETS whorl_cli DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT python)
  return()
endif()

file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/whorl" whorl/*.py)
file(MAKE_DIRECTORY "${package}")
foreach(module IN LISTS modules)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/whorl/${module}" "${package}/${module}" SYMBOLIC)
endforeach()

if(WHORL_TESTS)
  add_test(NAME python_package
           COMMAND "${Python_EXECUTABLE}" -B -m unittest discover -s tests/python -p "*_test.py"
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(python_package PROPERTIES TIMEOUT 300
                       ENVIRONMENT "OMP_WAIT_POLICY=passive;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()
