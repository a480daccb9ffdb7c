# The whorl command. It sees the public headers only, but holds the library's objects itself, which
# starts quicker than loading a shared library and lets the one file be copied anywhere.

file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(whorl_cli ${cli_sources} ${WHORL_OBJECTS})
target_include_directories(whorl_cli PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(whorl_cli PRIVATE whorl_dependencies)
set_target_properties(whorl_cli PROPERTIES OUTPUT_NAME whorl INSTALL_RPATH "$ORIGIN/${WHORL_LIBRARIES_FROM_PROGRAMS}"
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
