/* Uncompressed BMP files. As in TensorFlow, a pixel of 8 bits is grey, whatever the palette says.
 */
#include <stdlib.h>

#include "executor/kernels/image/codecs.h"

/* Where the header's fields are. */
enum {
  PIXELS_AT = 10,
  WIDTH_AT = 18,
  HEIGHT_AT = 22,
  BITS_AT = 28,
  COMPRESSION_AT = 30,
  HEADER_SIZE = 34
};
enum { UNCOMPRESSED = 0, BIT_FIELDS = 3 };

static int64_t read_field(Bytes file, int offset) {
  int32_t value;
  memcpy(&value, file.data + offset, sizeof value);
  return value;
}

/* The file's order is blue, green, red and alpha. */
static void convert_row(uint8_t *to, int channels, const uint8_t *from, int stored, int64_t width) {
  for (; width > 0; width--, from += stored) {
    for (int channel = 0; channel < channels; channel++) {
      *to++ =
          channel == 3 ? (stored == 4 ? from[3] : UINT8_MAX) : from[stored == 1 ? 0 : 2 - channel];
    }
  }
}

Status decode_bmp(const KernelCall *call, Bytes file, Tensor **out_frames) {
  if (file.size < HEADER_SIZE) {
    return status_invalid("it ends inside its header");
  }
  int bits = (int)(read_field(file, BITS_AT) & UINT16_MAX);
  int64_t compression = read_field(file, COMPRESSION_AT);
  if ((bits != 8 && bits != 24 && bits != 32) ||
      (compression != UNCOMPRESSED && (compression != BIT_FIELDS || bits != 32))) {
    return status_invalid("its pixels must be uncompressed, and have 8, 24 or 32 bits");
  }
  int stored = bits / 8;
  int channels = (int)attrs_int(call->node->attrs, "channels");
  channels = channels ? channels : stored;
  if (channels < 3 && channels != stored) {
    return status_invalid("its %d channels cannot become %d", stored, channels);
  }
  int64_t start = read_field(file, PIXELS_AT);
  int64_t width = read_field(file, WIDTH_AT);
  int64_t height = llabs(read_field(file, HEIGHT_AT));
  bool starts_at_top = read_field(file, HEIGHT_AT) < 0;
  int64_t stride = (width * stored + 3) / 4 * 4;
  int64_t spare = (int64_t)file.size - start - width * stored; /* The last row needs no padding. */
  if (start < 0 || width < 1 || height < 1 || spare < 0 || spare / stride < height - 1) {
    return status_invalid("it does not hold the %lld by %lld pixels that it states",
                          (long long)height, (long long)width);
  }
  TRY(tensor_create(DTYPE_UINT8, &SHAPE(1, height, width, channels), out_frames));
  for (int64_t row = 0; row < height; row++) {
    const char *from = file.data + start + (starts_at_top ? row : height - 1 - row) * stride;
    convert_row(tensor_at(*out_frames, row * width * channels), channels, (const uint8_t *)from,
                stored, width);
  }
  return STATUS_OK;
}
