/* cuDNN's networks, against Keras's layers with their weights in cuDNN's order. The expected values
 * are TensorFlow's. */
#include "tests/support/testing.h"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): the parameters take more than a line. */
TEST(each_kind_of_cell_runs) {
  assert_op(
      OP_CudnnRNN,
      TEXTS(
          "float32 [[[1]],[[-1.4]]]", "float32 [[[-1.2,-0.9]]]", "float32 [[[0.4,1.3]]]",
          "float32 "
          "[-1.1,0.4,0.1,-0.2,0.3,1.3,-1.1,-0,-1.6,0.1,1.2,2,-0.1,-0.8,0.3,-0.5,-1.5,0.1,1.2,1.6,1."
          "9,-0.5,-1,-1.6,-0.3,1.2,-1.1,1.4,0.8,-1.2,0.5,1.3,1.7,-1.4,1.3,1.1,-1,-0.8,1.8,-0.6]"),
      ATTRS(attr_string("rnn_mode", "lstm"), attr_string("direction", "unidirectional")),
      TEXTS("float32 [[[0.2842046,0.7882576]],[[-0.2736612,0.0910702]]]",
            "float32 [[[-0.2736612,0.0910702]]]", "float32 [[[-0.2863207,0.3130046]]]"));
  assert_op(OP_CudnnRNN,
            TEXTS("float32 [[[-0.8]],[[0.9]]]", "float32 [[[-1.5,-0.1]]]", "float32 [[[-0.6,0.2]]]",
                  "float32 "
                  "[0.4,0.6,-0.3,1.5,1.3,1.7,-0.2,0.9,-0.3,-0.9,0.6,1.8,1.2,-0.9,-1.1,1.1,0.8,1.5,-"
                  "1.4,1.4,-0.3,-0.9,-0.6,2,1.8,-1.7,-0.7,0.9,-1.9,-1.9]"),
            ATTRS(attr_string("rnn_mode", "gru"), attr_string("direction", "unidirectional")),
            TEXTS("float32 [[[-1.026552,-0.6300605]],[[-0.3305582,-0.2023282]]]",
                  "float32 [[[-0.3305582,-0.2023282]]]"));
  assert_op(OP_CudnnRNN,
            TEXTS("float32 [[[-1.8]],[[1.5]]]", "float32 [[[-0.7]]]", "float32 [[[-0.7]]]",
                  "float32 [1.2,-0.7,1,-0.5]"),
            ATTRS(attr_string("rnn_mode", "rnn_relu"), attr_string("direction", "unidirectional")),
            TEXTS("float32 [[[0]],[[2.3]]]", "float32 [[[2.3]]]"));
  assert_op(OP_CudnnRNN,
            TEXTS("float32 [[[-0.8]],[[-0.5]]]", "float32 [[[-1.3]],[[-1.7]],[[1.5]]]",
                  "float32 [[[1.5]],[[-0.2]],[[0.8]]]",
                  "float32 [1.5,-0.4,-1.7,-1.4,-1.3,1.3,0.8,1,1,0.8,1.2,-0.7]"),
            ATTRS(attr_string("rnn_mode", "rnn_tanh"), attr_string("direction", "unidirectional")),
            TEXTS("float32 [[[0.8208586]],[[0.9803578]]]",
                  "float32 [[[0.6212096]],[[-0.5688941]],[[0.9803578]]]"));
}

TEST(layers_run_both_ways_over_sequences_of_their_own_lengths) {
  assert_op(
      OP_CudnnRNNV3,
      TEXTS("float32 [[[-0.6],[-0.2]],[[-1.6],[-1.6]]]",
            "float32 [[[0.2],[0.3],[0.5],[-1.4]],[[0.5],[-1.7],[1],[0.4]]]",
            "float32 [[[1.3],[1.7],[0.8],[-0.9]],[[-1.2],[1.9],[1.5],[0.7]]]",
            "float32 "
            "[1.7,-1.8,1.3,-1.1,1.2,0.6,1.9,1.7,-1.4,1.9,-0.9,1.6,-0.5,1.4,-0.8,-0.6,-1.2,1.8,1.2,-"
            "0.2,-0.9,-1.6,1.8,0.7,-1.8,1.3,1.9,1.4,-2,-0.1,1.2,-0.4,-0.2,1.7,-1.7,-1.4,1.6,-1.9,-"
            "2,-0.7,1.7,1.2,1.9,-0.4,-1.2,-0.3,0.9,1.1,0.4,1.6,0,-1.7,1.7,1.8]",
            "int32 [1,2]"),
      ATTRS(attr_string("rnn_mode", "gru"), attr_string("direction", "bidirectional"),
            attr_bool("time_major", false)),
      TEXTS(
          "float32 [[[0.344865,-1.397884],[0,0]],[[0.1722583,0.4320788],[-0.05783067,0.3801725]]]",
          "float32 "
          "[[[-0.6007004],[-0.09223989],[0.344865],[-1.397884]],[[-0.1162615],[0.2793417],[-0."
          "05783067],[0.4320788]]]"));
}
/* NOLINTEND(bugprone-suspicious-missing-comma) */

TEST(parameters_are_packed_and_unpacked) {
  assert_op(OP_CudnnRNNParamsSize, TEXTS("int32 2", "int32 3", "int32 5"),
            ATTRS(attr_type("T", DTYPE_FLOAT32), attr_type("S", DTYPE_INT32)),
            TEXTS("int32 [216]"));
  assert_op(OP_CudnnRNNCanonicalToParams,
            TEXTS("int32 1", "int32 1", "int32 2", "float32 [[1,2]]", "float32 [[3]]",
                  "float32 [4]", "float32 [5]"),
            ATTRS(attr_string("rnn_mode", "rnn_tanh"), attr_int("num_params", 2)),
            TEXTS("float32 [1,2,3,4,5]"));
  assert_op(OP_CudnnRNNParamsToCanonical,
            TEXTS("int32 1", "int32 1", "int32 2", "float32 [1,2,3,4,5]"),
            ATTRS(attr_string("rnn_mode", "rnn_tanh"), attr_int("num_params", 2)),
            TEXTS("float32 [[1,2]]", "float32 [[3]]", "float32 [4]", "float32 [5]"));
}

TEST(what_is_missing_is_refused) {
  assert_op_fails(OP_CudnnRNN,
                  TEXTS("float32 [[[1]]]", "float32 [[[1]]]", "float32 [[[1]]]", "float32 [1,2]"),
                  NO_ATTRS, "too short");
  assert_op_fails(OP_CudnnRNN,
                  TEXTS("float32 [[[1]]]", "float32 [[[1]]]", "float32 [[[1]]]", "float32 [1]"),
                  ATTRS(attr_string("input_mode", "skip_input")), "input_mode");
  assert_op_fails(
      OP_CudnnRNNV3,
      TEXTS("float32 [[[1]]]", "float32 [[[1]]]", "float32 [[[1]]]", "float32 [1]", "int32 [1]"),
      ATTRS(attr_int("num_proj", 2)), "num_proj");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_kind_of_cell_runs),
      cmocka_unit_test(layers_run_both_ways_over_sequences_of_their_own_lengths),
      cmocka_unit_test(parameters_are_packed_and_unpacked),
      cmocka_unit_test(what_is_missing_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
