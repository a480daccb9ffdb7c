/* Softmax and its logarithm along the last axis. Each row is shifted by its maximum first, so that
 * no exponential overflows. */
#include <math.h>

#include "executor/elements/operation.h"
#include "executor/kernels/math/combine.h"
#include "executor/threads/parallel.h"
#include "executor/vector/softmax_loops.h"
#include "functions/support/arithmetic.h"

typedef struct {
  const Tensor *logits;
  Tensor *output;
  int64_t classes;
  bool takes_log;
  ElementLoop *exponentiate; /* For float64. */
} Job;

/* Gives the sum of the exponentials, and keeps them in place of `values` if it is asked to. */
static double sum_exponentials(ElementLoop *exponentiate, double *values, int64_t count,
                               bool keeps) {
  enum { BLOCK = 256 };
  double total = 0;
  for (int64_t first = 0; first < count; first += BLOCK) {
    double spare[BLOCK];
    double *powers = keeps ? values + first : spare;
    double sum;
    int64_t length = lesser(BLOCK, count - first);
    exponentiate(powers, values + first, NULL, NULL, length);
    reduce_loops_of(DTYPE_FLOAT64)->reduce_rows(COMBINE_ADD, &sum, powers, 1, length);
    total += sum;
  }
  return total;
}

static void normalize_doubles(const Job *job, const double *logits, double *out) {
  double largest;
  reduce_loops_of(DTYPE_FLOAT64)->reduce_rows(COMBINE_MAXIMUM, &largest, logits, 1, job->classes);
#pragma omp simd
  for (int64_t i = 0; i < job->classes; i++) {
    out[i] = logits[i] - largest;
  }
  double total = sum_exponentials(job->exponentiate, out, job->classes, !job->takes_log);
  double scale = job->takes_log ? 1 : 1 / total;
  double shift = job->takes_log ? log(total) : 0;
#pragma omp simd
  for (int64_t i = 0; i < job->classes; i++) {
    out[i] = out[i] * scale - shift;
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
  for (int64_t row = begin; row < end; row++) {
    normalize_doubles(job, tensor_at(job->logits, row * classes),
                      tensor_at(job->output, row * classes));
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
