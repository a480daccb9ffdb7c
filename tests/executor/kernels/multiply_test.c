/* Products of random sizes and layouts, by each means, against the definition. The elements are
 * small whole numbers, so every order of summing gives the same bits. */
#include "executor/kernels/math/elementwise.h"
#include "executor/kernels/math/multiply.h"
#include "executor/threads/team.h"
#include "executor/vector/direct/loops.h"
#include "tests/support/operands.h"

typedef struct {
  Tensor *a;
  Tensor *b;
  Tensor *bias;
  Tensor *c;
  Product product;
} Trial;

static Trial make_trial(Dice *dice, DType dtype, int64_t rows, int64_t depth, int64_t columns) {
  bool transpose_a = dice_below(dice, 2);
  bool transpose_b = dice_below(dice, 2);
  Trial trial = {random_whole_numbers(dice, dtype, &SHAPE(rows, depth)),
                 random_whole_numbers(dice, dtype, &SHAPE(depth, columns)),
                 random_whole_numbers(dice, dtype, &SHAPE(columns)),
                 random_whole_numbers(dice, dtype, &SHAPE(rows, columns))};
  bool has_bias = dtype == DTYPE_FLOAT32 && dice_below(dice, 2);
  trial.product = (Product){.rows = rows,
                            .depth = depth,
                            .columns = columns,
                            .a = trial.a->data,
                            .a_rows = {transpose_a ? 1 : depth},
                            .a_depth = {transpose_a ? rows : 1},
                            .a_run = transpose_a ? 1 : depth,
                            .b = trial.b->data,
                            .b_depth = transpose_b ? 1 : columns,
                            .b_columns = transpose_b ? depth : 1,
                            .finish.bias = has_bias ? trial.bias->data : NULL,
                            .c = trial.c->data,
                            .c_rows = {columns}};
  return trial;
}

/* Checks some rows, and frees the trial. */
static void finish_trial(Trial *trial) {
  const Product *product = &trial->product;
  for (int64_t i = product->rows - 1; i >= 0; i -= 1 + product->rows / 30) {
    for (int64_t j = 0; j < product->columns; j++) {
      int64_t sum = product->finish.bias ? tensor_get_integer(trial->bias, j) : 0;
      for (int64_t k = 0; k < product->depth; k++) {
        sum +=
            tensor_get_integer(trial->a, i * product->a_rows.stride + k * product->a_depth.stride) *
            tensor_get_integer(trial->b, k * product->b_depth + j * product->b_columns);
      }
      assert_true(tensor_get_real(trial->c, i * product->columns + j) == (double)sum);
    }
  }
  tensor_release(trial->a);
  tensor_release(trial->b);
  tensor_release(trial->bias);
  tensor_release(trial->c);
}

static void check_tiles(const TileLoops *loops, Dice *dice, int rows, int depth, int columns) {
  Trial trial = make_trial(dice, DTYPE_FLOAT32, rows, depth, columns);
  Tensor *packed = NULL;
  if (dice_below(dice, 3) == 0) {
    assert_ok(tensor_create(DTYPE_FLOAT32, &SHAPE(depth, columns + PACKED_COLUMNS), &packed));
    loops->pack(&trial.product, packed->data);
    trial.product.b_packed = packed->data;
  }
  loops->multiply(&trial.product);
  finish_trial(&trial);
  tensor_release(packed);
}

static void check_all_tiles(Dice *dice, int rows, int depth, int columns) {
  check_tiles(&tile_loops_baseline, dice, rows, depth, columns);
  check_tiles(VECTOR_SELECT(tile_loops), dice, rows, depth, columns);
  check_tiles(VECTOR_SELECT_WIDEST(tile_loops), dice, rows, depth, columns);
}

TEST(tiles_cover_every_edge) {
  Dice dice = {1};
  for (int i = 0; i < 400; i++) {
    check_all_tiles(&dice, 1 + dice_below(&dice, i % 3 ? 21 : 3), 1 + dice_below(&dice, 20),
                    1 + dice_below(&dice, i % 3 ? 80 : 270));
  }
  for (int i = 0; i < 48; i++) {
    check_all_tiles(&dice, 24 + i, i < 40 ? 6 + i % 2 * 6 : 790 + i % 2 * 2, 1 + i * 5 % 17);
  }
  for (int i = 0; i < 3; i++) {
    check_all_tiles(&dice, 390, 330, 9 + 30 * i);
    check_all_tiles(&dice, 1, 500, 270 + i);
  }
}

TEST(dots_cover_every_edge) {
  const DotLoops *variants[] = {&dot_loops_baseline, VECTOR_SELECT(dot_loops)};
  Dice dice = {2};
  for (int i = 0; i < 400; i++) {
    Trial trial = make_trial(&dice, DTYPE_FLOAT32, 1 + dice_below(&dice, 20),
                             1 + dice_below(&dice, 30), 1 + dice_below(&dice, 20));
    if (trial.product.a_depth.stride == 1 && trial.product.b_depth == 1) {
      variants[i % 2]->multiply_flat(&trial.product);
    } else {
      variants[i % 2]->multiply_narrow(&trial.product);
    }
    finish_trial(&trial);
  }
}

TEST(direct_products_cover_every_edge) {
  const DirectLoops *variants[] = {&direct_float32_baseline, VECTOR_SELECT(direct_float32),
                                   &direct_float64_baseline, VECTOR_SELECT(direct_float64),
                                   VECTOR_SELECT_WIDEST(direct_float64)};
  Dice dice = {5};
  for (int i = 0; i < 1000; i++) {
    bool is_wide = i % COUNT_OF(variants) >= 2;
    int rows = dice_below(&dice, 2) ? 1 + dice_below(&dice, 20) : 1;
    int depth = 1 + dice_below(&dice, i % 11 ? 30 : i % 7 ? 600 : 9000);
    int columns = 1 + dice_below(&dice, rows > 1 ? 18 : 150);
    Trial trial = make_trial(&dice, is_wide ? DTYPE_FLOAT64 : DTYPE_FLOAT32, rows, depth, columns);
    variants[i % COUNT_OF(variants)]->multiply(&trial.product);
    finish_trial(&trial);
  }
}

TEST(a_long_dot_product_keeps_its_digits) {
  enum { DEPTH = 1000003 };
  Tensor *inputs[2];
  assert_ok(tensor_create(DTYPE_FLOAT32, &SHAPE(1, DEPTH), &inputs[0]));
  assert_ok(tensor_create(DTYPE_FLOAT32, &SHAPE(DEPTH, 1), &inputs[1]));
  for (int i = 0; i < DEPTH; i++) {
    tensor_set_real(inputs[0], i, 0.1);
    tensor_set_real(inputs[1], i, 1);
  }
  Tensor *sum = run_op(OP_MatMul, inputs, 2, NO_ATTRS);
  assert_float_equal(tensor_get_real(sum, 0), 0.1 * DEPTH, 2);
  tensor_release(sum);
  tensor_release(inputs[0]);
  tensor_release(inputs[1]);
}

TEST(each_type_and_size_finds_a_means) {
  const DType dtypes[] = {DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_INT16, DTYPE_INT32, DTYPE_INT64};
  const int sizes[] = {0, 1, 1, 2, 4, 9, 35};
  Dice dice = {3};
  for (int i = 0; i < 800; i++) {
    DType dtype = dtypes[i % COUNT_OF(dtypes)];
    int rows = sizes[dice_below(&dice, COUNT_OF(sizes))];
    int depth = sizes[dice_below(&dice, COUNT_OF(sizes))];
    Trial trial = make_trial(&dice, dtype, rows, depth, sizes[dice_below(&dice, COUNT_OF(sizes))]);
    assert_ok(multiply(&trial.product, dtype));
    finish_trial(&trial);
  }
  /* Without AVX-512, large enough for OpenBLAS. */
  for (int i = 0; i < 3; i++) {
    Trial trial = make_trial(&dice, DTYPE_FLOAT32, 3000 + i, 201, 190);
    trial.product.finish.bias = NULL;
    multiply_strided(&trial.product, DTYPE_FLOAT32);
    finish_trial(&trial);
  }
}

TEST(shares_leave_no_seam) {
  const int sizes[][3] = {
      {7, 900, 200}, {70, 300, 65}, {500, 40, 130}, {33, 200, 300}, {900, 64, 7}};
  Dice dice = {4};
  for (int i = 0; i < 4 * COUNT_OF(sizes); i++) {
    const int *size = sizes[i % COUNT_OF(sizes)];
    DType dtype = i % 4 == 3 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    Trial trial = make_trial(&dice, dtype, size[0], size[1], size[2]);
    Tensor *packed;
    assert_ok(tensor_create(DTYPE_FLOAT32, &SHAPE(size[1], size[2] + PACKED_COLUMNS), &packed));
    team_set_width(2 + dice_below(&dice, 8));
    if (i % 4 == 0) {
      multiply_pack(&trial.product, packed->data);
      trial.product.b_packed = packed->data;
    }
    assert_ok(multiply(&trial.product, dtype));
    team_set_width(1);
    finish_trial(&trial);
    tensor_release(packed);
  }
}

static void multiply_texts(Op op, const char *a, const char *b, Attrs attrs, const char *product) {
  assert_op(op, TEXTS(a, b), attrs, TEXTS(product));
}

TEST(matmul_transposes_and_checks) {
  multiply_texts(OP_MatMul, "float32 [[1,2]]", "float32 [[3,4],[5,6]]",
                 ATTRS(attr_bool("transpose_b", true)), "float32 [[11,17]]");
  multiply_texts(OP_MatMul, "float64[1,0] []", "float64[0,2] []", NO_ATTRS, "float64 [[0,0]]");
  multiply_texts(OP_MatMul, "int8 [[100,100]]", "int8 [[1],[1]]", NO_ATTRS, "int8 [[-56]]");
  assert_op_fails(OP_MatMul, TEXTS("float32 [[1,2]]", "float32 [[1,2]]"), NO_ATTRS, "inner sizes");
}

TEST(batches_broadcast) {
  multiply_texts(OP_BatchMatMulV2, "int32 [[[[1,2]]],[[[3,4]]]]", "int32 [[[1],[0]],[[0],[1]]]",
                 NO_ATTRS, "int32 [[[[1]],[[2]]],[[[3]],[[4]]]]");
  multiply_texts(OP_BatchMatMulV2, "float32 [[[1,2]],[[3,4]]]", "float32 [[1],[10]]", NO_ATTRS,
                 "float32 [[[21]],[[43]]]");
  multiply_texts(OP_BatchMatMulV3, "int8 [[100]]", "uint8 [[200]]",
                 ATTRS(attr_type("Tout", DTYPE_INT32)), "int32 [[20000]]");
}

/* Integers take another way to the same whole numbers. */
TEST(many_tiny_products_go_side_by_side) {
  Dice dice = {6};
  for (int trial = 0; trial < 200; trial++) {
    int64_t sizes[] = {1 + dice_below(&dice, 4), 1 + dice_below(&dice, 4),
                       1 + dice_below(&dice, 4)};
    int64_t outer = 1 + dice_below(&dice, 3);
    int64_t inner = 1 + dice_below(&dice, 20);
    int adj_x = dice_below(&dice, 2);
    int adj_y = dice_below(&dice, 2);
    Shape shapes[] = {
        SHAPE(trial % 5 ? outer : 1, trial % 7 ? inner : 1, sizes[adj_x], sizes[1 - adj_x]),
        SHAPE(outer, inner, sizes[1 + adj_y], sizes[2 - adj_y])};
    Tensor *whole[3];
    Tensor *real[3];
    for (int i = 0; i < 2; i++) {
      whole[i] = random_whole_numbers(&dice, DTYPE_INT32, &shapes[i]);
      assert_ok(tensor_convert(whole[i], trial % 2 ? DTYPE_FLOAT32 : DTYPE_FLOAT64, &real[i]));
    }
    Attrs attrs = ATTRS(attr_bool("adj_x", adj_x), attr_bool("adj_y", adj_y));
    whole[2] = run_op(OP_BatchMatMulV2, whole, 2, attrs);
    real[2] = run_op(OP_BatchMatMulV2, real, 2, attrs);
    for (int64_t i = 0; i < whole[2]->count; i++) {
      assert_true(tensor_get_real(real[2], i) == tensor_get_real(whole[2], i));
    }
    for (int i = 0; i < COUNT_OF(whole); i++) {
      tensor_release(whole[i]);
      tensor_release(real[i]);
    }
  }
}

TEST(an_adjoint_conjugates) {
  Tensor *inputs[2];
  assert_ok(tensor_create_from(DTYPE_COMPLEX64, &SHAPE(2, 1), (const float[]){1, 2, 0, 3}, inputs));
  inputs[1] = inputs[0];
  Tensor *norm = run_op(OP_BatchMatMulV2, inputs, 2, ATTRS(attr_bool("adj_x", true)));
  assert_memory_equal(norm->data, ((const float[]){14, 0}), 2 * sizeof(float));
  tensor_release(norm);
  tensor_release(inputs[0]);
}

static void check_einsum(const char *equation, const char *const *inputs, const char *result) {
  assert_op(OP_Einsum, inputs, ATTRS(attr_string("equation", equation)), TEXTS(result));
}

TEST(einsum_contracts_sums_and_takes_diagonals) {
  const char *square = "int32 [[1,2],[3,4]]";
  check_einsum("ij,kj->ki", TEXTS(square, "int32 [[1,10]]"), "int32 [[21,43]]");
  check_einsum("ii->", TEXTS(square), "int32 5");
  check_einsum("i->ii", TEXTS("int32 [1,2]"), "int32 [[1,0],[0,2]]");
  check_einsum("ij,k->ki", TEXTS(square, "int32 [1,2]"), "int32 [[3,7],[6,14]]");
  check_einsum("i...->...i", TEXTS("int32 [[[1,2]],[[3,4]]]"), "int32 [[[1,3],[2,4]]]");
  check_einsum("...i,...i->...", TEXTS("int32 [[[1,0]],[[0,1]]]", square), "int32 [[1,3],[2,4]]");
  assert_op_fails(OP_Einsum, TEXTS(square), ATTRS(attr_string("equation", "ij->k")), "label 'k'");
  assert_op_fails(OP_Einsum, TEXTS(square), ATTRS(attr_string("equation", "ij,j->i")), "a term");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tiles_cover_every_edge),
      cmocka_unit_test(dots_cover_every_edge),
      cmocka_unit_test(direct_products_cover_every_edge),
      cmocka_unit_test(a_long_dot_product_keeps_its_digits),
      cmocka_unit_test(each_type_and_size_finds_a_means),
      cmocka_unit_test(shares_leave_no_seam),
      cmocka_unit_test(matmul_transposes_and_checks),
      cmocka_unit_test(batches_broadcast),
      cmocka_unit_test(many_tiny_products_go_side_by_side),
      cmocka_unit_test(an_adjoint_conjugates),
      cmocka_unit_test(einsum_contracts_sums_and_takes_diagonals),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
