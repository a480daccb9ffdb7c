/* Kernels of matrix products. They describe the operands, and multiply.c does the work. */
#include "executor/kernel.h"
#include "executor/kernels/math/multiply.h"
#include "executor/threads/parallel.h"
#include "functions/ops/families/math/matrices.h"

typedef struct {
  bool a;
  bool b;
} Transposes;

static Status prepare_product(const KernelSetup *setup, const void **out_plan) {
  Attrs attrs = setup->node->attrs;
  Transposes *transposes;
  TRY(ARENA_NEW(setup->arena, &transposes, 1));
  transposes->a = attrs_bool(attrs, "transpose_a") || attrs_bool(attrs, "adj_x");
  transposes->b = attrs_bool(attrs, "transpose_b") || attrs_bool(attrs, "adj_y");
  *out_plan = transposes;
  return STATUS_OK;
}

/* The product of the first matrices of `a` and `b`, into the first of `c`. */
static inline Product describe(const Tensor *a, const Tensor *b, Transposes transposes, Tensor *c) {
  int64_t rows = c->shape.dims[c->shape.rank - 2];
  int64_t columns = c->shape.dims[c->shape.rank - 1];
  int64_t depth = a->shape.dims[a->shape.rank - (transposes.a ? 2 : 1)];
  return (Product){.rows = rows,
                   .depth = depth,
                   .columns = columns,
                   .a = a->data,
                   .a_rows = {transposes.a ? 1 : depth},
                   .a_depth = {transposes.a ? rows : 1},
                   .a_run = transposes.a && rows > 1 ? 1 : depth,
                   .b = b->data,
                   .b_depth = transposes.b ? 1 : columns,
                   .b_columns = transposes.b ? depth : 1,
                   .c = c->data,
                   .c_rows = {columns}};
}

static Status run_matmul(KernelCall *call) {
  TRY(kernel_output(call, 0));
  const Transposes *transposes = call->plan;
  Product product = describe(call->inputs[0], call->inputs[1], *transposes, call->outputs[0]);
  if (call->node->op == OP_Dense) {
    product.b_packed = floats_unless_empty(call->inputs[2]);
    product.finish.bias = floats_unless_empty(call->inputs[3]);
  }
  TRY(multiply_prepare(call->outputs[0]->dtype, product.rows | product.depth | product.columns));
  multiply_strided(&product, call->outputs[0]->dtype);
  return STATUS_OK;
}

_Static_assert(PACKED_WEIGHT_COLUMNS % PACKED_COLUMNS == 0, "the loops need this much room");

static Status run_pack_weights(KernelCall *call) {
  const Tensor *b = call->inputs[0];
  bool is_transposed = ((const Transposes *)call->plan)->b;
  TRY(kernel_output(call, 0));
  if (b->count == 0) {
    return STATUS_OK;
  }
  Product product = {.depth = b->shape.dims[is_transposed],
                     .columns = b->shape.dims[!is_transposed],
                     .b = b->data,
                     .b_depth = is_transposed ? 1 : b->shape.dims[1],
                     .b_columns = is_transposed ? b->shape.dims[1] : 1};
  multiply_pack(&product, call->outputs[0]->data);
  return STATUS_OK;
}

typedef struct {
  const Tensor *a;
  const Tensor *b;
  Tensor *c;
  Product first;
} Batch;

static void multiply_matrices(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Batch *batch = context;
  Product product = batch->first;
  for (int64_t i = begin; i < end; i++) {
    int64_t a_index = matrices_source(&batch->a->shape, &batch->c->shape, i);
    int64_t b_index = matrices_source(&batch->b->shape, &batch->c->shape, i);
    product.a = tensor_at(batch->a, a_index * product.rows * product.depth);
    product.b = tensor_at(batch->b, b_index * product.depth * product.columns);
    product.c = tensor_at(batch->c, i * product.rows * product.columns);
    multiply_strided(&product, batch->c->dtype);
  }
}

static Status multiply_batch(const Tensor *a, const Tensor *b, Transposes transposes, Tensor *c) {
  Batch batch = {a, b, c, describe(a, b, transposes, c)};
  Product *first = &batch.first;
  int64_t count = c->count / (first->rows * first->columns);
  if (!transposes.a && b->count == first->depth * first->columns) {
    /* One b serves all, so the matrices of a are just more rows. */
    first->rows *= count;
    count = 1;
  }
  TRY(multiply_prepare(c->dtype, first->rows | first->depth | first->columns));
  if (count < parallel_width()) {
    multiply_matrices(&batch, 0, count, 0);
  } else {
    parallel_for(count, product_cost(first, c->dtype) + 30, multiply_matrices, &batch);
  }
  return STATUS_OK;
}

/* A reference to the elements that an operand's adjoint is the transpose of. */
static Status conjugate_if(bool is_adjoint, Tensor *operand, Tensor **out_tensor) {
  if (!is_adjoint || !dtype_is_complex(operand->dtype)) {
    *out_tensor = tensor_retain(operand);
    return STATUS_OK;
  }
  TRY(tensor_clone(operand, out_tensor));
  for (int64_t i = 1; i < 2 * operand->count; i += 2) {
    if (operand->dtype == DTYPE_COMPLEX64) {
      ((float *)(*out_tensor)->data)[i] *= -1;
    } else {
      ((double *)(*out_tensor)->data)[i] *= -1;
    }
  }
  return STATUS_OK;
}

static Status run_batch_matmul(KernelCall *call) {
  TRY(kernel_output(call, 0));
  if (call->outputs[0]->count == 0) {
    return STATUS_OK;
  }
  const Transposes *transposes = call->plan;
  Tensor *a = NULL;
  Tensor *b = NULL;
  Status status = conjugate_if(transposes->a, call->inputs[0], &a);
  status = status ? status : conjugate_if(transposes->b, call->inputs[1], &b);
  status = status ? status : multiply_batch(a, b, *transposes, call->outputs[0]);
  tensor_release(a);
  tensor_release(b);
  return status;
}

const Kernel product_kernels[] = {
    {OP_MatMul, run_matmul, prepare_product, KERNEL_WIDENS_HALVES},
    {OP_Dense, run_matmul, prepare_product},
    {OP_PackWeights, run_pack_weights, prepare_product},
    {OP_BatchMatMulV2, run_batch_matmul, prepare_product, KERNEL_WIDENS_HALVES},
    {0},
};
