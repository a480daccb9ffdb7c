/* JPEG files, through libjpeg-turbo. It reports a failure by a long jump, so the work is done in
 * functions that hold nothing, below one that cleans up. */
#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

#include "executor/kernels/array/strided.h"
#include "executor/kernels/image/codecs.h"
#include "executor/shared_library.h"
#include "functions/ops/expansion.h"
#include "functions/support/pool.h"

/* clang-format off */
#define FUNCTIONS(EACH) \
  EACH(jpeg_std_error) EACH(jpeg_destroy) EACH(jpeg_CreateDecompress) EACH(jpeg_mem_src) \
  EACH(jpeg_read_header) EACH(jpeg_calc_output_dimensions) EACH(jpeg_start_decompress) \
  EACH(jpeg_read_scanlines) EACH(jpeg_CreateCompress) EACH(jpeg_set_defaults) \
  EACH(jpeg_set_quality) EACH(jpeg_simple_progression) EACH(jpeg_start_compress) \
  EACH(jpeg_write_marker) EACH(jpeg_write_scanlines) EACH(jpeg_finish_compress)
/* clang-format on */

static struct { FUNCTIONS(API_MEMBER) } api;

typedef struct {
  union {
    struct jpeg_common_struct common;
    struct jpeg_decompress_struct reader;
    struct jpeg_compress_struct writer;
  };
  const KernelCall *call; /* NULL if only the header is read. */
  struct jpeg_error_mgr errors;
  struct jpeg_progress_mgr progress;
  jmp_buf escape;
  Status failure;

  Bytes source; /* When reading. */
  Tensor **out_frames;
  size_t charged;

  struct jpeg_destination_mgr destination; /* When writing. */
  Buffer *file;
  JOCTET block[4096];
} Job;

static _Noreturn void escape(Job *job, Status failure) {
  job->failure = failure;
  longjmp(job->escape, 1);
}

static void fail(j_common_ptr common) {
  char message[JMSG_LENGTH_MAX];
  common->err->format_message(common, message);
  escape((Job *)common, status_invalid("%s", message));
}

/* The library only warns of a file that is cut short, and goes on with grey. */
static void warn(j_common_ptr common, int level) {
  const KernelCall *call = ((Job *)common)->call;
  if (level < 0 && common->err->msg_code == JWRN_JPEG_EOF &&
      !(call && attrs_bool(call->node->attrs, "try_recover_truncated"))) {
    fail(common);
  }
}

static void poll_progress(j_common_ptr common) {
  Status status = kernel_poll(((Job *)common)->call);
  if (status) {
    escape((Job *)common, status);
  }
}

static Status run_guarded(Job *job, Status (*work)(Job *)) {
  static const Symbol symbols[] = {FUNCTIONS(API_SYMBOL){0}};
  static SharedLibrary library = {"libjpeg", WHORL_JPEG_PATH, symbols};
  TRY(shared_library_load(&library));
  job->common.err = api.jpeg_std_error(&job->errors);
  job->errors.error_exit = fail;
  job->errors.emit_message = warn;
  job->progress.progress_monitor = poll_progress;
  if (setjmp(job->escape) == 0) {
    job->failure = work(job);
  }
  api.jpeg_destroy(&job->common);
  pool_refund(job->charged);
  return job->failure;
}

/* Reading. */

static Status read_header(Job *job) {
  api.jpeg_CreateDecompress(&job->reader, JPEG_LIB_VERSION, sizeof job->reader);
  api.jpeg_mem_src(&job->reader, (const unsigned char *)job->source.data, job->source.size);
  api.jpeg_read_header(&job->reader, TRUE);
  return STATUS_OK;
}

Status measure_jpeg(Bytes file, Shape *out_shape) {
  Job job = {.source = file};
  TRY(status_prefix(run_guarded(&job, read_header), "cannot read the JPEG file"));
  *out_shape = SHAPE(job.reader.image_height, job.reader.image_width, job.reader.num_components);
  return STATUS_OK;
}

static Status choose_settings(Job *job, int *out_channels) {
  struct jpeg_decompress_struct *reader = &job->reader;
  Attrs attrs = job->call->node->attrs;
  bool has_settings = attrs_find(attrs, "ratio");
  int64_t ratio = has_settings ? attrs_int(attrs, "ratio") : 1;
  int method = 0;
  TRY(attrs_choice(attrs, "dct_method", CHOICES("", "INTEGER_FAST", "INTEGER_ACCURATE"), &method));
  if (ratio != 1 && ratio != 2 && ratio != 4 && ratio != 8) {
    return status_invalid("ratio must be 1, 2, 4 or 8");
  }
  int channels = job->call->node->op == OP_DecodeGif ? 3 : (int)attrs_int(attrs, "channels");
  *out_channels = channels ? channels : reader->num_components == 1 ? 1 : 3;
  if (*out_channels % 2 == 0) {
    return status_invalid("channels must be 0, 1 or 3");
  }
  bool has_inks = reader->jpeg_color_space == JCS_CMYK || reader->jpeg_color_space == JCS_YCCK;
  reader->out_color_space = *out_channels == 1 ? JCS_GRAYSCALE : has_inks ? JCS_CMYK : JCS_RGB;
  reader->scale_denom = (unsigned)ratio;
  reader->do_fancy_upsampling = !has_settings || attrs_bool(attrs, "fancy_upscaling");
  reader->dct_method = method == 2 ? JDCT_ISLOW : JDCT_IFAST;
  reader->progress = &job->progress;
  api.jpeg_calc_output_dimensions(reader);
  return STATUS_OK;
}

/* Adobe's programs store how little of each ink there is, and others how much. */
static void mix_inks(uint8_t *colours, const uint8_t *inks, int64_t width, bool is_inverted) {
  int flip = is_inverted ? 0 : UINT8_MAX;
  for (; width > 0; width--, inks += 4) {
    for (int channel = 0; channel < 3; channel++) {
      *colours++ = (uint8_t)((inks[channel] ^ flip) * (inks[3] ^ flip) / UINT8_MAX);
    }
  }
}

static Status read_image(Job *job) {
  struct jpeg_decompress_struct *reader = &job->reader;
  int channels = 0;
  TRY(read_header(job));
  TRY(choose_settings(job, &channels));
  /* A progressive file needs all its coefficients at once, however small the result is. */
  size_t scratch =
      (size_t)reader->image_height * reader->image_width * reader->num_components *
      (reader->progressive_mode || reader->comps_in_scan < reader->num_components ? sizeof(JCOEF)
                                                                                  : 0);
  TRY(pool_charge(scratch));
  job->charged = scratch;
  int64_t width = reader->output_width;
  TRY(tensor_create_zeroed(DTYPE_UINT8, &SHAPE(1, reader->output_height, width, channels),
                           job->out_frames));
  api.jpeg_start_decompress(reader);
  JSAMPARRAY inks =
      reader->mem->alloc_sarray(&job->common, JPOOL_IMAGE, 4 * reader->output_width, 1);
  while (reader->output_scanline < reader->output_height) {
    JSAMPROW row = tensor_at(*job->out_frames, reader->output_scanline * width * channels);
    bool has_inks = reader->out_color_space == JCS_CMYK;
    api.jpeg_read_scanlines(reader, has_inks ? inks : &row, 1);
    if (has_inks) {
      mix_inks(row, inks[0], width, reader->saw_Adobe_marker);
    }
  }
  return STATUS_OK;
}

/* A damaged file is accepted, with its other rows black, if enough of its rows were read. */
Status decode_jpeg(const KernelCall *call, Bytes file, Tensor **out_frames) {
  Job job = {.call = call, .source = file, .out_frames = out_frames};
  Status status = run_guarded(&job, read_image);
  const Attr *fraction = attrs_find(call->node->attrs, "acceptable_fraction");
  if (status_code(status) == CODE_INVALID_ARGUMENT && *out_frames && fraction &&
      job.reader.output_scanline >= (double)fraction->real * job.reader.output_height) {
    status_free(status);
    return STATUS_OK;
  }
  return status;
}

/* Writing. */

static void start_block(j_compress_ptr writer) {
  Job *job = (Job *)writer;
  job->destination.next_output_byte = job->block;
  job->destination.free_in_buffer = sizeof job->block;
}

static boolean write_full_block(j_compress_ptr writer) {
  Job *job = (Job *)writer;
  buffer_append(job->file, job->block, sizeof job->block);
  start_block(writer);
  return TRUE;
}

static void write_last_block(j_compress_ptr writer) {
  Job *job = (Job *)writer;
  buffer_append(job->file, job->block, sizeof job->block - job->destination.free_in_buffer);
}

static Status apply_attributes(struct jpeg_compress_struct *writer, Attrs attrs) {
  int format = 0;
  int unit = 0;
  TRY(attrs_choice(attrs, "format", CHOICES("", "grayscale", "rgb"), &format));
  TRY(attrs_choice(attrs, "density_unit", CHOICES("in", "cm"), &unit));
  if (format && writer->input_components != (format == 1 ? 1 : 3)) {
    return status_invalid("the format does not suit an image of %d channels",
                          writer->input_components);
  }
  writer->optimize_coding = attrs_bool(attrs, "optimize_size");
  writer->density_unit = (UINT8)(1 + unit);
  writer->X_density = (UINT16)attrs_int(attrs, "x_density");
  writer->Y_density = (UINT16)attrs_int(attrs, "y_density");
  if (attrs_bool(attrs, "progressive")) {
    api.jpeg_simple_progression(writer);
  }
  if (!attrs_bool(attrs, "chroma_downsampling")) {
    writer->comp_info[0].h_samp_factor = writer->comp_info[0].v_samp_factor = 1;
  }
  return STATUS_OK;
}

static Status write_metadata(Job *job, Bytes metadata) {
  static const char schema[] = "http://ns.adobe.com/xap/1.0/";
  size_t size = sizeof schema + metadata.size;
  if (size > UINT16_MAX) {
    return status_invalid("xmp_metadata is too long");
  }
  JOCTET *marker = job->writer.mem->alloc_small(&job->common, JPOOL_IMAGE, size);
  memcpy(marker, schema, sizeof schema);
  memcpy(marker + sizeof schema, metadata.data, metadata.size);
  api.jpeg_write_marker(&job->writer, JPEG_APP0 + 1, marker, (unsigned)size);
  return STATUS_OK;
}

static Status write_image(Job *job) {
  struct jpeg_compress_struct *writer = &job->writer;
  const Node *node = job->call->node;
  const Tensor *image = job->call->inputs[0];
  const int64_t *sizes = image->shape.dims;
  bool has_settings = node->op == OP_EncodeJpeg;
  int64_t quality =
      has_settings ? attrs_int(node->attrs, "quality") : tensor_index(job->call->inputs[1], 0);
  if (quality < 0 || quality > 100) {
    return status_invalid("quality must be from 0 to 100, not %lld", (long long)quality);
  }
  if (sizes[0] > JPEG_MAX_DIMENSION || sizes[1] > JPEG_MAX_DIMENSION) {
    return status_invalid("the image is too large for JPEG");
  }
  api.jpeg_CreateCompress(writer, JPEG_LIB_VERSION, sizeof *writer);
  job->destination =
      (struct jpeg_destination_mgr){NULL, 0, start_block, write_full_block, write_last_block};
  writer->dest = &job->destination;
  writer->progress = &job->progress;
  writer->image_height = (JDIMENSION)sizes[0];
  writer->image_width = (JDIMENSION)sizes[1];
  writer->input_components = (int)sizes[2];
  writer->in_color_space = sizes[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
  api.jpeg_set_defaults(writer);
  api.jpeg_set_quality(writer, (int)quality, TRUE);
  TRY(has_settings ? apply_attributes(writer, node->attrs) : STATUS_OK);
  api.jpeg_start_compress(writer, TRUE);
  const Attr *metadata = attrs_find(node->attrs, "xmp_metadata");
  TRY(metadata && metadata->string.size > 0 ? write_metadata(job, metadata->string) : STATUS_OK);
  for (int64_t y = 0; y < sizes[0]; y++) {
    JSAMPROW row = tensor_at(image, y * sizes[1] * sizes[2]);
    api.jpeg_write_scanlines(writer, &row, 1);
  }
  api.jpeg_finish_compress(writer);
  return STATUS_OK;
}

Status encode_jpeg(const KernelCall *call, int64_t index, Buffer *file) {
  (void)index;
  Job job = {.call = call, .file = file};
  return run_guarded(&job, write_image);
}
