/* Kernels that reduce over any set of axes.
 *
 * Neighbouring axes that are all reduced, or all kept, count as one. Each run of reduced axes is
 * then one pass over a tensor seen as [outer, size, inner]. A large pass is cut into chunks by its
 * shape alone, so that the bits of a sum do not depend on the number of threads. */
#include "executor/kernels/array/strided.h"
#include "executor/kernels/math/combine.h"
#include "executor/threads/parallel.h"

enum {
  CHUNK_ELEMENTS = 32768,
  LEAST_CHUNK_ROWS = 128,
  STRIP_COLUMNS = 1024,
};

typedef struct {
  Combiner combiner;
  Tensor *target; /* [outer, chunks, inner] */
  const Tensor *source;
  AxisSplit split;
  int64_t chunk_rows;
  int64_t chunks;
  int64_t strips;
} Pass;

/* Reduces `rows` rows of `width` columns, from element `from` of the source on. */
static void reduce_block(const Pass *pass, int64_t to, int64_t from, int64_t rows, int64_t width) {
  combiner_reduce(&pass->combiner, pass->target, to, pass->source, from, rows, width,
                  pass->split.inner);
}

/* An item is one outer position. */
static void reduce_whole_items(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Pass *pass = context;
  AxisSplit split = pass->split;
  if (pass->combiner.loops && split.inner == 1) {
    pass->combiner.loops->reduce_rows(pass->combiner.how, tensor_at(pass->target, begin),
                                      tensor_at(pass->source, begin * split.size), end - begin,
                                      split.size);
    return;
  }
  for (int64_t outer = begin; outer < end; outer++) {
    reduce_block(pass, outer * split.inner, outer * split.size * split.inner, split.size,
                 split.inner);
  }
}

/* An item is one strip of columns in one chunk of rows at one outer position. */
static void reduce_cut_items(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Pass *pass = context;
  AxisSplit split = pass->split;
  for (int64_t item = begin; item < end; item++) {
    int64_t column = item % pass->strips * STRIP_COLUMNS;
    int64_t chunk = item / pass->strips;
    int64_t row = chunk % pass->chunks * pass->chunk_rows;
    int64_t from = (chunk / pass->chunks * split.size + row) * split.inner + column;
    int64_t rows = split.size - row < pass->chunk_rows ? split.size - row : pass->chunk_rows;
    int64_t width = split.inner - column < STRIP_COLUMNS ? split.inner - column : STRIP_COLUMNS;
    reduce_block(pass, chunk * split.inner + column, from, rows, width);
  }
}

static double cost_of(const Pass *pass, int64_t elements) {
  double each = pass->combiner.loops ? 0.03 * pass->source->element_size : 10;
  return 2 + each * (double)elements;
}

static Status reduce_axis(const Combiner *combiner, Tensor *target, const Tensor *source,
                          AxisSplit split) {
  Pass pass = {*combiner, target, source, split};
  if (source->count <= CHUNK_ELEMENTS / 4) {
    reduce_whole_items(&pass, 0, split.outer, 0);
    return STATUS_OK;
  }
  if (split.size * split.inner <= CHUNK_ELEMENTS) {
    parallel_for(split.outer, cost_of(&pass, split.size * split.inner), reduce_whole_items, &pass);
    return STATUS_OK;
  }
  int64_t width = split.inner < STRIP_COLUMNS ? split.inner : STRIP_COLUMNS;
  int64_t rows = CHUNK_ELEMENTS / width;
  pass.chunk_rows = rows < LEAST_CHUNK_ROWS ? LEAST_CHUNK_ROWS : rows;
  pass.chunks = (split.size - 1) / pass.chunk_rows + 1;
  pass.strips = (split.inner - 1) / STRIP_COLUMNS + 1;
  if (pass.chunks > 1) {
    TRY(tensor_create(source->dtype, &SHAPE(split.outer, pass.chunks, split.inner), &pass.target));
  }
  parallel_for(split.outer * pass.chunks * pass.strips,
               cost_of(&pass, split.size / pass.chunks * width), reduce_cut_items, &pass);
  if (pass.chunks == 1) {
    return STATUS_OK;
  }
  split.size = pass.chunks;
  Status status = reduce_axis(combiner, target, pass.target, split);
  tensor_release(pass.target);
  return status;
}

/* The runs of reduced axes, outermost first. Each one's `outer` counts the runs before it as
 * already reduced, and its `inner` counts those after it as still there. */
typedef struct {
  int count;
  AxisSplit splits[MAX_RANK];
} Runs;

/* The input is not empty. */
static void find_runs(const Tensor *input, const Tensor *axes, Runs *runs) {
  unsigned reduced = 0;
  for (int64_t i = 0; i < axes->count; i++) {
    int64_t axis = tensor_index(axes, i);
    reduced |= 1U << (axis < 0 ? axis + input->shape.rank : axis);
  }
  runs->count = 0;
  int64_t kept = 1;
  for (int axis = 0; axis < input->shape.rank; axis++) {
    int64_t size = input->shape.dims[axis];
    bool is_reduced = (reduced >> axis & 1) && size > 1;
    bool continues = is_reduced && runs->count > 0 && runs->splits[runs->count - 1].outer == kept;
    for (int run = 0; run < runs->count - continues; run++) {
      runs->splits[run].inner *= size;
    }
    if (continues) {
      runs->splits[runs->count - 1].size *= size;
    } else if (is_reduced) {
      runs->splits[runs->count++] = (AxisSplit){kept, size, 1};
    } else {
      kept *= size;
    }
  }
}

static Status reduce_runs(const Combiner *combiner, Tensor *target, const Tensor *source,
                          const AxisSplit *splits, int count) {
  if (count == 1) {
    return reduce_axis(combiner, target, source, splits[0]);
  }
  Tensor *partial = NULL;
  TRY(tensor_create(source->dtype, &SHAPE(splits[0].outer, splits[0].inner), &partial));
  Status status = reduce_axis(combiner, partial, source, splits[0]);
  if (status == STATUS_OK) {
    status = reduce_runs(combiner, target, partial, splits + 1, count - 1);
  }
  tensor_release(partial);
  return status;
}

static Status reduce_into(Tensor *target, const Tensor *source, const Tensor *axes, Combine how) {
  Combiner combiner;
  TRY(combiner_find(source->dtype, how, &combiner));
  if (source->count == 0) {
    fill_identity(target, how, false);
    return STATUS_OK;
  }
  Runs runs;
  find_runs(source, axes, &runs);
  if (runs.count == 0) {
    tensor_copy_elements(target, 0, source, 0, source->count);
    return STATUS_OK;
  }
  return reduce_runs(&combiner, target, source, runs.splits, runs.count);
}

static Status run_reduction(KernelCall *call) {
  const Shape *shape = &call->types[0].shape;
  if (call->inputs[0]->count == shape_count(shape)) {
    return kernel_output_part(call, 0, 0, 0, shape);
  }
  TRY(kernel_output(call, 0));
  return reduce_into(call->outputs[0], call->inputs[0], call->inputs[1],
                     combine_of_reduction(call->node->op));
}

/* Integers are summed in 64 bits, so that their mean does not wrap. */
static Status average_integers(KernelCall *call, int64_t divisor, Tensor **wide, Tensor **sums) {
  const Tensor *input = call->inputs[0];
  Tensor *output = call->outputs[0];
  TRY(tensor_create(DTYPE_INT64, &input->shape, wide));
  TRY(tensor_create(DTYPE_INT64, &output->shape, sums));
  for (int64_t i = 0; i < input->count; i++) {
    tensor_set_index(*wide, i, tensor_index(input, i));
  }
  TRY(reduce_into(*sums, *wide, call->inputs[1], COMBINE_ADD));
  bool is_unsigned = dtype_is_unsigned(input->dtype);
  for (int64_t i = 0; i < output->count; i++) {
    int64_t sum = tensor_index(*sums, i);
    tensor_set_index(output, i,
                     is_unsigned ? (int64_t)((uint64_t)sum / (uint64_t)divisor) : sum / divisor);
  }
  return STATUS_OK;
}

static Status run_mean(KernelCall *call) {
  const Tensor *input = call->inputs[0];
  int64_t count = shape_count(&call->types[0].shape);
  bool is_integer = dtype_is_integer(input->dtype);
  if (input->count == count || count <= 0 || (is_integer && input->count == 0)) {
    return run_reduction(call);
  }
  TRY(kernel_output(call, 0));
  if (!is_integer) {
    TRY(reduce_into(call->outputs[0], input, call->inputs[1], COMBINE_ADD));
    divide_inexact(call->outputs[0], input->count / count);
    return STATUS_OK;
  }
  Tensor *wide = NULL;
  Tensor *sums = NULL;
  Status status = average_integers(call, input->count / count, &wide, &sums);
  tensor_release(wide);
  tensor_release(sums);
  return status;
}

/* Scans a row in a register, from its first element on, which is in place. `step` is 1 or -1. */
typedef void RowScan(Combine how, void *target, const void *source, int64_t count, int step);

/* NOLINTBEGIN(bugprone-macro-parentheses): types take none. */
#define ROW_SCAN(T)                                                                                \
  static void scan_##T(Combine how, void *target, const void *source, int64_t count, int step) {   \
    T total = *(T *)target;                                                                        \
    for (int64_t i = 1; i < count; i++) {                                                          \
      T term = ((const T *)source)[i * step];                                                      \
      ((T *)target)[i * step] = total = how == COMBINE_ADD ? total + term : total * term;          \
    }                                                                                              \
  }
ROW_SCAN(float)
ROW_SCAN(double)
ROW_SCAN(uint32_t)
ROW_SCAN(uint64_t)
/* NOLINTEND(bugprone-macro-parentheses) */

static RowScan *row_scan_of(DType dtype) {
  switch (dtype) {
  case DTYPE_FLOAT32:
    return scan_float;
  case DTYPE_FLOAT64:
    return scan_double;
  case DTYPE_INT32:
    return scan_uint32_t;
  case DTYPE_INT64:
    return scan_uint64_t;
  default:
    return NULL;
  }
}

static Status run_scan(KernelCall *call) {
  const Tensor *input = call->inputs[0];
  Combine how = call->node->op == OP_Cumsum ? COMBINE_ADD : COMBINE_MULTIPLY;
  Combiner combiner;
  TRY(combiner_find(input->dtype, how, &combiner));
  TRY(kernel_output(call, 0));
  Tensor *output = call->outputs[0];
  AxisSplit split = tensor_split_at(input, tensor_axis(call->inputs[1], input->shape.rank));
  int direction = attrs_bool(call->node->attrs, "reverse") ? -1 : 1;
  int64_t step = direction * split.inner;
  /* An exclusive scan is an inclusive one that is written one position late. */
  int64_t delay = attrs_bool(call->node->attrs, "exclusive");
  int64_t count = split.size - delay;
  RowScan *scan_row = split.inner == 1 ? row_scan_of(input->dtype) : NULL;
  if (delay) {
    fill_identity(output, how, false);
  }
  for (int64_t outer = 0; outer < split.outer && count > 0; outer++) {
    int64_t from = (outer * split.size + (direction < 0 ? split.size - 1 : 0)) * split.inner;
    int64_t to = from + delay * step;
    tensor_copy_elements(output, to, input, from, split.inner);
    if (scan_row) {
      scan_row(how, tensor_at(output, to), tensor_at(input, from), count, direction);
      continue;
    }
    for (int64_t i = 1; i < count; i++) {
      tensor_copy_elements(output, to + i * step, output, to + (i - 1) * step, split.inner);
      combiner_apply(&combiner, output, to + i * step, input, from + i * step, split.inner);
    }
  }
  return STATUS_OK;
}

const Kernel reduce_kernels[] = {
    {OP_Sum, run_reduction, NULL, KERNEL_WIDENS_HALVES},
    {OP_Prod, run_reduction, NULL, KERNEL_WIDENS_HALVES},
    {OP_Max, run_reduction, NULL, KERNEL_WIDENS_HALVES},
    {OP_Min, run_reduction, NULL, KERNEL_WIDENS_HALVES},
    {OP_All, run_reduction},
    {OP_Any, run_reduction},
    {OP_Mean, run_mean, NULL, KERNEL_WIDENS_HALVES},
    {OP_Cumsum, run_scan, NULL, KERNEL_WIDENS_HALVES},
    {OP_Cumprod, run_scan, NULL, KERNEL_WIDENS_HALVES},
    {0},
};
