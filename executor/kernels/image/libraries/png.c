/* PNG files, through libpng. It reports a failure by a long jump, so the work is done in functions
 * that hold nothing, below one that cleans up. */
#include <png.h>

#include "executor/kernels/image/codecs.h"
#include "executor/kernels/text/text.h"
#include "executor/shared_library.h"

/* clang-format off */
#define FUNCTIONS(EACH) \
  EACH(png_create_read_struct) EACH(png_create_write_struct) EACH(png_create_info_struct) \
  EACH(png_destroy_read_struct) EACH(png_destroy_write_struct) EACH(png_get_error_ptr) \
  EACH(png_set_read_fn) EACH(png_set_write_fn) EACH(png_read_info) EACH(png_read_update_info) \
  EACH(png_read_row) EACH(png_get_image_width) EACH(png_get_image_height) \
  EACH(png_get_color_type) EACH(png_get_channels) EACH(png_get_valid) EACH(png_get_rowbytes) \
  EACH(png_set_expand) EACH(png_set_expand_16) EACH(png_set_strip_16) EACH(png_set_strip_alpha) \
  EACH(png_set_add_alpha) EACH(png_set_gray_to_rgb) EACH(png_set_rgb_to_gray_fixed) \
  EACH(png_set_swap) EACH(png_set_interlace_handling) EACH(png_set_IHDR) \
  EACH(png_set_compression_level) EACH(png_write_info) EACH(png_write_row) EACH(png_write_end)
/* clang-format on */

static struct { FUNCTIONS(API_MEMBER) } api;

typedef struct {
  const KernelCall *call;
  png_structp png;
  png_infop info;
  jmp_buf escape;
  Status failure;
  Bytes rest; /* When reading. */
  Tensor **out_frames;
  Buffer *file; /* When writing. */
  int64_t index;
} Job;

static Status load(void) {
  static const Symbol symbols[] = {FUNCTIONS(API_SYMBOL){0}};
  static SharedLibrary library = {"libpng", WHORL_PNG_PATH, symbols};
  return shared_library_load(&library);
}

static void fail(png_structp png, const char *message) {
  Job *job = api.png_get_error_ptr(png);
  job->failure = status_invalid("%s", message);
  longjmp(job->escape, 1);
}

static void ignore_warning(png_structp png, const char *message) {
  (void)png;
  (void)message;
}

static Status run_guarded(Job *job, Status (*work)(Job *)) {
  return setjmp(job->escape) == 0 ? work(job) : job->failure;
}

static void read_bytes(png_structp png, png_bytep bytes, size_t size) {
  Job *job = api.png_get_error_ptr(png);
  if (size > job->rest.size) {
    fail(png, "it is cut short");
  }
  memcpy(bytes, job->rest.data, size);
  job->rest = bytes_after(job->rest, size);
}

/* The channels that the node asks for, or else those of the file. */
static int choose_channels(const Job *job) {
  int channels = (int)attrs_int(job->call->node->attrs, "channels");
  if (channels == 0 && api.png_get_color_type(job->png, job->info) == PNG_COLOR_TYPE_PALETTE) {
    return api.png_get_valid(job->png, job->info, PNG_INFO_tRNS) ? 4 : 3;
  }
  channels = job->call->node->op == OP_DecodeGif ? 3 : channels;
  return channels ? channels : api.png_get_channels(job->png, job->info);
}

static void ask_for_layout(const Job *job, int channels, DType dtype) {
  enum { RED_WEIGHT = 29900, GREEN_WEIGHT = 58700 };
  png_structp png = job->png;
  bool is_colour = api.png_get_color_type(png, job->info) & PNG_COLOR_MASK_COLOR;
  api.png_set_expand(png);
  if (channels % 2 == 0) {
    api.png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
  } else {
    api.png_set_strip_alpha(png);
  }
  if (channels >= 3 && !is_colour) {
    api.png_set_gray_to_rgb(png);
  } else if (channels < 3 && is_colour) {
    api.png_set_rgb_to_gray_fixed(png, PNG_ERROR_ACTION_NONE, RED_WEIGHT, GREEN_WEIGHT);
  }
  if (dtype == DTYPE_UINT8) {
    api.png_set_strip_16(png);
  } else {
    api.png_set_expand_16(png);
  }
}

static Status read_image(Job *job) {
  job->png = api.png_create_read_struct(PNG_LIBPNG_VER_STRING, job, fail, ignore_warning);
  job->info = api.png_create_info_struct(job->png);
  if (!job->info) {
    return status_out_of_memory();
  }
  api.png_set_read_fn(job->png, job, read_bytes);
  api.png_read_info(job->png, job->info);
  int channels = choose_channels(job);
  DType dtype = job->call->types[0].dtype == DTYPE_UINT8 ? DTYPE_UINT8 : DTYPE_UINT16;
  int64_t height = api.png_get_image_height(job->png, job->info);
  int64_t width = api.png_get_image_width(job->png, job->info);
  TRY(tensor_create(dtype, &SHAPE(1, height, width, channels), job->out_frames));
  ask_for_layout(job, channels, dtype);
  int passes = api.png_set_interlace_handling(job->png);
  api.png_read_update_info(job->png, job->info);
  if (api.png_get_rowbytes(job->png, job->info) != (size_t)width * channels * dtype_size(dtype)) {
    return status_invalid("its pixels cannot be given %d channels", channels);
  }
  for (int64_t row = 0; row < passes * height; row++) {
    api.png_read_row(job->png, tensor_at(*job->out_frames, row % height * width * channels), NULL);
    TRY(kernel_poll(job->call));
  }
  uint16_t *samples = (*job->out_frames)->data; /* The file has the high byte first. */
  for (int64_t i = 0; dtype == DTYPE_UINT16 && i < (*job->out_frames)->count; i++) {
    samples[i] = __builtin_bswap16(samples[i]);
  }
  return STATUS_OK;
}

Status decode_png(const KernelCall *call, Bytes file, Tensor **out_frames) {
  TRY(load());
  Job job = {call, .rest = file, .out_frames = out_frames};
  Status status = run_guarded(&job, read_image);
  api.png_destroy_read_struct(&job.png, &job.info, NULL);
  return status;
}

static void write_bytes(png_structp png, png_bytep bytes, size_t size) {
  buffer_append(((Job *)api.png_get_error_ptr(png))->file, bytes, size);
}

static void flush_nothing(png_structp png) {
  (void)png;
}

static Status write_image(Job *job) {
  static const int colours[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                                PNG_COLOR_TYPE_RGBA};
  const Tensor *images = job->call->inputs[0];
  const int64_t *sizes = images->shape.dims + images->shape.rank - 3;
  job->png = api.png_create_write_struct(PNG_LIBPNG_VER_STRING, job, fail, ignore_warning);
  job->info = api.png_create_info_struct(job->png);
  if (!job->info) {
    return status_out_of_memory();
  }
  if (sizes[0] > INT32_MAX || sizes[1] > INT32_MAX) {
    return status_invalid("the image is too large for PNG");
  }
  api.png_set_write_fn(job->png, job, write_bytes, flush_nothing);
  api.png_set_compression_level(job->png, (int)attrs_int(job->call->node->attrs, "compression"));
  api.png_set_IHDR(job->png, job->info, sizes[1], sizes[0], 8 * images->element_size,
                   colours[sizes[2] - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                   PNG_FILTER_TYPE_DEFAULT);
  api.png_write_info(job->png, job->info);
  api.png_set_swap(job->png);
  for (int64_t row = 0; row < sizes[0]; row++) {
    api.png_write_row(job->png,
                      tensor_at(images, (job->index * sizes[0] + row) * sizes[1] * sizes[2]));
    TRY(kernel_poll(job->call));
  }
  api.png_write_end(job->png, NULL);
  return STATUS_OK;
}

Status encode_png(const KernelCall *call, int64_t index, Buffer *file) {
  DType dtype = call->inputs[0]->dtype;
  int64_t level = attrs_int(call->node->attrs, "compression");
  if (dtype != DTYPE_UINT8 && dtype != DTYPE_UINT16) {
    return kernel_unsupported(call, dtype);
  }
  if (level < -1 || level > 9) {
    return status_invalid("compression must be from -1 to 9");
  }
  TRY(load());
  Job job = {call, .file = file, .index = index};
  Status status = run_guarded(&job, write_image);
  api.png_destroy_write_struct(&job.png, &job.info);
  return status;
}
