/* Softmax and its logarithm along the last axis. Each row is shifted by its maximum first, so that
 * no exponential overflows. */
#include <math.h>

#include "executor/elements/operation.h"
#include "executor/kernels/math/combine.h"
#include "executor/threads/parallel.h"
#include "executor/vector/softmax_loops.h"
#include "functions/support/arithmetic.h"

enum { BLOCK = 256 }; /* So many doubles are exponentiated at once. */

typedef struct {
  const Tensor *logits;
  Tensor *output;
  int64_t classes;
  bool takes_log;
  ElementLoop *exponentiate; /* For float64. */
} Job;

/* Sums the exponentials of each row, and keeps them in place of `values` unless it takes logs.
 * Several rows must fit in one block. */
static void sum_exponentials(const Job *job, double *values, int64_t rows, double *totals) {
  const ReduceLoops *loops = reduce_loops_of(DTYPE_FLOAT64);
  memset(totals, 0, (size_t)rows * sizeof *totals);
  for (int64_t first = 0; first < job->classes; first += BLOCK) {
    double spare[BLOCK];
    double sums[BLOCK];
    double *powers = job->takes_log ? spare : values + first;
    int64_t length = lesser(BLOCK, job->classes - first);
    job->exponentiate(powers, values + first, NULL, NULL, rows * length);
    loops->reduce_rows(COMBINE_ADD, sums, powers, rows, length);
    loops->combine(COMBINE_ADD, totals, sums, rows);
  }
}

static void normalize_doubles(const Job *job, const double *logits, double *out, int64_t rows) {
  int64_t classes = job->classes;
  double of_rows[BLOCK];
  reduce_loops_of(DTYPE_FLOAT64)->reduce_rows(COMBINE_MAXIMUM, of_rows, logits, rows, classes);
  for (int64_t row = 0; row < rows; row++) {
    double largest = of_rows[row];
#pragma omp simd
    for (int64_t i = row * classes; i < (row + 1) * classes; i++) {
      out[i] = logits[i] - largest;
    }
  }
  sum_exponentials(job, out, rows, of_rows);
  for (int64_t row = 0; row < rows; row++) {
    double scale = job->takes_log ? 1 : 1 / of_rows[row];
    double shift = job->takes_log ? log(of_rows[row]) : 0;
#pragma omp simd
    for (int64_t i = row * classes; i < (row + 1) * classes; i++) {
      out[i] = out[i] * scale - shift;
    }
  }
}

static void normalize_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Job *job = context;
  int64_t classes = job->classes;
  if (job->output->dtype == DTYPE_FLOAT32) {
    VECTOR_SELECT_WIDEST(softmax_loops)
        ->normalize(tensor_at(job->logits, begin * classes),
                    tensor_at(job->output, begin * classes), end - begin, classes, job->takes_log);
    return;
  }
  int64_t step = greater(BLOCK / classes, 1);
  for (int64_t row = begin; row < end; row += step) {
    normalize_doubles(job, tensor_at(job->logits, row * classes),
                      tensor_at(job->output, row * classes), lesser(step, end - row));
  }
}

static Status run_softmax(KernelCall *call) {
  Tensor *logits = call->inputs[0];
  TRY(kernel_owns_input(call, 0) ? kernel_output_from_input(call, 0, 0) : kernel_output(call, 0));
  if (logits->count == 0) {
    return STATUS_OK;
  }
  Job job = {logits, call->outputs[0], logits->shape.dims[logits->shape.rank - 1],
             call->node->op == OP_LogSoftmax};
  if (logits->dtype == DTYPE_FLOAT64) {
    job.exponentiate = operation_find(OP_Exp, DTYPE_FLOAT64, DTYPE_FLOAT64)->loop;
  }
  double row_cost = 20 + (double)job.classes * (logits->dtype == DTYPE_FLOAT32 ? 0.6 : 2);
  parallel_for(logits->count / job.classes, row_cost, normalize_rows, &job);
  return STATUS_OK;
}

const Kernel normalize_kernels[] = {
    {OP_Softmax, run_softmax, NULL, KERNEL_WIDENS_HALVES},
    {OP_LogSoftmax, run_softmax, NULL, KERNEL_WIDENS_HALVES},
    {0},
};
