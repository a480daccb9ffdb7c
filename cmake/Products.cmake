# The two libraries that users link: Whorl::whorl, which is shared, and Whorl::whorl_static.
# Both show only the symbols whorl_*, so nothing inside can clash with a program's own.

add_library(whorl SHARED ${WHORL_OBJECTS})
target_link_libraries(whorl PRIVATE whorl_dependencies)
set(version_script "${PROJECT_SOURCE_DIR}/cmake/whorl.map")
target_link_options(whorl PRIVATE "LINKER:--version-script=${version_script}" LINKER:--gc-sections)
# What it has loaded and started outlives any dlclose.
target_link_options(whorl PRIVATE LINKER:-z,nodelete)
set_target_properties(whorl PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      INSTALL_RPATH "$ORIGIN" LINKER_LANGUAGE C LINK_DEPENDS "${version_script}")

# An archive cannot hide what its members share, so they are first joined into one.
set(joined_object "${PROJECT_BINARY_DIR}/whorl.o")
add_custom_command(
  OUTPUT "${joined_object}"
  COMMAND "${CMAKE_LINKER}" -r -o "${joined_object}" ${WHORL_OBJECTS}
  COMMAND "${CMAKE_OBJCOPY}" --wildcard "--keep-global-symbol=whorl_[a-z]*" "${joined_object}"
  DEPENDS ${WHORL_OBJECTS}
  COMMENT "Joining the library's objects"
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(whorl_static STATIC "${joined_object}")
add_dependencies(whorl_static whorl)
set(WHORL_STATIC_NEEDS protobuf-c md ${OpenMP_C_LIB_NAMES} m ${CMAKE_DL_LIBS})
target_link_libraries(whorl_static INTERFACE ${WHORL_STATIC_NEEDS})
set_target_properties(whorl_static PROPERTIES OUTPUT_NAME whorl LINKER_LANGUAGE C)

foreach(library whorl whorl_static)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                             "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  add_library(Whorl::${library} ALIAS ${library})
endforeach()
