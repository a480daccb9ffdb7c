/* The output is cut into tiles of 2 x 2 pixels. A thread takes a block of tiles at a time, which
 * fits its cache: it transforms their inputs to 16 points, does one matrix product over the
 * channels for each point, and transforms the sums back. */
#include "executor/kernels/network/winograd.h"

#include "executor/kernels/math/multiply.h"
#include "executor/threads/parallel.h"
#include "executor/vector/winograd_loops.h"
#include "functions/support/arithmetic.h"

enum {
  FEWEST_CHANNELS = 24, /* With fewer, the transforms cost more than they save. */
  LARGEST_TAP = 1 << 18,
  FEWEST_TILES = 12, /* For each thread, which reads the whole filter. */
  FEWEST_TILES_TO_PREPARE = 256,
  BLOCK_TILES = 36,
  LINE_FLOATS = 16, /* Between the points, so that they do not share sets of the cache. */
};

static int64_t tiles_along(const Convolution *convolution, int axis) {
  return divide_up(convolution->window.axes[axis].output, 2);
}

/* While compiling, the batch may be unknown, and the sizes too large for any tensor. */
static int64_t count_tiles(const Convolution *convolution) {
  return greater(shape_count(&SHAPE(greater(convolution->window.batch, 1),
                                    tiles_along(convolution, 1), tiles_along(convolution, 2))),
                 0);
}

bool winograd_suits(const Convolution *convolution, bool is_constant) {
  const Window *window = &convolution->window;
  for (int axis = 1; axis < SPATIAL_AXES; axis++) {
    const WindowAxis *along = &window->axes[axis];
    if (along->taps != 3 || along->stride != 1 || along->dilation != 1 || along->output < 4) {
      return false;
    }
  }
  return window->rank == 4 && convolution->groups == 1 && window->channels >= FEWEST_CHANNELS &&
         convolution->output_channels >= FEWEST_CHANNELS &&
         window->channels <= LARGEST_TAP / convolution->output_channels &&
         count_tiles(convolution) >= FEWEST_TILES * greater(parallel_width(), 2) &&
         (is_constant || count_tiles(convolution) >= FEWEST_TILES_TO_PREPARE);
}

Status winograd_prepare(const float *filter, int64_t channels, int64_t outputs,
                        Tensor **out_prepared) {
  int64_t stride = channels * outputs + LINE_FLOATS;
  Tensor *points;
  TRY(tensor_create(DTYPE_FLOAT32, &SHAPE(WINOGRAD_POINTS, stride), &points));
  int64_t room = channels * divide_up(outputs, PACKED_COLUMNS) * PACKED_COLUMNS;
  Status status = tensor_create(DTYPE_FLOAT32, &SHAPE(WINOGRAD_POINTS, room), out_prepared);
  VECTOR_SELECT_WIDEST(winograd_loops)
      ->transform_filter(points->data, stride, filter, channels * outputs);
  for (int point = 0; !status && point < WINOGRAD_POINTS; point++) {
    Product product = {.depth = channels,
                       .columns = outputs,
                       .b = tensor_at(points, point * stride),
                       .b_depth = outputs,
                       .b_columns = 1};
    multiply_pack(&product, tensor_at(*out_prepared, point * room));
  }
  tensor_release(points);
  return status;
}

typedef struct {
  const Convolution *convolution;
  const float *images;
  const Tensor *prepared;
  Finish finish;
  float *output;
  int64_t block_count;
  int64_t input_stride; /* Between the points of a block, like the next. */
  int64_t output_stride;
  Tensor *room; /* For each worker: the points of the inputs, those of the sums, and a pixel of
                   zeros. */
  atomic_bool is_finite;
} Job;

/* The first output pixel of a tile. */
typedef struct {
  int64_t image;
  int64_t y;
  int64_t x;
} Corner;

static Corner corner_of(const Convolution *convolution, int64_t tile) {
  int64_t row = tile / tiles_along(convolution, 2);
  return (Corner){row / tiles_along(convolution, 1), row % tiles_along(convolution, 1) * 2,
                  tile % tiles_along(convolution, 2) * 2};
}

static void read_tile(const Job *job, Corner corner, const float *zeros, float *points) {
  const Window *window = &job->convolution->window;
  const WindowAxis *down = &window->axes[1];
  const WindowAxis *across = &window->axes[2];
  const float *pixels[WINOGRAD_POINTS];
  for (int i = 0; i < WINOGRAD_POINTS; i++) {
    int64_t y = corner.y + i / 4 - down->before;
    int64_t x = corner.x + i % 4 - across->before;
    bool is_inside = y >= 0 && y < down->input && x >= 0 && x < across->input;
    pixels[i] = is_inside ? job->images + ((corner.image * down->input + y) * across->input + x) *
                                              window->channels
                          : zeros;
  }
  VECTOR_SELECT_WIDEST(winograd_loops)
      ->transform_input(points, job->input_stride, pixels, window->channels);
}

static bool write_tile(const Job *job, Corner corner, const float *points) {
  int64_t height = job->convolution->window.axes[1].output;
  int64_t width = job->convolution->window.axes[2].output;
  int64_t outputs = job->convolution->output_channels;
  float *pixels[4];
  for (int i = 0; i < 4; i++) {
    int64_t y = corner.y + i / 2;
    int64_t x = corner.x + i % 2;
    pixels[i] = y < height && x < width
                    ? job->output + ((corner.image * height + y) * width + x) * outputs
                    : NULL;
  }
  return VECTOR_SELECT_WIDEST(winograd_loops)
      ->transform_output(pixels, points, job->output_stride, outputs, &job->finish);
}

static bool convolve_block(const Job *job, int64_t first, int64_t count, float *inputs) {
  int64_t channels = job->convolution->window.channels;
  int64_t outputs = job->convolution->output_channels;
  float *sums = inputs + WINOGRAD_POINTS * job->input_stride;
  float *zeros =
      memset(sums + WINOGRAD_POINTS * job->output_stride, 0, (size_t)channels * sizeof *zeros);
  for (int64_t i = 0; i < count; i++) {
    read_tile(job, corner_of(job->convolution, first + i), zeros, inputs + i * channels);
  }
  for (int point = 0; point < WINOGRAD_POINTS; point++) {
    Product product = {.rows = count,
                       .depth = channels,
                       .columns = outputs,
                       .a = inputs + point * job->input_stride,
                       .a_rows = {channels},
                       .a_depth = {1},
                       .b_packed = tensor_at(job->prepared, point * job->prepared->shape.dims[1]),
                       .c = sums + point * job->output_stride,
                       .c_rows = {outputs}};
    VECTOR_SELECT_WIDEST(tile_loops)->multiply(&product);
  }
  bool is_finite = true;
  for (int64_t i = 0; i < count; i++) {
    is_finite &= write_tile(job, corner_of(job->convolution, first + i), sums + i * outputs);
  }
  return is_finite;
}

static void convolve_blocks(void *context, int64_t begin, int64_t end, int worker) {
  Job *job = context;
  int64_t each = count_tiles(job->convolution) / job->block_count;
  int64_t extra = count_tiles(job->convolution) % job->block_count;
  for (int64_t block = begin; block < end; block++) {
    if (!convolve_block(job, block * each + lesser(block, extra), each + (block < extra),
                        tensor_at(job->room, worker * job->room->shape.dims[1]))) {
      atomic_store(&job->is_finite, false);
    }
  }
}

Status winograd_convolve(const Convolution *convolution, const float *images,
                         const Tensor *prepared, Finish finish, float *output,
                         bool *out_is_finite) {
  int64_t channels = convolution->window.channels;
  int64_t outputs = convolution->output_channels;
  int64_t width = parallel_width();
  Job job = {convolution,
             images,
             prepared,
             finish,
             .block_count = divide_up(count_tiles(convolution), BLOCK_TILES * width) * width,
             .input_stride = BLOCK_TILES * channels + LINE_FLOATS,
             .output_stride = BLOCK_TILES * outputs + LINE_FLOATS,
             .is_finite = true};
  job.output = output;
  int64_t floats = WINOGRAD_POINTS * (job.input_stride + job.output_stride + channels);
  TRY(tensor_create(DTYPE_FLOAT32, &SHAPE(width, floats), &job.room));
  Product all = {WINOGRAD_POINTS * count_tiles(convolution), channels + FEWEST_CHANNELS, outputs};
  parallel_for(job.block_count, product_cost(&all, DTYPE_FLOAT32) / (double)job.block_count,
               convolve_blocks, &job);
  tensor_release(job.room);
  *out_is_finite = atomic_load(&job.is_finite);
  return STATUS_OK;
}
