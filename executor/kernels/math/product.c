/* Kernels of matrix products. They describe the operands, and multiply.c does the work. */
#include "executor/kernels/array/strided.h"
#include "executor/kernels/math/multiply.h"
#include "executor/threads/parallel.h"
#include "executor/vector/direct/loops.h"
#include "functions/ops/families/math/matrices.h"

typedef struct {
  bool a;
  bool b;
} Transposes;

static Status prepare_product(const KernelSetup *setup, const void **out_plan) {
  Attrs attrs = setup->node->attrs;
  Transposes *transposes;
  TRY(ARENA_NEW(setup->arena, &transposes, 1));
  transposes->a = product_transposes(attrs, 0);
  transposes->b = product_transposes(attrs, 1);
  *out_plan = transposes;
  return STATUS_OK;
}

/* The product of the first matrices of `a` and `b`, into the first of `c`. */
static inline Product describe(const Tensor *a, const Tensor *b, Transposes transposes, Tensor *c) {
  Product product = product_of_matrices(&a->shape, &c->shape, transposes.a, transposes.b);
  product.a = a->data;
  product.b = b->data;
  product.c = c->data;
  return product;
}

static Status run_matmul(KernelCall *call) {
  TRY(kernel_output(call, 0));
  const Transposes *transposes = call->plan;
  Product product = describe(call->inputs[0], call->inputs[1], *transposes, call->outputs[0]);
  if (call->node->op == OP_Dense) {
    product.rows = shape_product(&call->outputs[0]->shape, 0, call->outputs[0]->shape.rank - 1);
    product.b_packed = floats_unless_empty(call->inputs[2]);
    product.finish.bias = floats_unless_empty(call->inputs[3]);
  }
  TRY(multiply_prepare(&product, call->outputs[0]->dtype));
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

/* Matrices, with the distance in elements between neighbours along each axis. */
typedef struct {
  const Tensor *tensor;
  int64_t steps[MAX_RANK]; /* By the axis of the result; 0 where it is broadcast. */
} Matrices;

typedef struct {
  Matrices a;
  Matrices b;
  Tensor *c;
  Product first;
} Batch;

static const void *matrix_at(const Matrices *matrices, const Shape *result, int64_t index) {
  int64_t offset = 0;
  for (int axis = result->rank - 3; axis > 0; axis--) {
    offset += index % result->dims[axis] * matrices->steps[axis];
    index /= result->dims[axis];
  }
  return tensor_at(matrices->tensor, offset + index * matrices->steps[0]);
}

/* Points a copy of the batch's first product at another. */
static void aim_product(const Batch *batch, int64_t index, Product *product) {
  product->a = matrix_at(&batch->a, &batch->c->shape, index);
  product->b = matrix_at(&batch->b, &batch->c->shape, index);
  product->c = tensor_at(batch->c, index * product->rows * product->columns);
}

static void multiply_matrices(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Batch *batch = context;
  Product product = batch->first;
  ProductLoop *loop = multiply_brief_loop(&product, batch->c->dtype);
  for (int64_t i = begin; i < end; i++) {
    aim_product(batch, i, &product);
    if (loop) {
      loop(&product);
    } else {
      multiply_strided(&product, batch->c->dtype);
    }
  }
}

/* The distance from each matrix to the next, or UNKNOWN unless that is always the same. */
static int64_t even_step(const Matrices *matrices, const Shape *result) {
  int64_t step = 0;
  int64_t inner = 1;
  for (int axis = result->rank - 3; axis >= 0; inner *= result->dims[axis--]) {
    step = inner == 1 ? matrices->steps[axis] : step;
    if (result->dims[axis] > 1 && matrices->steps[axis] != step * inner) {
      return UNKNOWN;
    }
  }
  return step;
}

static int64_t count_products(const Batch *batch) {
  return batch->c->count / (batch->first.rows * batch->first.columns);
}

static bool has_many_tiny_products(const Batch *batch) {
  return (batch->c->dtype == DTYPE_FLOAT32 || batch->c->dtype == DTYPE_FLOAT64) &&
         count_products(batch) >= FEWEST_MANY && batch->first.depth > 0 &&
         product_is_tiny(&batch->first) && even_step(&batch->a, &batch->c->shape) != UNKNOWN &&
         even_step(&batch->b, &batch->c->shape) != UNKNOWN;
}

/* An item is FEWEST_MANY products, and the last one also those that are left over. */
static void multiply_tiny_matrices(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Batch *batch = context;
  const Shape *shape = &batch->c->shape;
  begin *= FEWEST_MANY;
  end = end == count_products(batch) / FEWEST_MANY ? count_products(batch) : end * FEWEST_MANY;
  Product product = batch->first;
  aim_product(batch, begin, &product);
  const DirectLoops *loops = batch->c->dtype == DTYPE_FLOAT32 ? VECTOR_SELECT(direct_float32)
                                                              : VECTOR_SELECT(direct_float64);
  loops->multiply_many(&product, end - begin, even_step(&batch->a, shape),
                       even_step(&batch->b, shape));
}

static Status run_batch(Batch *batch) {
  int64_t count = count_products(batch);
  TRY(multiply_prepare(&batch->first, batch->c->dtype));
  if (has_many_tiny_products(batch)) {
    double steps = (double)(batch->first.rows * batch->first.columns * (batch->first.depth + 1));
    parallel_for(count / FEWEST_MANY, 0.3 * FEWEST_MANY * steps, multiply_tiny_matrices, batch);
  } else if (count < parallel_width()) {
    multiply_matrices(batch, 0, count, 0);
  } else {
    parallel_for(count, product_cost(&batch->first, batch->c->dtype) + 30, multiply_matrices,
                 batch);
  }
  return STATUS_OK;
}

/* Axis i is the tensor's axis order[i], or without an order the one as far from its end. */
static Matrices matrices_of(const Tensor *tensor, const int64_t *order, int rank) {
  Matrices matrices = {tensor};
  int64_t steps[MAX_RANK];
  tensor_steps(tensor, steps);
  for (int axis = rank - tensor->shape.rank; axis < rank; axis++) {
    int64_t own = order ? order[axis] : axis - rank + tensor->shape.rank;
    matrices.steps[axis] = axis < rank - 2 && tensor->shape.dims[own] == 1 ? 0 : steps[own];
  }
  return matrices;
}

static Status multiply_batch(const Tensor *a, const Tensor *b, Transposes transposes, Tensor *c) {
  Batch batch = {matrices_of(a, NULL, c->shape.rank), matrices_of(b, NULL, c->shape.rank), c,
                 describe(a, b, transposes, c)};
  if (!transposes.a && b->count == batch.first.depth * batch.first.columns) {
    /* One b serves all, so the matrices of a are just more rows. */
    batch.first.rows = c->count / batch.first.columns;
  }
  return run_batch(&batch);
}

static Status prepare_orders(const KernelSetup *setup, const void **out_plan) {
  const int64_t **orders;
  TRY(ARENA_NEW(setup->arena, &orders, 2));
  orders[0] = attrs_find(setup->node->attrs, "order_a")->integers;
  orders[1] = attrs_find(setup->node->attrs, "order_b")->integers;
  *out_plan = orders;
  return STATUS_OK;
}

static Status run_permuted_product(KernelCall *call) {
  TRY(kernel_output(call, 0));
  Tensor *c = call->outputs[0];
  const int64_t *const *orders = call->plan;
  int last = c->shape.rank - 1;
  Batch batch = {matrices_of(call->inputs[0], orders[0], last + 1),
                 matrices_of(call->inputs[1], orders[1], last + 1), c};
  int64_t depth = call->inputs[0]->shape.dims[orders[0][last]];
  batch.first = (Product){.rows = c->shape.dims[last - 1],
                          .depth = depth,
                          .columns = c->shape.dims[last],
                          .a_rows = {batch.a.steps[last - 1]},
                          .a_depth = {batch.a.steps[last]},
                          .a_run = batch.a.steps[last] == 1 ? depth : 1,
                          .b_depth = batch.b.steps[last - 1],
                          .b_columns = batch.b.steps[last],
                          .c_rows = {c->shape.dims[last]}};
  return c->count > 0 ? run_batch(&batch) : STATUS_OK;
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
    {OP_PermutedProduct, run_permuted_product, prepare_orders},
    {OP_PackWeights, run_pack_weights, prepare_product},
    {OP_BatchMatMulV2, run_batch_matmul, prepare_product, KERNEL_WIDENS_HALVES},
    {0},
};
