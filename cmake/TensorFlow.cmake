# The drop-in for libtensorflow. It is laid out as a prefix of its own, `tensorflow/` in the build
# and `lib/whorl/tensorflow/` once installed, so that it never shadows the real one by accident.

set(drop_in_source "${PROJECT_SOURCE_DIR}/api/tensorflow")
set(drop_in_prefix "${PROJECT_BINARY_DIR}/tensorflow")

file(GLOB_RECURSE drop_in_sources CONFIGURE_DEPENDS "${drop_in_source}/*.c")
add_library(whorl_tensorflow_objects OBJECT ${drop_in_sources})
target_include_directories(whorl_tensorflow_objects PUBLIC "${PROJECT_SOURCE_DIR}"
                           "${drop_in_source}/include")

add_library(whorl_tensorflow SHARED ${WHORL_OBJECTS})
target_link_libraries(whorl_tensorflow PRIVATE whorl_tensorflow_objects whorl_dependencies)
target_link_options(whorl_tensorflow PRIVATE "LINKER:--version-script=${drop_in_source}/exports.map"
                    LINKER:-z,nodelete)
set_target_properties(whorl_tensorflow PROPERTIES OUTPUT_NAME tensorflow
                      LINK_DEPENDS "${drop_in_source}/exports.map")

# Some programs link this too, though they call nothing in it.
file(CONFIGURE OUTPUT generated/tensorflow_framework.c CONTENT "typedef int nothing;\n")
add_library(whorl_tensorflow_framework SHARED
            "${PROJECT_BINARY_DIR}/generated/tensorflow_framework.c")
set_target_properties(whorl_tensorflow_framework PROPERTIES OUTPUT_NAME tensorflow_framework)
add_dependencies(whorl_tensorflow whorl_tensorflow_framework)

set_target_properties(whorl_tensorflow whorl_tensorflow_framework PROPERTIES SOVERSION 2
                      LIBRARY_OUTPUT_DIRECTORY "${drop_in_prefix}/lib")

file(GLOB_RECURSE drop_in_headers CONFIGURE_DEPENDS RELATIVE "${drop_in_source}"
     "${drop_in_source}/include/*.h")
foreach(header IN LISTS drop_in_headers)
  configure_file("${drop_in_source}/${header}" "${drop_in_prefix}/${header}" COPYONLY)
endforeach()
configure_file(cmake/tensorflow.pc.in "${drop_in_prefix}/lib/pkgconfig/tensorflow.pc" @ONLY)

set(drop_in_destination "${CMAKE_INSTALL_LIBDIR}/whorl/tensorflow")
install(TARGETS whorl_tensorflow whorl_tensorflow_framework DESTINATION "${drop_in_destination}/lib")
install(DIRECTORY "${drop_in_source}/include" DESTINATION "${drop_in_destination}")
install(DIRECTORY "${drop_in_prefix}/lib/pkgconfig" DESTINATION "${drop_in_destination}/lib")
