/* Fourier transforms over the last one, two or three axes, done an axis at a time.
 * Each line along the axis is cut or padded to the transform's length as it is read. */
#include <math.h>

#include "executor/kernel.h"
#include "executor/kernels/signal/fft.h"
#include "executor/threads/parallel.h"
#include "functions/ops/families/signal/signal.h"
#include "functions/ops/inference.h"

enum { LONGEST_PREPARED = 1 << 16 };

/* The transform of every line along one axis. */
typedef struct {
  const Fft *fft;
  bool is_inverse;
  bool is_real;
  const Tensor *source;
  Tensor *target;
  int axis;
  Complex *scratch;
} Lines;

static void load(const Tensor *source, int64_t first, int64_t stride, int64_t count,
                 Complex *line) {
  bool is_complex = dtype_is_complex(source->dtype);
  int64_t parts = is_complex ? 2 : 1;
  bool is_single = source->element_size == parts * sizeof(float);
  const float *singles = source->data;
  const double *doubles = source->data;
  for (int64_t i = 0; i < count; i++) {
    int64_t at = (first + i * stride) * parts;
    line[i].re = is_single ? singles[at] : doubles[at];
    line[i].im = !is_complex ? 0 : is_single ? singles[at + 1] : doubles[at + 1];
  }
}

static void store(Tensor *target, int64_t first, int64_t stride, int64_t count,
                  const Complex *line) {
  int64_t parts = dtype_is_complex(target->dtype) ? 2 : 1;
  bool is_single = target->element_size == parts * sizeof(float);
  for (int64_t i = 0; i < count; i++) {
    for (int64_t part = 0; part < parts; part++) {
      int64_t at = (first + i * stride) * parts + part;
      double value = part == 0 ? line[i].re : line[i].im;
      if (is_single) {
        ((float *)target->data)[at] = (float)value;
      } else {
        ((double *)target->data)[at] = value;
      }
    }
  }
}

static void transform_lines(void *context, int64_t begin, int64_t end, int worker) {
  const Lines *lines = context;
  const Fft *fft = lines->fft;
  const Shape *shape = &lines->target->shape;
  int64_t stride = shape_product(shape, lines->axis + 1, shape->rank);
  int64_t source_size = lines->source->shape.dims[lines->axis];
  int64_t target_size = shape->dims[lines->axis];
  int64_t given = source_size < fft->length ? source_size : fft->length;
  Complex *line = lines->scratch + worker * (fft->length + fft->scratch_count);
  for (int64_t i = begin; i < end; i++) {
    load(lines->source, i / stride * source_size * stride + i % stride, stride, given, line);
    memset(line + given, 0, (size_t)(fft->length - given) * sizeof *line);
    if (lines->is_real) {
      (lines->is_inverse ? fft_inverse_real : fft_forward_real)(fft, line, line + fft->length);
    } else {
      (lines->is_inverse ? fft_inverse : fft_forward)(fft, line, line + fft->length);
    }
    store(lines->target, i / stride * target_size * stride + i % stride, stride, target_size, line);
  }
}

static Status run_lines(Lines lines, const Fft *fft) {
  Tensor *scratch = NULL;
  TRY(tensor_create(DTYPE_COMPLEX128, &SHAPE(parallel_width(), fft->length + fft->scratch_count),
                    &scratch));
  lines.fft = fft;
  lines.scratch = scratch->data;
  parallel_for(lines.target->count / lines.target->shape.dims[lines.axis],
               (double)fft->core * (log2((double)fft->core) + 4), transform_lines, &lines);
  tensor_release(scratch);
  return STATUS_OK;
}

static Status transform_axis(Lines lines, int64_t length, const Fft *prepared) {
  if (prepared && prepared->length == length) {
    return run_lines(lines, prepared);
  }
  Fft fft;
  TRY(fft_plan(length, lines.is_real, &fft));
  Status status = run_lines(lines, &fft);
  tensor_release(fft.storage);
  return status;
}

/* Does one axis, and leaves the result in place of the output so far. The real axis is the last,
 * and comes first on the way to a spectrum and last on the way back. */
static Status run_step(KernelCall *call, FourierKind kind, int step) {
  Tensor *previous = call->outputs[0];
  const Tensor *source = previous ? previous : call->inputs[0];
  int position = kind.is_inverse ? step : kind.axes - 1 - step;
  bool is_last = position == kind.axes - 1;
  int axis = source->shape.rank - kind.axes + position;
  Shape shape = source->shape;
  shape.dims[axis] = call->types[0].shape.dims[axis];
  int64_t length = kind.is_real ? tensor_get_integer(call->inputs[1], position) : shape.dims[axis];
  DType dtype = kind.is_inverse && !is_last ? source->dtype : call->types[0].dtype;
  Lines lines = {NULL, kind.is_inverse, kind.is_real && is_last, source, NULL, axis};
  TRY(tensor_create(dtype, &shape, &lines.target));
  call->outputs[0] = lines.target;
  Status status = transform_axis(lines, length, is_last ? call->plan : NULL);
  tensor_release(previous);
  return status;
}

static Status run_fourier(KernelCall *call) {
  const Type *type = &call->types[0];
  if (call->inputs[0]->count == 0 || shape_count(&type->shape) == 0) {
    return tensor_create_zeroed(type->dtype, &type->shape, &call->outputs[0]);
  }
  FourierKind kind = fourier_kind(call->node->op);
  for (int step = 0; step < kind.axes; step++) {
    TRY(run_step(call, kind, step));
  }
  return STATUS_OK;
}

/* Plans the last axis, if its length is known. */
static Status prepare_fourier(const KernelSetup *setup, const void **out_plan) {
  const Node *node = setup->node;
  FourierKind kind = fourier_kind(node->op);
  int64_t length = shape_dim(&node->types[0].shape, -1);
  Integers lengths;
  if (kind.is_real) {
    bool is_known = value_integers(node->inputs[1], &lengths) && lengths.count == kind.axes;
    length = is_known ? lengths.values[kind.axes - 1] : UNKNOWN;
  }
  if (length < 1 || length > LONGEST_PREPARED) {
    return STATUS_OK;
  }
  Fft *fft = NULL;
  TRY(ARENA_NEW(setup->arena, &fft, 1));
  TRY(fft_plan(length, kind.is_real, fft));
  TRY(arena_adopt_tensor(setup->arena, fft->storage));
  *out_plan = fft;
  return STATUS_OK;
}

const Kernel fourier_kernels[] = {
    {OP_FFT, run_fourier, prepare_fourier},
    {OP_IFFT, run_fourier, prepare_fourier},
    {OP_RFFT, run_fourier, prepare_fourier, KERNEL_WIDENS_HALVES},
    {OP_IRFFT, run_fourier, prepare_fourier, KERNEL_WIDENS_HALVES},
    {OP_FFT2D, run_fourier, prepare_fourier},
    {OP_IFFT2D, run_fourier, prepare_fourier},
    {OP_RFFT2D, run_fourier, prepare_fourier, KERNEL_WIDENS_HALVES},
    {OP_IRFFT2D, run_fourier, prepare_fourier, KERNEL_WIDENS_HALVES},
    {OP_FFT3D, run_fourier, prepare_fourier},
    {OP_IFFT3D, run_fourier, prepare_fourier},
    {OP_RFFT3D, run_fourier, prepare_fourier, KERNEL_WIDENS_HALVES},
    {OP_IRFFT3D, run_fourier, prepare_fourier, KERNEL_WIDENS_HALVES},
    {0},
};
