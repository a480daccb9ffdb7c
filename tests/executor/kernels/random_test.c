/* Random numbers. The expected ones are what TensorFlow 2.19 draws. */
#include "executor/vector/random_loops.h"
#include "tests/support/sketch.h"

#define SEEDED(...) ATTRS(attr_int("seed", 1), attr_int("seed2", 2), __VA_ARGS__)

static void assert_draws(Op op, DType dtype, const char *expected) {
  assert_op(op, TEXTS("int32 [5]", "int32 [1,-2]"), ATTRS(attr_type("dtype", dtype)),
            TEXTS(expected));
}

TEST(a_seeded_stream_starts_where_tensorflows_does) {
  assert_op(OP_RandomUniform, TEXTS("int32 [3]"), SEEDED(attr_type("dtype", DTYPE_FLOAT32)),
            TEXTS("float32 [0.40639675,0.8575996,0.05539584]"));
  assert_op(OP_RandomShuffle, TEXTS("int32 [0,1,2,3,4,5,6,7]"), SEEDED(attr_type("T", DTYPE_INT32)),
            TEXTS("int32 [7,4,2,0,3,6,1,5]"));
  assert_op(OP_Multinomial, TEXTS("float32 [[0,1,2],[1,1,-inf]]", "int32 5"),
            SEEDED(attr_type("T", DTYPE_FLOAT32)), TEXTS("int64 [[1,2,1,1,2],[1,1,1,1,0]]"));
}

TEST(a_second_draw_of_classes_goes_on_where_tensorflows_does) {
  Sketch sketch;
  CountedLoop loop;
  Builder *builder = sketch_begin(&sketch);
  Builder *body = counted_loop_begin(&loop, builder, 2,
                                     VALUES(build_from_text(builder, "int64 [[0,0,0,0,0]]")));
  Value logits = build_from_text(body, "float32 [[0,1,2,1]]");
  Value classes = build(body, OP_Multinomial, VALUES(logits, build_int32(body, 5)),
                        SEEDED(attr_type("T", DTYPE_FLOAT32)));
  Value last = node_output(counted_loop_end(&loop, VALUES(classes)), 0);
  assert_tensor(sketch_run(&sketch, sketch_finish(&sketch, VALUES(last)))[0],
                "int64 [[2,2,1,2,2]]");
  library_free(sketch.library);
}

TEST(uniform_numbers_of_each_width) {
  assert_draws(OP_StatelessRandomUniform, DTYPE_BFLOAT16,
               "bfloat16 [0.984375,0.21875,0.1875,0.53125,0.21875]");
  assert_draws(OP_StatelessRandomUniform, DTYPE_FLOAT16,
               "float16 [0.998,0.2773,0.3984,0.5664,0.2773]");
  assert_draws(OP_StatelessRandomUniform, DTYPE_FLOAT32,
               "float32 [0.7476804,0.75662565,0.84331036,0.24518633,0.7087741]");
  assert_draws(OP_StatelessRandomUniform, DTYPE_FLOAT64,
               "float64 [0.98144398,0.74648313,0.67019347,0.41303372,0.05167307]");
}

TEST(normal_numbers_whole_and_truncated) {
  assert_draws(OP_StatelessRandomNormal, DTYPE_FLOAT32,
               "float32 [-0.7619396,0.03173809,0.5835484,0.01765489,-0.24707565]");
  assert_draws(OP_StatelessTruncatedNormal, DTYPE_FLOAT32,
               "float32 [-0.7619396,0.03173809,0.5835484,0.01765489,-0.9447313]");
  assert_draws(OP_StatelessRandomNormal, DTYPE_FLOAT64,
               "float64 [-0.19350038,-0.0042765,0.46488658,-0.76436783,1.34064153]");
  assert_draws(OP_StatelessTruncatedNormal, DTYPE_FLOAT64,
               "float64 [-0.19350038,-0.0042765,-0.55479107,0.1132467,1.50818232]");
}

TEST(integers_and_classes) {
  assert_op(OP_StatelessRandomUniformInt,
            TEXTS("int32 [3]", "int32 [1,2]", "int64 -5", "int64 1000"), NO_ATTRS,
            TEXTS("int64 [499,943,87]"));
  assert_op(OP_StatelessRandomUniformFullInt, TEXTS("int32 [3]", "int32 [1,2]"),
            ATTRS(attr_type("dtype", DTYPE_INT32)),
            TEXTS("int32 [1105988140,1738052849,-335576002]"));
  assert_op(OP_StatelessMultinomial,
            TEXTS("float32 [[0,1,2],[1,1,-inf]]", "int32 5", "int32 [1,2]"), NO_ATTRS,
            TEXTS("int64 [[2,2,1,2,2],[1,1,0,1,1]]"));
}

TEST(wrong_settings_are_refused) {
  assert_op_fails(OP_RandomUniformInt, TEXTS("int32 [1]", "int32 3", "int32 3"), NO_ATTRS,
                  "minval must be below maxval");
  assert_op_fails(OP_StatelessRandomUniform, TEXTS("int32 [1]", "int32 [1]"), NO_ATTRS, "seed");
  assert_op_fails(OP_StatelessRandomUniformV2,
                  TEXTS("int32 [1]", "uint64 [1]", "uint64 [1,2]", "int32 2"), NO_ATTRS, "Philox");
}

TEST(lanes_draw_what_single_blocks_do) {
  const RandomLoops *variants[] = {&random_loops_baseline, VECTOR_SELECT(random_loops),
                                   VECTOR_SELECT_WIDEST(random_loops)};
  enum { BEFORE_WRAP = 37 };
  for (int i = 0; i < COUNT_OF(variants); i++) {
    float numbers[2 * BEFORE_WRAP][4];
    Philox philox = {7, UINT64_MAX - BEFORE_WRAP, 9};
    variants[i]->draw(philox, numbers, 4 * COUNT_OF(numbers), false, false);
    for (int block = 0; block < COUNT_OF(numbers); block++) {
      uint32_t words[4];
      philox_next(&philox, words);
      for (int j = 0; j < 4; j++) {
        assert_true(numbers[block][j] == unit_float(words[j]));
      }
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lanes_draw_what_single_blocks_do),
      cmocka_unit_test(a_seeded_stream_starts_where_tensorflows_does),
      cmocka_unit_test(a_second_draw_of_classes_goes_on_where_tensorflows_does),
      cmocka_unit_test(uniform_numbers_of_each_width),
      cmocka_unit_test(normal_numbers_whole_and_truncated),
      cmocka_unit_test(integers_and_classes),
      cmocka_unit_test(wrong_settings_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
