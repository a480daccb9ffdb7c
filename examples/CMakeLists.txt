# Builds each example against the shared library. Its test compares what it prints with NAME.txt.

# Installed, this folder is a project of its own.
if(NOT TARGET Whorl::whorl)
  cmake_minimum_required(VERSION 3.20)
  project(WhorlExamples C)
  find_package(Whorl REQUIRED)
  enable_testing()
endif()

function(whorl_check_example name expected)
  add_test(NAME example_${name}
           COMMAND sh -c "printed=$(\"$0\") && echo \"$printed\" | diff \"$1\" -"
                   "${CMAKE_CURRENT_BINARY_DIR}/${name}"
                   "${CMAKE_CURRENT_SOURCE_DIR}/output/${expected}.txt")
  set_tests_properties(example_${name} PROPERTIES ENVIRONMENT "OMP_WAIT_POLICY=passive")
endfunction()

add_custom_target(whorl_examples ALL)
foreach(name time_stepping counter perplexity encoder empty_variable
             implicit_step ode_fit option_greeks)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE Whorl::whorl m)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  add_dependencies(whorl_examples example_${name})
  whorl_check_example(${name} ${name})
endforeach()

# A Pascal program cannot carry a sanitizer's runtime.
find_program(WHORL_FPC fpc)
if(WHORL_FPC AND NOT WHORL_SANITIZE)
  add_custom_command(
    OUTPUT time_stepping_pascal
    COMMAND "${WHORL_FPC}" -v0 -l- -FE. -otime_stepping_pascal "-Fl$<TARGET_FILE_DIR:Whorl::whorl>"
            "-k-rpath=$<TARGET_FILE_DIR:Whorl::whorl>" "${CMAKE_CURRENT_SOURCE_DIR}/pascal/time_stepping.pas"
    DEPENDS Whorl::whorl pascal/time_stepping.pas pascal/whorl.pas
    VERBATIM)
  add_custom_target(example_pascal DEPENDS time_stepping_pascal)
  add_dependencies(whorl_examples example_pascal)
  whorl_check_example(time_stepping_pascal time_stepping)
endif()

find_program(WHORL_PYTHON python3)
if(WHORL_PYTHON AND EXISTS "${PROJECT_SOURCE_DIR}/scripts/write-pascal-unit")
  add_test(NAME example_pascal_unit_is_current
           COMMAND sh -c "scripts/write-pascal-unit | diff examples/pascal/whorl.pas -"
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endif()
