/* Image files. */
#include "executor/kernel.h"
#include "functions/support/pool.h"
#include "tests/support/operands.h"

/* Two rows of two pixels, the lower one first. */
static const uint8_t bmp[] = {66, 77, 70, 0, 0, 0, 0, 0, 0, 0, 54, 0,  0,  0,  40, 0, 0,  0,
                              2,  0,  0,  0, 2, 0, 0, 0, 1, 0, 24, 0,  0,  0,  0,  0, 16, 0,
                              0,  0,  0,  0, 0, 0, 0, 0, 0, 0, 0,  0,  0,  0,  0,  0, 0,  0,
                              1,  2,  3,  4, 5, 6, 0, 0, 7, 8, 9,  10, 11, 12, 0,  0};

#define FILE_OF(bytes) ((Bytes){(const char *)(bytes), sizeof(bytes)})

static Status decode(Op op, Bytes file, Attrs attrs, Tensor **out_image) {
  Library *library;
  Builder builder;
  Tensor *input;
  assert_ok(library_create(&library));
  assert_ok(tensor_create_string(file, &input));
  builder_begin(&builder, library, "decode");
  Value image = build(&builder, op, VALUES(build_constant(&builder, input)), attrs);
  Status status = kernel_evaluate(image.node, &input, out_image);
  tensor_release(input);
  library_free(library);
  return status;
}

static void assert_decodes(Op op, Bytes file, Attrs attrs, const char *expected) {
  Tensor *image;
  assert_ok(decode(op, file, attrs, &image));
  assert_tensor(image, expected);
  tensor_release(image);
}

static void assert_each_cut_is_refused(Bytes file, size_t spare) {
  for (Bytes cut = {file.data, 0}; cut.size + spare < file.size; cut.size++) {
    Tensor *image;
    assert_fails(decode(OP_DecodeImage, cut, ATTRS(attr_bool("expand_animations", false)), &image),
                 " file");
  }
}

TEST(a_bitmap_is_turned_over) {
  assert_decodes(OP_DecodeBmp, FILE_OF(bmp), NO_ATTRS,
                 "uint8 [[[9,8,7],[12,11,10]],[[3,2,1],[6,5,4]]]");
  assert_decodes(OP_DecodeImage, FILE_OF(bmp),
                 ATTRS(attr_int("channels", 4), attr_type("dtype", DTYPE_UINT16)),
                 "uint16 [[[2304,2048,1792,65280],[3072,2816,2560,65280]],"
                 "[[768,512,256,65280],[1536,1280,1024,65280]]]");
  assert_each_cut_is_refused(FILE_OF(bmp), 2);
}

#ifdef WHORL_IMAGES

/* An interlaced frame, and one of two pixels, of which the first is transparent. */
static const uint8_t gif[] = {
    71,  73, 70, 56, 57, 97, 2,  0, 5, 0, 129, 0, 0, 10, 20, 30,  40, 50,  60, 70, 80, 90, 100, 110,
    120, 44, 0,  0,  0,  0,  2,  0, 5, 0, 64,  2, 8, 4,  67, 113, 28, 197, 16, 12, 83, 0,  33,  249,
    4,   1,  0,  0,  2,  0,  44, 1, 0, 1, 0,   1, 0, 2,  0,  0,   2,  2,   20, 81, 0,  59};

TEST(each_frame_is_drawn_over_the_last) {
  assert_decodes(
      OP_DecodeGif, FILE_OF(gif), NO_ATTRS,
      "uint8 [[[[10,20,30],[40,50,60]],[[40,50,60],[10,20,30]],[[100,110,120],[70,80,90]],"
      "[[40,50,60],[40,50,60]],[[70,80,90],[100,110,120]]],"
      "[[[10,20,30],[40,50,60]],[[40,50,60],[10,20,30]],[[100,110,120],[10,20,30]],"
      "[[40,50,60],[40,50,60]],[[70,80,90],[100,110,120]]]]");
  Tensor *image;
  assert_fails(decode(OP_DecodePng, FILE_OF(gif), NO_ATTRS, &image), "2 frames");
}

static Tensor *encode(Op op, const char *text) {
  Tensor *image = tensor_from_text(text);
  Tensor *file = run_op(op, &image, 1, NO_ATTRS);
  tensor_release(image);
  return file;
}

TEST(a_png_file_loses_nothing) {
  const char *pixels = "uint16 [[[1,258,65535],[4000,5,6]]]";
  Tensor *file = encode(OP_EncodePng, pixels);
  Bytes bytes = string_bytes(tensor_object(file, 0));
  assert_decodes(OP_DecodePng, bytes, ATTRS(attr_type("dtype", DTYPE_UINT16)), pixels);
  assert_decodes(OP_DecodeJpeg, bytes, ATTRS(attr_int("channels", 4)),
                 "uint8 [[[0,1,255,255],[15,0,0,255]]]");
  assert_each_cut_is_refused(bytes, 16);
  tensor_release(file);
}

TEST(a_jpeg_file_may_be_shrunk_or_recovered) {
  const char *pixels = "uint8 [[[200],[200]],[[200],[200]]]";
  Tensor *file = encode(OP_EncodeJpeg, pixels);
  Bytes bytes = string_bytes(tensor_object(file, 0));
  assert_decodes(OP_DecodeJpeg, bytes, ATTRS(attr_int("ratio", 2), attr_int("channels", 3)),
                 "uint8 [[[200,200,200]]]");
  assert_decodes(OP_ExtractJpegShape, bytes, NO_ATTRS, "int32 [2,2,1]");
  assert_each_cut_is_refused(bytes, 0);
  bytes.size -= 2;
  assert_decodes(OP_DecodeJpeg, bytes, ATTRS(attr_bool("try_recover_truncated", true)), pixels);
  tensor_release(file);
}

TEST(a_stated_size_counts_against_the_memory_limit) {
  enum { SCREEN_SIZE_AT = 6 };
  uint8_t huge[sizeof gif];
  memcpy(huge, gif, sizeof gif);
  memset(huge + SCREEN_SIZE_AT, 0x7f, 4);
  Pool pool = {.budget = &(MemoryBudget){1 << 20}};
  Pool *outer = pool_enter(&pool);
  Tensor *image;
  assert_fails(decode(OP_DecodeGif, FILE_OF(huge), NO_ATTRS, &image), "limit");
  pool_enter(outer);
  pool_drain(&pool, 0);
}

#endif

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_bitmap_is_turned_over),
#ifdef WHORL_IMAGES
      cmocka_unit_test(each_frame_is_drawn_over_the_last),
      cmocka_unit_test(a_png_file_loses_nothing),
      cmocka_unit_test(a_jpeg_file_may_be_shrunk_or_recovered),
      cmocka_unit_test(a_stated_size_counts_against_the_memory_limit),
#endif
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
