/* Normalisations, losses and fused cells. The expected values are TensorFlow 2.19's. */
#include <math.h>

#include "executor/vector/softmax_loops.h"
#include "tests/support/sketch.h"

TEST(softmax_survives_large_logits) {
  assert_op(OP_Softmax, TEXTS("float32 [1000,1001,999,-inf,0,0,0,0,1000]"), NO_ATTRS,
            TEXTS("float32 [0.196612,0.534447,0.072329,0,0,0,0,0,0.196612]"));
  assert_op(OP_LogSoftmax, TEXTS("float32[2,2] [0,0.9,-0.7,0.9]"), NO_ATTRS,
            TEXTS("float32[2,2] [-1.241154,-0.341154,-1.783901,-0.183901]"));
  assert_op(OP_LogSoftmax, TEXTS("float64 [[-inf,7],[nan,0]]"), NO_ATTRS,
            TEXTS("float64 [[-inf,0],[nan,nan]]"));
  assert_op(OP_Softmax, TEXTS("float64 [1000,1001]"), NO_ATTRS,
            TEXTS("float64 [0.268941,0.731059]"));
}

static void check_softmax(const SoftmaxLoops *loops, Dice *dice, int rows, int classes) {
  float logits[150 * 40] = {0};
  float out[COUNT_OF(logits)];
  for (int i = 0; i < rows * classes; i++) {
    logits[i] = (float)dice_below(dice, 100) / 10;
  }
  bool takes_log = dice_below(dice, 2);
  loops->normalize(logits, out, rows, classes, takes_log);
  for (int first = 0; first < rows * classes; first += classes) {
    double total = 0;
    for (int i = first; i < first + classes; i++) {
      total += expf(logits[i]);
    }
    for (int i = first; i < first + classes; i++) {
      double share = expf(logits[i]) / total;
      assert_true(takes_log ? fabs(out[i] - log(share)) < 1e-5 : fabs(out[i] - share) < 1e-6);
    }
  }
}

TEST(softmax_covers_every_edge) {
  const SoftmaxLoops *variants[] = {&softmax_loops_baseline, VECTOR_SELECT(softmax_loops),
                                    VECTOR_SELECT_WIDEST(softmax_loops)};
  Dice dice = {1};
  for (int i = 0; i < 300; i++) {
    check_softmax(variants[i % 3], &dice, 1 + dice_below(&dice, i % 4 < 2 ? 20 : 150),
                  1 + dice_below(&dice, i % 2 ? 8 : 40));
  }
}

TEST(softmax_of_doubles_takes_rows_in_blocks) {
  const Shape shapes[] = {SHAPE(200, 3), SHAPE(5, 100), SHAPE(2, 600)};
  for (int i = 0; i < 2 * COUNT_OF(shapes); i++) {
    Sketch sketch;
    Builder *builder = sketch_begin(&sketch);
    Value x = sketch_random_input(&sketch, shapes[i / 2]);
    Value powers = build_unary(builder, OP_Exp, x);
    Value totals = build_reduce(builder, OP_Sum, powers, build_int32(builder, 1), true);
    Value shares = build_divide(builder, powers, totals);
    Values both = VALUES(build_unary(builder, i % 2 ? OP_LogSoftmax : OP_Softmax, x),
                         i % 2 ? build_unary(builder, OP_Log, shares) : shares);
    Tensor **results = sketch_run(&sketch, sketch_finish(&sketch, both));
    assert_close(results[0], results[1]);
    library_free(sketch.library);
  }
}

TEST(cross_entropies_give_loss_and_gradient) {
  assert_op(
      OP_SoftmaxCrossEntropyWithLogits,
      TEXTS("float32[2,2] [-0.4,-0.2,0.7,-0.2]", "float32[1,2] [0.25,0.75]"), NO_ATTRS,
      TEXTS("float32 [0.648139,1.016154]", "float32[2,2] [0.200166,-0.200166,0.46095,-0.46095]"));
  assert_op(
      OP_SparseSoftmaxCrossEntropyWithLogits,
      TEXTS("float32[2,2] [0.1,-0.9,0.5,0.1]", "int64 [1,0]"), NO_ATTRS,
      TEXTS("float32 [1.313262,0.513015]", "float32[2,2] [0.731059,-0.731059,-0.401312,0.401312]"));
  assert_op_fails(OP_SparseSoftmaxCrossEntropyWithLogits, TEXTS("float32 [[1,2]]", "int32 [2]"),
                  NO_ATTRS, "2");
}

TEST(batch_norm_trains_and_differentiates) {
  assert_op(OP_FusedBatchNorm,
            TEXTS("float32[2,2,1,1] [-0.9,1.8,-1.2,-0.3]", "float32 [-0.7,-0.2]",
                  "float32 [-0.6,-0.5]", "float32 [0.5,-0.4]", "float32 [0.6,1]"),
            ATTRS(attr_string("data_format", "NCHW"), attr_float("exponential_avg_factor", 0.25F),
                  attr_float("epsilon", 0.5F)),
            TEXTS("float32[2,2,1,1] [-0.74526,-0.66589,-0.45474,-0.33411]",
                  "float32 [0.1125,-0.1125]", "float32 [0.46125,1.30125]", "float32 [-1.05,0.75]",
                  "float32 [0.0225,1.1025]"));
  assert_op(OP_FusedBatchNormGrad,
            TEXTS("float32[2,2,1,1] [0.9,0.4,0.1,-0.4]", "float32[2,2,1,1] [-0.9,1.8,-1.2,-0.3]",
                  "float32 [-0.7,-0.2]", "float32 [-1.05,0.75]", "float32 [0.0225,1.1025]"),
            ATTRS(attr_string("data_format", "NCHW"), attr_float("epsilon", 0.5F)),
            TEXTS("float32[2,2,1,1] [-0.370679,-0.019718,0.370679,0.019718]",
                  "float32 [0.166012,0.66356]", "float32 [1,0]", "float32[0] []", "float32[0] []"));
  assert_op(OP_FusedBatchNormGrad,
            TEXTS("float32[2,1,1,2] [-0.7,0.9,0,-0.8]", "float32[2,1,1,2] [0.2,0.6,0.2,0.8]",
                  "float32 [-0.7,-0.2]", "float32 [-0.9,0.1]", "float32 [0.6,0.2]"),
            ATTRS(attr_bool("is_training", false)),
            TEXTS("float32[2,1,1,2] [0.632535,-0.402392,0,0.357681]",
                  "float32 [-0.993983,-0.245906]", "float32 [-0.7,0.1]", "float32[0] []",
                  "float32[0] []"));
}

TEST(response_norm_sums_neighbours) {
  for (int radius = 8; radius <= 9; radius++) { /* By additions, and by a convolution. */
    assert_op(OP_LRN, TEXTS("float32[1,1,2,3] [1,1,1,2,0,2]"),
              ATTRS(attr_int("depth_radius", radius)),
              TEXTS("float32[1,1,2,3] [0.5,0.5,0.5,0.666667,0,0.666667]"));
  }
  assert_op(
      OP_LRN, TEXTS("float32[1,1,1,4] [0.3,0.7,0.2,-0.5]"),
      ATTRS(attr_int("depth_radius", 1), attr_float("alpha", 0.5F), attr_float("beta", 0.75F)),
      TEXTS("float32[1,1,1,4] [0.247844,0.571669,0.156232,-0.451717]"));
  assert_op(
      OP_LRNGrad,
      TEXTS("float32[1,1,1,4] [0.7,0,0,0.5]", "float32[1,1,1,4] [0.3,0.7,0.2,-0.5]",
            "float32[1,1,1,4] [0.247844,0.571669,0.156232,-0.451717]"),
      ATTRS(attr_int("depth_radius", 1), attr_float("alpha", 0.5F), attr_float("beta", 0.75F)),
      TEXTS("float32[1,1,1,4] [0.548043,-0.070607,0.029588,0.377745]"));
}

TEST(lstm_cell_has_peepholes_and_a_gradient) {
  assert_op(OP_LSTMBlockCell,
            TEXTS("float32[2,1] [-0.7,0.6]", "float32[2,1] [0.4,0.6]", "float32[2,1] [-0.6,0.6]",
                  "float32[2,4] [-0.6,-0.8,0.7,0.7,0.8,-0.1,-0.5,-1]", "float32 [0.3]",
                  "float32 [0.4]", "float32 [0.7]", "float32 [-0.4,-0.6,0.3,0.6]"),
            ATTRS(attr_bool("use_peephole", true), attr_float("cell_clip", 0.25F)),
            TEXTS("float32[2,1] [0.415809,0.475021]", "float32[2,1] [0.25,0.117279]",
                  "float32[2,1] [0.780743,0.840238]", "float32[2,1] [0.707857,0.622952]",
                  "float32[2,1] [0.019997,-0.814414]", "float32[2,1] [0.244919,0.116744]",
                  "float32[2,1] [0.173368,0.072726]"));
  assert_op(OP_LSTMBlockCellGrad,
            TEXTS("float32[2,1] [-0.7,0.6]", "float32[2,1] [0.4,0.6]", "float32[2,1] [-0.6,0.6]",
                  "float32[2,4] [-0.6,-0.8,0.7,0.7,0.8,-0.1,-0.5,-1]", "float32 [0.3]",
                  "float32 [0.4]", "float32 [0.7]", "float32 [-0.4,-0.6,0.3,0.6]",
                  "float32[2,1] [0.415809,0.475021]", "float32[2,1] [0.25,0.117279]",
                  "float32[2,1] [0.780743,0.840238]", "float32[2,1] [0.707857,0.622952]",
                  "float32[2,1] [0.019997,-0.814414]", "float32[2,1] [0.244919,0.116744]",
                  "float32[2,1] [0.9,-0.7]", "float32[2,1] [0,0.8]"),
            ATTRS(attr_bool("use_peephole", true)),
            TEXTS("float32[2,1] [0.72863,-0.156686]",
                  "float32[2,4] [.004372,.374079,.061626,0,.039213,-.030883,-.015551,.021937]",
                  "float32 [0.025276]", "float32 [0.01532]", "float32 [0.002573]"));
}

TEST(lstm_sequence_stops_at_its_limit) {
  assert_op(OP_BlockLSTMV2,
            TEXTS("int64 2", "float32[3,1,1] [-0.2,0.2,-1]", "float32[1,1] [0.3]",
                  "float32[1,1] [0.8]", "float32[2,4] [-0.6,-0.8,0.7,0.7,0.8,-0.1,-0.5,-1]",
                  "float32 [0.3]", "float32 [0.4]", "float32 [0.7]", "float32 [-0.4,-0.6,0.3,0.6]"),
            ATTRS(attr_bool("use_peephole", true)),
            TEXTS("float32[3,1,1] [0.610639,0.369413,0]", "float32[3,1,1] [-0.023409,0.146862,0]",
                  "float32[3,1,1] [0.401312,0.316825,0]", "float32[3,1,1] [0.411835,0.701079,0]",
                  "float32[3,1,1] [-0.235496,0.417631,0]", "float32[3,1,1] [-0.023405,0.145815,0]",
                  "float32[3,1,1] [-0.009639,0.102228,0]"));
  assert_op(
      OP_BlockLSTMGradV2,
      TEXTS("int64 2", "float32[3,1,1] [-0.2,0.2,-1]", "float32[1,1] [0.3]", "float32[1,1] [0.8]",
            "float32[2,4] [-0.6,-0.8,0.7,0.7,0.8,-0.1,-0.5,-1]", "float32 [0.3]", "float32 [0.4]",
            "float32 [0.7]", "float32 [-0.4,-0.6,0.3,0.6]", "float32[3,1,1] [0.610639,0.369413,0]",
            "float32[3,1,1] [-0.023409,0.146862,0]", "float32[3,1,1] [0.401312,0.316825,0]",
            "float32[3,1,1] [0.411835,0.701079,0]", "float32[3,1,1] [-0.235496,0.417631,0]",
            "float32[3,1,1] [-0.023405,0.145815,0]", "float32[3,1,1] [-0.009639,0.102228,0]",
            "float32[3,1,1] [0.7,0.8,0.3]", "float32[3,1,1] [-0.5,0.5,-0.6]"),
      ATTRS(attr_bool("use_peephole", true)),
      TEXTS("float32[3,1,1] [0.32585,0.194342,0]", "float32[1,1] [0.352153]",
            "float32[1,1] [-0.293402]",
            "float32[2,4] [.03199,-.013451,-.027901,.002375,-.039244,.049182,.389718,.002578]",
            "float32 [-0.016938]", "float32 [0.018559]", "float32 [0.002164]",
            "float32 [0.064545,0.055561,0.843269,0.018685]"));
}

TEST(gru_cell_has_a_gradient) {
  assert_op(OP_GRUBlockCell,
            TEXTS("float32[2,1] [0.7,-0.9]", "float32[2,1] [0.7,-0.7]",
                  "float32[2,2] [-0.2,-0.4,0.4,-0.6]", "float32[2,1] [-0.2,-1]",
                  "float32 [-0.5,-0.2]", "float32 [-0.8]"),
            NO_ATTRS,
            TEXTS("float32[2,1] [0.41096,0.354344]", "float32[2,1] [0.28905,0.641067]",
                  "float32[2,1] [-0.841903,-0.355704]", "float32[2,1] [-0.396215,-0.576421]"));
  assert_op(OP_GRUBlockCellGrad,
            TEXTS("float32[2,1] [0.7,-0.9]", "float32[2,1] [0.7,-0.7]",
                  "float32[2,2] [-0.2,-0.4,0.4,-0.6]", "float32[2,1] [-0.2,-1]",
                  "float32 [-0.5,-0.2]", "float32 [-0.8]", "float32[2,1] [0.41096,0.354344]",
                  "float32[2,1] [0.28905,0.641067]", "float32[2,1] [-0.841903,-0.355704]",
                  "float32[2,1] [0.3,-0.2]"),
            NO_ATTRS,
            TEXTS("float32[2,1] [-0.04834,0.008211]", "float32[2,1] [-5.373759e-05,-0.119518]",
                  "float32[2,1] [0.062109,-0.062704]",
                  "float32[2,2] [-0.010524,0.095058,-0.010042,0.015844]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(softmax_survives_large_logits),
      cmocka_unit_test(softmax_covers_every_edge),
      cmocka_unit_test(softmax_of_doubles_takes_rows_in_blocks),
      cmocka_unit_test(cross_entropies_give_loss_and_gradient),
      cmocka_unit_test(batch_norm_trains_and_differentiates),
      cmocka_unit_test(response_norm_sums_neighbours),
      cmocka_unit_test(lstm_cell_has_peepholes_and_a_gradient),
      cmocka_unit_test(lstm_sequence_stops_at_its_limit),
      cmocka_unit_test(gru_cell_has_a_gradient),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
