# Turns the .proto subset into C. Sources include it as "tensorflow.pb-c.h".

set(proto_folder "${PROJECT_SOURCE_DIR}/compat/files/proto")
set(generated_folder "${PROJECT_BINARY_DIR}/generated")
set(generated_sources "${generated_folder}/tensorflow.pb-c.c" "${generated_folder}/tensorflow.pb-c.h")
file(MAKE_DIRECTORY "${generated_folder}")

add_custom_command(
  OUTPUT ${generated_sources}
  COMMAND "${WHORL_PROTOC_C}" "--proto_path=${proto_folder}" "--c_out=${generated_folder}"
          tensorflow.proto
  DEPENDS "${proto_folder}/tensorflow.proto"
  COMMENT "Generating C from tensorflow.proto"
  VERBATIM)

whorl_add_objects(whorl_protobuf ${generated_sources})
target_compile_options(whorl_protobuf PRIVATE -w -fvisibility=hidden)
add_dependencies(whorl_core whorl_protobuf)
