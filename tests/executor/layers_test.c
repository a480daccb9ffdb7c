/* Normalisations, losses and fused cells. The expected values are TensorFlow 2.19's. */
#include "tests/support/testing.h"

TEST(softmax_survives_large_logits) {
  assert_op(OP_Softmax, TEXTS("float32 [1000,1001,999,-inf,0,0,0,0,1000]"), NO_ATTRS,
            TEXTS("float32 [0.1966119,0.5344467,0.07232949,0,0,0,0,0,0.1966119]"));
  assert_op(OP_LogSoftmax, TEXTS("float32[2,2] [0,0.9,-0.7,0.9]"), NO_ATTRS,
            TEXTS("float32[2,2] [-1.241154,-0.3411539,-1.783901,-0.1839008]"));
  assert_op(OP_Softmax, TEXTS("float64 [1000,1001]"), NO_ATTRS,
            TEXTS("float64 [0.2689414,0.7310586]"));
}

TEST(cross_entropies_give_loss_and_gradient) {
  assert_op(OP_SoftmaxCrossEntropyWithLogits,
            TEXTS("float32[2,2] [-0.4,-0.2,0.7,-0.2]", "float32[1,2] [0.25,0.75]"), NO_ATTRS,
            TEXTS("float32 [0.6481389,1.016154]",
                  "float32[2,2] [0.200166,-0.200166,0.4609495,-0.4609495]"));
  assert_op(OP_SparseSoftmaxCrossEntropyWithLogits,
            TEXTS("float32[2,2] [0.1,-0.9,0.5,0.1]", "int64 [1,0]"), NO_ATTRS,
            TEXTS("float32 [1.313262,0.5130153]",
                  "float32[2,2] [0.7310586,-0.7310586,-0.4013124,0.4013123]"));
  assert_op_fails(OP_SparseSoftmaxCrossEntropyWithLogits, TEXTS("float32 [[1,2]]", "int32 [2]"),
                  NO_ATTRS, "2");
}

TEST(batch_norm_trains_and_differentiates) {
  assert_op(OP_FusedBatchNorm,
            TEXTS("float32[2,2,1,1] [-0.9,1.8,-1.2,-0.3]", "float32 [-0.7,-0.2]",
                  "float32 [-0.6,-0.5]", "float32 [0.5,-0.4]", "float32 [0.6,1]"),
            ATTRS(attr_string("data_format", "NCHW"), attr_float("exponential_avg_factor", 0.25F),
                  attr_float("epsilon", 0.5F)),
            TEXTS("float32[2,2,1,1] [-0.7452601,-0.66589,-0.45474,-0.33411]",
                  "float32 [0.1125,-0.1125]", "float32 [0.46125,1.30125]", "float32 [-1.05,0.75]",
                  "float32 [0.0225,1.1025]"));
  assert_op(OP_FusedBatchNormGrad,
            TEXTS("float32[2,2,1,1] [0.9,0.4,0.1,-0.4]", "float32[2,2,1,1] [-0.9,1.8,-1.2,-0.3]",
                  "float32 [-0.7,-0.2]", "float32 [-1.05,0.75]", "float32 [0.0225,1.1025]"),
            ATTRS(attr_string("data_format", "NCHW"), attr_float("epsilon", 0.5F)),
            TEXTS("float32[2,2,1,1] [-0.3706795,-0.01971801,0.3706795,0.01971801]",
                  "float32 [0.1660115,0.6635601]", "float32 [1,0]", "float32[0] []",
                  "float32[0] []"));
  assert_op(OP_FusedBatchNormGrad,
            TEXTS("float32[2,1,1,2] [-0.7,0.9,0,-0.8]", "float32[2,1,1,2] [0.2,0.6,0.2,0.8]",
                  "float32 [-0.7,-0.2]", "float32 [-0.9,0.1]", "float32 [0.6,0.2]"),
            ATTRS(attr_bool("is_training", false)),
            TEXTS("float32[2,1,1,2] [0.6325346,-0.4023916,-0,0.3576815]",
                  "float32 [-0.9939829,-0.245906]", "float32 [-0.7,0.09999996]", "float32[0] []",
                  "float32[0] []"));
}

TEST(response_norm_sums_neighbours) {
  assert_op(
      OP_LRN, TEXTS("float32[1,1,1,4] [0.3,0.7,0.2,-0.5]"),
      ATTRS(attr_int("depth_radius", 1), attr_float("alpha", 0.5F), attr_float("beta", 0.75F)),
      TEXTS("float32[1,1,1,4] [0.2478443,0.5716689,0.1562316,-0.4517165]"));
  assert_op(
      OP_LRNGrad,
      TEXTS("float32[1,1,1,4] [0.7,0,0,0.5]", "float32[1,1,1,4] [0.3,0.7,0.2,-0.5]",
            "float32[1,1,1,4] [0.2478443,0.5716689,0.1562316,-0.4517165]"),
      ATTRS(attr_int("depth_radius", 1), attr_float("alpha", 0.5F), attr_float("beta", 0.75F)),
      TEXTS("float32[1,1,1,4] [0.5480433,-0.07060681,0.02958842,0.3777454]"));
}

TEST(lstm_cell_has_peepholes_and_a_gradient) {
  assert_op(OP_LSTMBlockCell,
            TEXTS("float32[2,1] [-0.7,0.6]", "float32[2,1] [0.4,0.6]", "float32[2,1] [-0.6,0.6]",
                  "float32[2,4] [-0.6,-0.8,0.7,0.7,0.8,-0.1,-0.5,-1]", "float32 [0.3]",
                  "float32 [0.4]", "float32 [0.7]", "float32 [-0.4,-0.6,0.3,0.6]"),
            ATTRS(attr_bool("use_peephole", true), attr_float("cell_clip", 0.25F)),
            TEXTS("float32[2,1] [0.4158095,0.4750208]", "float32[2,1] [0.25,0.1172792]",
                  "float32[2,1] [0.7807428,0.840238]", "float32[2,1] [0.7078573,0.6229516]",
                  "float32[2,1] [0.01999731,-0.8144141]", "float32[2,1] [0.2449187,0.1167444]",
                  "float32[2,1] [0.1733675,0.0727261]"));
  assert_op(
      OP_LSTMBlockCellGrad,
      TEXTS("float32[2,1] [-0.7,0.6]", "float32[2,1] [0.4,0.6]", "float32[2,1] [-0.6,0.6]",
            "float32[2,4] [-0.6,-0.8,0.7,0.7,0.8,-0.1,-0.5,-1]", "float32 [0.3]", "float32 [0.4]",
            "float32 [0.7]", "float32 [-0.4,-0.6,0.3,0.6]", "float32[2,1] [0.4158095,0.4750208]",
            "float32[2,1] [0.25,0.1172792]", "float32[2,1] [0.7807428,0.840238]",
            "float32[2,1] [0.7078573,0.6229516]", "float32[2,1] [0.01999731,-0.8144141]",
            "float32[2,1] [0.2449187,0.1167444]", "float32[2,1] [0.9,-0.7]",
            "float32[2,1] [-0,0.8]"),
      ATTRS(attr_bool("use_peephole", true)),
      TEXTS("float32[2,1] [0.7286304,-0.1566855]",
            "float32[2,4] "
            "[0.004371827,0.3740789,0.06162606,-0,0.03921266,-0.03088305,-0.01555082,0.02193701]",
            "float32 [0.02527633]", "float32 [0.01531993]", "float32 [0.002572754]"));
}

TEST(lstm_sequence_stops_at_its_limit) {
  assert_op(
      OP_BlockLSTMV2,
      TEXTS("int64 2", "float32[3,1,1] [-0.2,0.2,-1]", "float32[1,1] [0.3]", "float32[1,1] [0.8]",
            "float32[2,4] [-0.6,-0.8,0.7,0.7,0.8,-0.1,-0.5,-1]", "float32 [0.3]", "float32 [0.4]",
            "float32 [0.7]", "float32 [-0.4,-0.6,0.3,0.6]"),
      ATTRS(attr_bool("use_peephole", true)),
      TEXTS("float32[3,1,1] [0.6106393,0.3694134,0]", "float32[3,1,1] [-0.02340925,0.146862,0]",
            "float32[3,1,1] [0.4013123,0.3168254,0]", "float32[3,1,1] [0.4118346,0.7010792,0]",
            "float32[3,1,1] [-0.2354958,0.4176313,0]", "float32[3,1,1] [-0.02340498,0.1458151,0]",
            "float32[3,1,1] [-0.009638979,0.102228,0]"));
  assert_op(
      OP_BlockLSTMGradV2,
      TEXTS("int64 2", "float32[3,1,1] [-0.2,0.2,-1]", "float32[1,1] [0.3]", "float32[1,1] [0.8]",
            "float32[2,4] [-0.6,-0.8,0.7,0.7,0.8,-0.1,-0.5,-1]", "float32 [0.3]", "float32 [0.4]",
            "float32 [0.7]", "float32 [-0.4,-0.6,0.3,0.6]",
            "float32[3,1,1] [0.6106393,0.3694134,0]", "float32[3,1,1] [-0.02340925,0.146862,0]",
            "float32[3,1,1] [0.4013123,0.3168254,0]", "float32[3,1,1] [0.4118346,0.7010792,0]",
            "float32[3,1,1] [-0.2354958,0.4176313,0]", "float32[3,1,1] [-0.02340498,0.1458151,0]",
            "float32[3,1,1] [-0.009638979,0.102228,0]", "float32[3,1,1] [0.7,0.8,0.3]",
            "float32[3,1,1] [-0.5,0.5,-0.6]"),
      ATTRS(attr_bool("use_peephole", true)),
      TEXTS("float32[3,1,1] [0.3258505,0.1943418,0]", "float32[1,1] [0.3521532]",
            "float32[1,1] [-0.2934022]",
            "float32[2,4] "
            "[0.03198979,-0.01345072,-0.02790087,0.002374538,-0.03924363,0.04918239,0.3897177,0."
            "002577798]",
            "float32 [-0.01693825]", "float32 [0.01855912]", "float32 [0.002164168]",
            "float32 [0.06454472,0.05556149,0.8432693,0.01868537]"));
}

TEST(gru_cell_has_a_gradient) {
  assert_op(OP_GRUBlockCell,
            TEXTS("float32[2,1] [0.7,-0.9]", "float32[2,1] [0.7,-0.7]",
                  "float32[2,2] [-0.2,-0.4,0.4,-0.6]", "float32[2,1] [-0.2,-1]",
                  "float32 [-0.5,-0.2]", "float32 [-0.8]"),
            NO_ATTRS,
            TEXTS("float32[2,1] [0.4109596,0.3543437]", "float32[2,1] [0.2890505,0.6410674]",
                  "float32[2,1] [-0.8419027,-0.3557044]", "float32[2,1] [-0.396215,-0.5764211]"));
  assert_op(OP_GRUBlockCellGrad,
            TEXTS("float32[2,1] [0.7,-0.9]", "float32[2,1] [0.7,-0.7]",
                  "float32[2,2] [-0.2,-0.4,0.4,-0.6]", "float32[2,1] [-0.2,-1]",
                  "float32 [-0.5,-0.2]", "float32 [-0.8]", "float32[2,1] [0.4109596,0.3543437]",
                  "float32[2,1] [0.2890505,0.6410674]", "float32[2,1] [-0.8419027,-0.3557044]",
                  "float32[2,1] [0.3,-0.2]"),
            NO_ATTRS,
            TEXTS("float32[2,1] [-0.04834022,0.00821133]",
                  "float32[2,1] [-5.373759e-05,-0.1195183]",
                  "float32[2,1] [0.06210853,-0.06270368]",
                  "float32[2,2] [-0.01052431,0.09505844,-0.01004193,0.01584448]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(softmax_survives_large_logits),
      cmocka_unit_test(cross_entropies_give_loss_and_gradient),
      cmocka_unit_test(batch_norm_trains_and_differentiates),
      cmocka_unit_test(response_norm_sums_neighbours),
      cmocka_unit_test(lstm_cell_has_peepholes_and_a_gradient),
      cmocka_unit_test(lstm_sequence_stops_at_its_limit),
      cmocka_unit_test(gru_cell_has_a_gradient),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
