# What `cmake --install` and CPack deliver. All of it still works after the prefix is moved.

include(CMakePackageConfigHelpers)

install(TARGETS whorl_cli)
install(TARGETS whorl whorl_static EXPORT whorl_targets)
install(DIRECTORY include/whorl TYPE INCLUDE)
install(FILES docs/whorl.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")

set(manual_folder "${CMAKE_INSTALL_DATAROOTDIR}/doc/whorl")
install(DIRECTORY docs/ DESTINATION "${manual_folder}" FILES_MATCHING PATTERN "*.md")
install(DIRECTORY examples DESTINATION "${manual_folder}")
file(RELATIVE_PATH to_headers "${CMAKE_INSTALL_FULL_DATAROOTDIR}/doc/whorl"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(RELATIVE_PATH to_drop_in "${CMAKE_INSTALL_FULL_DATAROOTDIR}/doc/whorl"
     "${CMAKE_INSTALL_FULL_LIBDIR}/whorl/tensorflow")
foreach(name manual_folder to_headers to_drop_in)
  install(CODE "set(${name} [[${${name}}]])")
endforeach()
install(SCRIPT cmake/RelinkManual.cmake)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Whorl")
install(EXPORT whorl_targets NAMESPACE Whorl:: FILE WhorlConfig.cmake
        DESTINATION "${package_folder}")
write_basic_package_version_file(WhorlConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/WhorlConfigVersion.cmake" DESTINATION "${package_folder}")

file(RELATIVE_PATH include_from_pkgconfig "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
set(static_flags ${WHORL_STATIC_NEEDS})
list(TRANSFORM static_flags PREPEND -l REGEX "^[^/]")
list(JOIN static_flags " " static_flags)
configure_file(cmake/whorl.pc.in whorl.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/whorl.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(WHORL_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_NAME whorl)
  set(CPACK_PACKAGE_CONTACT "The Whorl project")
  set(CPACK_PACKAGE_DESCRIPTION
      "Runs, differentiates and converts TensorFlow graphs, from C or the command line.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  # dpkg-shlibdeps finds what is linked, with its version, but not what is loaded when needed.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0-openmp")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libunistring2, libjpeg62-turbo, libpng16-16, libgif7, libzip4")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS
      "gcc | c-compiler, libmd-dev, libopenblas-openmp-dev, libprotobuf-c-dev, openmpi-bin")
  set(CPACK_PROJECT_CONFIG_FILE "${PROJECT_SOURCE_DIR}/cmake/DebianPackage.cmake")
  include(CPack)
endif()
