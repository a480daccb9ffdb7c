/* Builds and runs the scripts of script.h. */
#include "tests/support/script.h"

void script_begin(Builder *script) {
  Library *library;
  assert_ok(library_create(&library));
  builder_begin(script, library, "script");
}

void check_script(Builder *script, Values results, const char *const *expected, const char *words,
                  const char *file, int line) {
  Tensor *outputs[16] = {0};
  assert_true(results.count <= COUNT_OF(outputs));
  Function *function;
  check_ok(builder_finish(script, results, &function), file, line);
  Status status = run_function(function, NULL, outputs);
  if (words) {
    check_fails(status, words, file, line);
  } else {
    check_ok(status, file, line);
    for (int index = 0; index < results.count; index++) {
      check_tensor(outputs[index], expected[index], file, line);
      tensor_release(outputs[index]);
    }
  }
  library_free(script->library);
}

Value script_variable(Builder *script, const char *name, const char *text) {
  Value value = build_from_text(script, text);
  Attrs attrs = ATTRS(attr_string("shared_name", name), attr_type("dtype", value_dtype(value)),
                      attr_shape("shape", value_shape(value)));
  Value variable = build(script, OP_VarHandleOp, NO_VALUES, attrs);
  build_node(script, OP_AssignVariableOp, VALUES(variable, value), NO_ATTRS);
  return variable;
}

Value script_read(Builder *script, Value variable) {
  Attr dtype = attr_type("dtype", type_item(value_type(variable))->dtype);
  return build(script, OP_ReadVariableOp, VALUES(variable), ATTRS(dtype));
}
