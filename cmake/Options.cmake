# Compiler options for all of Whorl's own code.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Only the inner loops gain from -O3; elsewhere it costs size and build time.
string(REPLACE "-O3" "-O2" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

# A project that includes Whorl and names no kind of build should still get a fast library.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O2 -DNDEBUG)
endif()

add_compile_definitions(_GNU_SOURCE)
add_compile_options(
  -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -Wno-missing-field-initializers # Rows of tables leave out what is zero.
  -ffp-contract=off               # A product is fused with a sum only where the code says so.
  -fno-math-errno -fno-semantic-interposition
  -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(CMAKE_C_COMPILER_ID MATCHES "Clang")
  # Inner loops join conditions with & and |, which need no branch.
  add_compile_options(-Wno-bitwise-conditional-parentheses -Wno-bitwise-instead-of-logical)
  # A loop that is marked for vectors may stay scalar, as most do under a sanitizer.
  add_compile_options(-Wno-pass-failed)
endif()
if(WHORL_WERROR)
  add_compile_options(-Werror)
endif()
if(WHORL_SANITIZE)
  add_compile_options(-fsanitize=${WHORL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WHORL_SANITIZE})
endif()
