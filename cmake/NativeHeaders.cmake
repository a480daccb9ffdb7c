# The native tier copies definitions from these headers into the C that it generates, so the library
# carries their text. A header may use only those before it.

set(native_headers executor/vector/math.h executor/vector/angle_math.h
                   executor/vector/random_math.h executor/objects/list_rows.h
                   executor/machine/register.h executor/native/host.h)

set(native_bytes "")
foreach(header IN LISTS native_headers)
  file(READ "${PROJECT_SOURCE_DIR}/${header}" digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}0a")
  string(APPEND native_bytes "${bytes}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${header}")
endforeach()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/native_headers.inc" CONTENT "${native_bytes}")
