/* Softmax and its logarithm along the last axis. Each row is shifted by its maximum first, so that
 * no exponential overflows. */
#include <math.h>

#include "executor/kernel.h"
#include "executor/threads/parallel.h"
#include "executor/vector/softmax_loops.h"

typedef struct {
  const Tensor *logits;
  Tensor *output;
  int64_t classes;
  bool takes_log;
} Job;

static void normalize_doubles(const double *logits, double *out, int64_t classes, bool takes_log) {
  double largest = logits[0];
  for (int64_t i = 1; i < classes; i++) {
    largest = logits[i] > largest ? logits[i] : largest;
  }
  double total = 0;
  for (int64_t i = 0; i < classes; i++) {
    double shifted = logits[i] - largest;
    double power = exp(shifted);
    total += power;
    out[i] = takes_log ? shifted : power;
  }
  double log_total = takes_log ? log(total) : 0;
  for (int64_t i = 0; i < classes; i++) {
    out[i] = takes_log ? out[i] - log_total : out[i] / total;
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
    normalize_doubles(tensor_at(job->logits, row * classes), tensor_at(job->output, row * classes),
                      classes, job->takes_log);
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
  double row_cost = 20 + (double)job.classes * (logits->dtype == DTYPE_FLOAT32 ? 0.6 : 8);
  parallel_for(logits->count / job.classes, row_cost, normalize_rows, &job);
  return STATUS_OK;
}

const Kernel normalize_kernels[] = {
    {OP_Softmax, run_softmax, NULL, KERNEL_WIDENS_HALVES},
    {OP_LogSoftmax, run_softmax, NULL, KERNEL_WIDENS_HALVES},
    {0},
};
