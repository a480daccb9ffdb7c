/* GIF files, through giflib. A file is read twice: to count its frames, and then to draw them. As
 * in TensorFlow, each frame is drawn over the one before it, and the first over black. */
#include <gif_lib.h>

#include "executor/kernels/image/codecs.h"
#include "executor/kernels/text/text.h"
#include "executor/shared_library.h"

/* clang-format off */
#define FUNCTIONS(EACH) \
  EACH(DGifOpen) EACH(DGifCloseFile) EACH(DGifGetRecordType) EACH(DGifGetImageDesc) \
  EACH(DGifGetLine) EACH(DGifGetCode) EACH(DGifGetCodeNext) EACH(DGifGetExtension) \
  EACH(DGifGetExtensionNext) EACH(DGifExtensionToGCB) EACH(GifErrorString)
/* clang-format on */

static struct { FUNCTIONS(API_MEMBER) } api;

enum { CHANNELS = 3 };

typedef struct {
  const KernelCall *call;
  Bytes rest;
  GifFileType *gif;
  Shape shape;     /* Of the frames so far. */
  Tensor *frames;  /* NULL while they are counted. */
  int transparent; /* The next frame's colour that leaves a pixel as it is. */
} Reader;

static int read_bytes(GifFileType *gif, GifByteType *bytes, int wanted) {
  Reader *reader = gif->UserData;
  size_t size = (size_t)wanted < reader->rest.size ? (size_t)wanted : reader->rest.size;
  memcpy(bytes, reader->rest.data, size);
  reader->rest = bytes_after(reader->rest, size);
  return (int)size;
}

static Status failure(int code) {
  const char *message = api.GifErrorString(code);
  return status_invalid("%s", message ? message : "it is damaged");
}

static Status check(const Reader *reader, int result) {
  return result == GIF_OK ? STATUS_OK : failure(reader->gif->Error);
}

static Status read_extension(Reader *reader) {
  int code;
  GifByteType *block;
  TRY(check(reader, api.DGifGetExtension(reader->gif, &code, &block)));
  GraphicsControlBlock control;
  if (code == GRAPHICS_EXT_FUNC_CODE && block &&
      api.DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
    reader->transparent = control.TransparentColor;
  }
  while (block) {
    TRY(check(reader, api.DGifGetExtensionNext(reader->gif, &block)));
  }
  return STATUS_OK;
}

static Status skip_frame(Reader *reader) {
  int code_size;
  GifByteType *block;
  TRY(check(reader, api.DGifGetCode(reader->gif, &code_size, &block)));
  while (block) {
    TRY(check(reader, api.DGifGetCodeNext(reader->gif, &block)));
  }
  return STATUS_OK;
}

/* Reads one row of a frame into `line`, and draws the part of it that lies on the canvas. */
static Status draw_row(Reader *reader, GifPixelType *line, uint8_t *canvas, int row) {
  const GifFileType *gif = reader->gif;
  const ColorMapObject *palette = gif->Image.ColorMap ? gif->Image.ColorMap : gif->SColorMap;
  TRY(check(reader, api.DGifGetLine(reader->gif, line, gif->Image.Width)));
  for (int x = 0; row < gif->SHeight && x < gif->Image.Width && gif->Image.Left + x < gif->SWidth;
       x++) {
    if (line[x] == reader->transparent) {
      continue;
    }
    if (!palette || line[x] >= palette->ColorCount) {
      return status_invalid("its palette lacks colour %d", line[x]);
    }
    int64_t pixel = (int64_t)row * gif->SWidth + gif->Image.Left + x;
    memcpy(canvas + pixel * CHANNELS, &palette->Colors[line[x]], CHANNELS);
  }
  return kernel_poll(reader->call);
}

/* The rows of an interlaced frame come in four passes. */
static Status draw_rows(Reader *reader, GifPixelType *line, uint8_t *canvas) {
  static const int starts[] = {0, 4, 2, 1};
  static const int steps[] = {8, 8, 4, 2};
  const GifImageDesc *frame = &reader->gif->Image;
  for (int pass = 0; pass < (frame->Interlace ? COUNT_OF(starts) : 1); pass++) {
    for (int y = starts[pass]; y < frame->Height; y += frame->Interlace ? steps[pass] : 1) {
      TRY(draw_row(reader, line, canvas, frame->Top + y));
    }
  }
  return STATUS_OK;
}

static Status draw_frame(Reader *reader) {
  int64_t size = shape_product(&reader->shape, 1, reader->shape.rank);
  uint8_t *canvas = tensor_at(reader->frames, reader->shape.dims[0] * size);
  if (reader->shape.dims[0] > 0) {
    memcpy(canvas, canvas - size, (size_t)size);
  }
  GifPixelType *line;
  TRY(HEAP_NEW(&line, reader->gif->Image.Width));
  Status status = draw_rows(reader, line, canvas);
  memory_free(line);
  return status;
}

static Status read_records(Reader *reader, int64_t most_frames) {
  reader->shape = SHAPE(0, reader->gif->SHeight, reader->gif->SWidth, CHANNELS);
  GifRecordType record = UNDEFINED_RECORD_TYPE;
  while (record != TERMINATE_RECORD_TYPE && reader->shape.dims[0] < most_frames &&
         reader->rest.size > 0) {
    TRY(check(reader, api.DGifGetRecordType(reader->gif, &record)));
    if (record == EXTENSION_RECORD_TYPE) {
      TRY(read_extension(reader));
    } else if (record == IMAGE_DESC_RECORD_TYPE) {
      TRY(check(reader, api.DGifGetImageDesc(reader->gif)));
      bool is_empty = reader->gif->Image.Width < 1 || reader->gif->Image.Height < 1;
      TRY(reader->frames && !is_empty ? draw_frame(reader) : skip_frame(reader));
      reader->shape.dims[0]++;
      reader->transparent = NO_TRANSPARENT_COLOR;
    }
  }
  return shape_count(&reader->shape) > 0 ? STATUS_OK : status_invalid("it has no pixels");
}

static Status read_file(Reader *reader, Bytes file, int64_t most_frames) {
  int code = 0;
  reader->rest = file;
  reader->transparent = NO_TRANSPARENT_COLOR;
  reader->gif = api.DGifOpen(reader, read_bytes, &code);
  if (!reader->gif) {
    return failure(code);
  }
  Status status = read_records(reader, most_frames);
  api.DGifCloseFile(reader->gif, &code);
  return status;
}

Status decode_gif(const KernelCall *call, Bytes file, Tensor **out_frames) {
  static const Symbol symbols[] = {FUNCTIONS(API_SYMBOL){0}};
  static SharedLibrary library = {"giflib", WHORL_GIF_PATH, symbols};
  TRY(shared_library_load(&library));
  Attrs attrs = call->node->attrs;
  if (attrs_int(attrs, "channels") != 0 && attrs_int(attrs, "channels") != CHANNELS) {
    return status_invalid("channels must be 0 or %d", CHANNELS);
  }
  bool wants_first = call->node->op == OP_DecodeImage && !attrs_bool(attrs, "expand_animations");
  Reader reader = {call};
  TRY(read_file(&reader, file, wants_first ? 1 : INT64_MAX));
  TRY(tensor_create_zeroed(DTYPE_UINT8, &reader.shape, out_frames));
  reader.frames = *out_frames;
  return read_file(&reader, file, reader.shape.dims[0]);
}
