/* Gives bytes to the ops that parse them: image files, base64, CSV and regular expressions. The
 * first byte chooses the op. Base64 must also come back the same when it is written and read. */
#include "executor/kernel.h"
#include "functions/build/shorthands.h"
#include "tests/fuzz/fuzzing.h"

enum { MOST_VALUES = 4 };

static Node *build_parser(Builder *builder, int choice, Value text) {
  bool variant = choice & 4;
  switch (choice & 3) {
  case 0:
    return build_node(
        builder, OP_DecodeImage, VALUES(text),
        ATTRS(attr_int("channels", (choice >> 3) % 5), attr_bool("expand_animations", variant)));
  case 1:
    return build_node(builder, variant ? OP_EncodeBase64 : OP_DecodeBase64, VALUES(text),
                      ATTRS(attr_bool("pad", choice & 8)));
  case 2: {
    Value number = build_int32(builder, 0);
    Value real = build_vector(builder, DTYPE_FLOAT32, NULL, 0);
    return build_node(builder, OP_DecodeCSV, VALUES(text, number, text, real),
                      ATTRS(attr_bool("use_quote_delim", variant),
                            attr_ints("select_cols", (int64_t[]){0, 2, 3}, choice & 8 ? 3 : 0)));
  }
  default: {
    Value subject = build_string(builder, "a Aa,\xc3\xa9\xff 7");
    return build_node(builder, OP_RegexReplace,
                      VALUES(subject, text, build_string(builder, "<\\0>")), NO_ATTRS);
  }
  }
}

/* Gives the first output of a node whose inputs are constants, or NULL. */
static Tensor *evaluate(const Node *node) {
  Tensor *inputs[MOST_VALUES];
  Tensor *outputs[MOST_VALUES] = {NULL};
  for (int i = 0; node && i < node->input_count; i++) {
    inputs[i] = value_constant(node->inputs[i]);
  }
  if (!node || !succeeded(kernel_evaluate(node, inputs, outputs))) {
    return NULL;
  }
  for (int i = 1; i < node->output_count; i++) {
    tensor_release(outputs[i]);
  }
  return outputs[0];
}

static void parse(Builder *builder, int choice, Tensor *text) {
  const Node *parser = build_parser(builder, choice, build_constant(builder, text));
  Tensor *result = evaluate(parser);
  if (result && parser->op == OP_EncodeBase64) {
    Tensor *again =
        evaluate(build_unary(builder, OP_DecodeBase64, build_constant(builder, result)).node);
    if (!again || !tensor_equal(again, text)) {
      report_finding("the bytes did not come back from base64");
    }
    tensor_release(again);
  }
  tensor_release(result);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Library *library = NULL;
  Tensor *text = NULL;
  if (size > 0 && succeeded(library_create(&library)) &&
      succeeded(tensor_create_string((Bytes){(const char *)data + 1, size - 1}, &text))) {
    Builder builder;
    builder_begin(&builder, library, "fuzz");
    parse(&builder, data[0], text);
    succeeded(builder_take_status(&builder));
  }
  tensor_release(text);
  library_free(library);
  return 0;
}
