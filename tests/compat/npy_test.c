/* Reading and writing .npy files, and replacing files whole. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "compat/files/file.h"
#include "compat/files/npy.h"
#include "tests/support/scratch.h"

#define RAW(text) ((Bytes){(text), sizeof(text) - 1})

static Status decode(int version, const char *type, bool is_fortran, const char *shape,
                     Bytes elements, Tensor **out_tensor) {
  Buffer header = {0};
  Buffer file = {0};
  buffer_format(&header, "{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n", type,
                is_fortran ? "True" : "False", shape);
  buffer_format(&file, "\x93NUMPY%c%c", version, 0);
  buffer_append(&file, &header.size, version == 1 ? 2 : 4);
  buffer_append(&file, header.data, header.size);
  buffer_append(&file, elements.data, elements.size);
  Status status = npy_decode(buffer_bytes(&file), out_tensor);
  buffer_free(&header);
  buffer_free(&file);
  return status;
}

static void assert_decodes(int version, const char *type, bool is_fortran, const char *shape,
                           Bytes elements, const char *expected) {
  Tensor *tensor = NULL;
  assert_ok(decode(version, type, is_fortran, shape, elements, &tensor));
  assert_tensor(tensor, expected);
  tensor_release(tensor);
}

TEST(every_layout_is_read) {
  assert_decodes(1, "'|u1'", true, "(2, 3)", RAW("\1\2\3\4\5\6"), "uint8 [[1,3,5],[2,4,6]]");
  assert_decodes(2, "'>i2'", false, "(2L,)", RAW("\1\0\0\2"), "int16 [256,2]");
  assert_decodes(3, "'>c8'", false, "()", RAW("\x3f\x80\0\0\x40\0\0\0"), "complex64 1+2j");
  assert_decodes(1, "'|b1'", false, "(2,)", RAW("\0\7"), "bool [0,1]");
  assert_decodes(1, "'|S2'", false, "(2,)", RAW("a\0bc"), "string ['a','bc']");
  assert_decodes(1, "'<U2'", false, "()", RAW("\xe9\0\0\0\0\0\0\0"), "string '\303\251'");
}

TEST(bad_arrays_are_refused) {
  Tensor *tensor = NULL;
  assert_fails(decode(1, "'<f4'", false, "(2,)", RAW("1234567"), &tensor), "cut short");
  assert_fails(decode(1, "'|O'", false, "()", RAW(""), &tensor), "pickled");
  assert_fails(decode(1, "'<f16'", false, "()", RAW(""), &tensor), "'<f16'");
  assert_fails(decode(1, "[('a', '<f4')]", false, "()", RAW(""), &tensor), "records");
  assert_fails(decode(1, "'<f4'", false, "(-1,)", RAW(""), &tensor), "not a size");
  assert_fails(decode(1, "'<f4'", false, "(4294967296, 4294967296)", RAW(""), &tensor), "large");
  assert_fails(npy_decode(RAW("1,2,3,4,5,6"), &tensor), "not a .npy file");
  assert_fails(npy_read(scratch_path("absent.npy"), &tensor), "absent.npy");
}

TEST(what_is_written_reads_back) {
  static const char *const texts[] = {"float32 [[1,2],[3,4]]", "int64 7",         "bool [1,0]",
                                      "string ['','abc']",     "float64[0,3] []", "bfloat16 [1.5]"};
  for (int i = 0; i < COUNT_OF(texts); i++) {
    Tensor *tensor = tensor_from_text(texts[i]);
    Tensor *copy = NULL;
    assert_ok(npy_write(tensor, scratch_path("array.npy")));
    assert_ok(npy_read(scratch_path("array.npy"), &copy));
    assert_true(tensor_equal(tensor, copy));
    tensor_release(tensor);
    tensor_release(copy);
  }
  assert_int_equal(scratch_count(), 1);
}

static void assert_holds(const char *path, const char *text) {
  Bytes content;
  assert_ok(file_read(path, &content));
  assert_string_equal(content.data, text);
  file_free(content);
}

TEST(a_full_disk_leaves_the_old_file) {
  const char *path = scratch_write("kept", RAW("old"));
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
  Status status = file_write(path, RAW("too long to fit"));
  setrlimit(RLIMIT_FSIZE, &before);
  assert_fails(status, "kept");
  assert_holds(path, "old");
  assert_int_equal(scratch_count(), 1);
}

TEST(writing_through_a_link_replaces_its_target) {
  const char *target = scratch_write("target", RAW("old"));
  assert_int_equal(symlink(target, scratch_path("link")), 0);
  assert_ok(file_write(scratch_path("link"), RAW("new")));
  assert_holds(target, "new");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(every_layout_is_read),
      scratch_test(bad_arrays_are_refused),
      scratch_test(what_is_written_reads_back),
      scratch_test(a_full_disk_leaves_the_old_file),
      scratch_test(writing_through_a_link_replaces_its_target),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
