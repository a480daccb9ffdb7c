/* Reading checkpoints that TensorFlow wrote, writing them, and noticing damage. */
#include <stdio.h>
#include <unistd.h>

#include "compat/files/checkpoint/checkpoint.h"
#include "compat/files/checkpoint/crc32c.h"
#include "compat/files/checkpoint/snappy.h"
#include "compat/files/file.h"
#include "tests/support/scratch.h"

#define SAMPLES "tests/compat/checkpoints/"

static Status read_one(const char *prefix, const char *key, const char *slice, DType dtype,
                       Tensor **out_tensor) {
  Checkpoint *checkpoint = NULL;
  TRY(checkpoint_open(prefix, &checkpoint));
  Status status =
      checkpoint_read(checkpoint, bytes_of_string(key), bytes_of_string(slice), dtype, out_tensor);
  checkpoint_close(checkpoint);
  return status;
}

static void assert_stored(const char *prefix, const char *key, const char *slice,
                          const char *expected) {
  Tensor *tensor = NULL;
  assert_ok(
      read_one(prefix, key, slice, dtype_from_name(expected, strcspn(expected, "[ ")), &tensor));
  assert_tensor(tensor, expected);
  tensor_release(tensor);
}

static void write_pair(const char *prefix, CheckpointFormat format, const char *a, const char *b) {
  Tensor *first = tensor_from_text(a);
  Tensor *second = tensor_from_text(b);
  assert_ok(checkpoint_write(prefix, format, (KeyedTensor[]){{"b", second}, {"a", first}}, 2));
  tensor_release(first);
  tensor_release(second);
}

TEST(both_ways_to_a_checksum_agree) {
  Bytes digits = bytes_of_string("123456789");
  assert_int_equal(crc32c_extend(0, digits), 0xe3069283);
  assert_int_equal(crc32c_extend_portably(0, digits), 0xe3069283);
  assert_int_equal(crc32c_extend(crc32c_extend(0, (Bytes){"12", 2}), (Bytes){"3456789", 7}),
                   0xe3069283);
}

TEST(snappy_copies_may_overlap_but_not_reach_back_too_far) {
  Arena arena = {0};
  Bytes bytes;
  assert_ok(snappy_expand(&arena, (Bytes){"\012\004ab\005\002\012\001\000", 9}, &bytes));
  assert_true(bytes_equal_string(bytes, "abababaaaa"));
  assert_fails(snappy_expand(&arena, (Bytes){"\007\004ab\005\003", 6}, &bytes), "damaged");
  arena_free(&arena);
}

TEST(shards_and_slices_are_read_in_both_formats) {
  static const char *const prefixes[] = {SAMPLES "bundle", SAMPLES "old"};
  for (int i = 0; i < COUNT_OF(prefixes); i++) {
    assert_stored(prefixes[i], "step", "", "int64 7");
    assert_stored(prefixes[i], "words", "", "string ['one','','three']");
    assert_stored(prefixes[i], "words", "3 2,1", "string ['three']");
    assert_stored(prefixes[i], "matrix", "", "float32 [[0,1,2,3],[4,5,6,7],[8,9,10,11]]");
    assert_stored(prefixes[i], "matrix", "3 4 1,2:0,2", "float32 [[4,5],[8,9]]");
    assert_stored(prefixes[i], "wide", "130 98,4", "int32 [98,99,100,101]");
  }
}

TEST(a_request_that_does_not_fit_is_refused_by_key) {
  Tensor *tensor = NULL;
  const char *prefix = SAMPLES "bundle";
  assert_fails(read_one(prefix, "absent", "", DTYPE_INT64, &tensor), "no tensor 'absent'");
  assert_fails(read_one(prefix, "step", "", DTYPE_INT32, &tensor), "stored as int64");
  assert_fails(read_one(prefix, "wide", "131 0,1", DTYPE_INT32, &tensor), "shape [130]");
  assert_fails(read_one(prefix, "wide", "130 129,2", DTYPE_INT32, &tensor), "does not fit");
  assert_fails(read_one(prefix, "wide", "130 0;1", DTYPE_INT32, &tensor), "not a shape");
  assert_fails(read_one(SAMPLES "old-00000-of-00002", "matrix", "", DTYPE_FLOAT32, &tensor),
               "a shard may be missing");
}

TEST(what_is_written_reads_back_and_replaces_the_old) {
  const char *prefix = scratch_path("model");
  write_pair(prefix, CHECKPOINT_BUNDLE, "bool [1,0]", "float64 1");
  write_pair(prefix, CHECKPOINT_BUNDLE, "string ['x','']", "float16 [[1],[2]]");
  assert_stored(prefix, "a", "", "string ['x','']");
  assert_stored(prefix, "b", "", "float16 [[1],[2]]");
  assert_int_equal(scratch_count(), 2);
  write_pair(prefix, CHECKPOINT_V1, "uint8 [1,255]", "string 'y'");
  assert_stored(prefix, "a", "", "uint8 [1,255]");
  assert_stored(prefix, "b", "", "string 'y'");
}

TEST(a_table_may_have_many_blocks) {
  enum { COUNT = 4000 };
  static KeyedTensor tensors[COUNT];
  Arena arena = {0};
  Tensor *tensor = tensor_from_text("int32 [4,5]");
  for (int i = 0; i < COUNT; i++) {
    tensors[i].tensor = tensor;
    assert_ok(arena_format(&arena, &tensors[i].key, "%0150d", i));
  }
  assert_ok(checkpoint_write(scratch_path("many"), CHECKPOINT_BUNDLE, tensors, COUNT));
  assert_stored(scratch_path("many"), tensors[COUNT - 1].key, "", "int32 [4,5]");
  tensor_release(tensor);
  arena_free(&arena);
}

static Status read_pair(const char *prefix) {
  Tensor *tensor = NULL;
  TRY(read_one(prefix, "a", "", DTYPE_STRING, &tensor));
  tensor_release(tensor);
  TRY(read_one(prefix, "b", "", DTYPE_FLOAT32, &tensor));
  tensor_release(tensor);
  return STATUS_OK;
}

TEST(every_flipped_byte_is_refused_by_the_files_name) {
  static const char *const names[] = {"model.index", "model.data-00000-of-00001"};
  write_pair(scratch_path("model"), CHECKPOINT_BUNDLE, "string ['one','two']", "float32 [1,2]");
  for (int i = 0; i < COUNT_OF(names); i++) {
    Bytes content;
    assert_ok(file_read(scratch_path(names[i]), &content));
    FILE *file = fopen(scratch_path(names[i]), "r+");
    for (size_t at = 0; at < content.size; at++) {
      assert_int_equal(pwrite(fileno(file), &(char){content.data[at] ^ 4}, 1, (off_t)at), 1);
      assert_fails(read_pair(scratch_path("model")), names[i]);
      assert_int_equal(pwrite(fileno(file), content.data + at, 1, (off_t)at), 1);
    }
    fclose(file);
    file_free(content);
  }
  assert_ok(read_pair(scratch_path("model")));
  file_remove(scratch_path(names[1]));
  assert_fails(read_pair(scratch_path("model")), names[1]);
}

static void assert_locates(const char *name, const char *expected) {
  Arena arena = {0};
  const char *prefix = NULL;
  assert_ok(checkpoint_locate(&arena, scratch_path(name), &prefix));
  assert_string_equal(prefix, scratch_path(expected));
  arena_free(&arena);
}

TEST(any_of_its_files_or_its_folder_names_a_checkpoint) {
  Arena arena = {0};
  const char *prefix = NULL;
  scratch_write("run/notes", bytes_of_string(""));
  assert_fails(checkpoint_locate(&arena, scratch_path("run"), &prefix), "holds no checkpoint");
  write_pair(scratch_path("run/model-1"), CHECKPOINT_BUNDLE, "int32 1", "int32 2");
  assert_locates("run/model-1", "run/model-1");
  assert_locates("run/model-1.index", "run/model-1");
  assert_locates("run/model-1.data-00000-of-00001", "run/model-1");
  assert_locates("run", "run/model-1");
  write_pair(scratch_path("run/model-2"), CHECKPOINT_BUNDLE, "int32 1", "int32 2");
  assert_fails(checkpoint_locate(&arena, scratch_path("run"), &prefix), "several");
  scratch_write("run/checkpoint", bytes_of_string("model_checkpoint_path: '/far/model-2'\n"
                                                  "all_model_checkpoint_paths: '/far/model-1'\n"));
  assert_locates("run", "run/model-2");
  assert_locates("run/checkpoint", "run/model-2");
  assert_fails(checkpoint_locate(&arena, scratch_path("run/model"), &prefix), "model.index");
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(both_ways_to_a_checksum_agree),
      scratch_test(snappy_copies_may_overlap_but_not_reach_back_too_far),
      scratch_test(shards_and_slices_are_read_in_both_formats),
      scratch_test(a_request_that_does_not_fit_is_refused_by_key),
      scratch_test(what_is_written_reads_back_and_replaces_the_old),
      scratch_test(a_table_may_have_many_blocks),
      scratch_test(every_flipped_byte_is_refused_by_the_files_name),
      scratch_test(any_of_its_files_or_its_folder_names_a_checkpoint),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
