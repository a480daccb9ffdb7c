/* The CTC loss and the edit distance. The expected values are TensorFlow's. */
#include "tests/support/gradients.h"
#include "tests/support/sketch.h"

static const char scores[] = "float32 [[[0,1,2]],[[1,0,0]],[[0,2,1]]]";
static const char places[] = "int64 [[0,0],[0,1]]";

TEST(the_loss_sums_every_path) {
  assert_op(OP_CTCLoss, TEXTS(scores, places, "int32 [0,1]", "int32 [3]"), NO_ATTRS,
            TEXTS("float32 [1.14094]", "float32 "
                                       "[[[-0.112028,0.244728,-0.1327]],[[-0.329814,0.1576,0."
                                       "172214]],[[0.0900306,-0.320144,0.230114]]]"));
}

TEST(a_repeated_label_needs_a_blank_unless_it_is_told_otherwise) {
  assert_op(OP_CTCLoss, TEXTS(scores, places, "int32 [1,1]", "int32 [3]"), NO_ATTRS,
            TEXTS("float32 [3.36666]", "float32 "
                                       "[[[0.0900306,-0.755272,0.665241]],[[0.576117,0.211942,-0."
                                       "788058]],[[0.0900306,-0.334759,0.244728]]]"));
  assert_op(OP_CTCLoss, TEXTS(scores, places, "int32 [1,1]", "int32 [3]"),
            ATTRS(attr_bool("ctc_merge_repeated", false)),
            TEXTS("float32 [1.95905]", "float32 "
                                       "[[[0.0900306,-0.0900306,0]],[[0.576117,-0.54333,-0.0327868]"
                                       "],[[0.0900306,-0.244728,0.154698]]]"));
  assert_op(OP_CTCLoss, TEXTS(scores, places, "int32 [1,1]", "int32 [3]"),
            ATTRS(attr_bool("preprocess_collapse_repeated", true)),
            TEXTS("float32 [1.2659]", "float32 "
                                      "[[[0.0900306,0.0323336,-0.122364]],[[0.576117,-0.410423,-0."
                                      "165694]],[[0.0900306,-0.122364,0.0323336]]]"));
}

TEST(labels_must_fit_in_their_sequence) {
  assert_op_fails(OP_CTCLoss, TEXTS(scores, places, "int32 [0,1]", "int32 [1]"), NO_ATTRS,
                  "not enough time");
  assert_op(OP_CTCLoss, TEXTS(scores, places, "int32 [0,1]", "int32 [1]"),
            ATTRS(attr_bool("ignore_longer_outputs_than_inputs", true)),
            TEXTS("float32 [0]", "float32 [[[0,0,0]],[[0,0,0]],[[0,0,0]]]"));
  assert_op_fails(OP_CTCLoss, TEXTS(scores, places, "int32 [0,1]", "int32 [4]"), NO_ATTRS,
                  "out of range");
  assert_op_fails(OP_CTCLoss, TEXTS(scores, places, "int32 [2,1]", "int32 [3]"), NO_ATTRS,
                  "follows a blank");
}

TEST(the_gradient_of_the_loss_agrees_with_finite_differences) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value logits = sketch_random_input(&sketch, SHAPE(5, 2, 3));
  Value indices = build_from_text(builder, "int64 [[0,0],[0,1],[1,0]]");
  Value labels = build_from_text(builder, "int32 [1,1,0]");
  Value lengths = build_from_text(builder, "int32 [5,3]");
  Value loss = build(builder, OP_CTCLoss, VALUES(logits, indices, labels, lengths), NO_ATTRS);
  assert_gradients(sketch_finish(&sketch, VALUES(loss)), sketch.inputs,
                   (GradientCheck){.order = 1, .label = "CTCLoss"});
  library_free(sketch.library);
}

TEST(edits_are_counted_for_each_sequence) {
  assert_op(OP_EditDistance,
            TEXTS("int64 [[0,0],[0,1],[0,2],[2,0]]", "int32 [1,2,3,4]", "int64 [3,3]",
                  "int64 [[0,0],[0,1],[1,0]]", "int32 [1,3,5]", "int64 [4,2]"),
            NO_ATTRS, TEXTS("float32 [0.5,1,inf,0]"));
  assert_op(OP_EditDistance,
            TEXTS("int64 [[0,0],[0,1],[0,2],[2,0]]", "int32 [1,2,3,4]", "int64 [3,3]",
                  "int64 [[0,0],[0,1],[1,0]]", "int32 [1,3,5]", "int64 [4,2]"),
            ATTRS(attr_bool("normalize", false)), TEXTS("float32 [1,1,1,0]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_loss_sums_every_path),
      cmocka_unit_test(a_repeated_label_needs_a_blank_unless_it_is_told_otherwise),
      cmocka_unit_test(labels_must_fit_in_their_sequence),
      cmocka_unit_test(the_gradient_of_the_loss_agrees_with_finite_differences),
      cmocka_unit_test(edits_are_counted_for_each_sequence),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
