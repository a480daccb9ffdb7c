/* Packs weights once, and folds biases into products.
 *
 * Functions are rebuilt callees first. A loop's body that multiplies by one of its invariants gains
 * a parameter for the packed form, and leaves a request. Whoever holds the loop then supplies that
 * value: by packing just before the loop, or, if it is an invariant there too, by passing the
 * request on. Packing cannot fail but for memory, so it may run for a loop of no trips. */
#include "functions/analysis/uses.h"
#include "functions/build/loop_builder.h"
#include "functions/build/rewriter.h"
#include "functions/build/shorthands.h"
#include "functions/ops/families/math/matrices.h"
#include "lowering/passes/passes.h"

enum {
  MANY_ROWS = 384, /* Enough to pay for packing on the way. */
  FEW_ROWS = 3,    /* So few read each weight once, which packing makes no quicker. */
  VECTOR_COLUMNS = 16,
  FEW_COLUMNS = 4,       /* So few are multiplied as they lie. */
  SMALL_WEIGHTS = 4096,  /* So many are as quick to read as they lie, if in whole vectors. */
  HUGE_WEIGHTS = 1 << 23 /* Too many to hold twice. */
};

/* A matrix as a product reads it. The members leave no padding, so that it can be a key. */
typedef struct {
  const void *source; /* A node or a tensor. */
  int index;
  int is_transposed;
} Weights;

/* What became of a function. */
typedef struct {
  Function *function;         /* NULL if it stays as it is. */
  bool is_called_plainly;     /* It is not only the body of loops. */
  ARRAY_OF(Weights) requests; /* Old parameters; one new parameter stands for each. */
} Outcome;

typedef struct {
  Arena *arena;
  Evaluator *evaluate;
  Outcome *outcomes; /* By the id of the old function. */
  Table constants;   /* Weights to the packed Tensor. */
} Packer;

/* The rebuilding of one function. */
typedef struct {
  Packer *packer;
  Outcome *outcome;
  Builder builder;
  Rewriter rewriter;
  Table packed;   /* Weights to a Value. */
  Uses *uses;     /* By node id. */
  bool *absorbed; /* By node id: a product that is built with the sum that it feeds. */
  Value nothing;  /* An empty vector, once one was needed. */
} Rebuild;

static bool is_candidate(const Node *node) {
  bool shares_weights = node->op == OP_BatchMatMulV2 && node->types[0].shape.rank >= 2 &&
                        value_shape(node->inputs[1])->rank == 2 &&
                        !product_transposes(node->attrs, 0);
  return (node->op == OP_MatMul || shares_weights) && !node->problem &&
         node->types[0].dtype == DTYPE_FLOAT32;
}

/* Of all the matrices in its batch. */
static int64_t count_rows(const Node *product) {
  Shape rows = product->types[0].shape;
  rows.rank--;
  return shape_count(&rows);
}

static bool is_worth_packing(const Node *product) {
  const Shape *shape = value_shape(product->inputs[1]);
  int64_t columns = shape_dim(&product->types[0].shape, -1);
  int64_t count = shape_count(shape);
  int64_t rows = count_rows(product);
  bool is_read_once = rows != UNKNOWN && rows <= FEW_ROWS;
  bool lies_well = !product_transposes(product->attrs, 1) &&
                   (columns % VECTOR_COLUMNS == 0 || columns == VECTOR_COLUMNS / 2);
  if (rows >= MANY_ROWS) {
    return false;
  }
  if (count == UNKNOWN) {
    return shape->rank == 2 && !(lies_well && is_read_once);
  }
  return columns > FEW_COLUMNS && count < HUGE_WEIGHTS &&
         !(lies_well && (is_read_once || count <= SMALL_WEIGHTS));
}

static Value build_packing(Builder *builder, Value b, bool is_transposed) {
  return build(builder, OP_PackWeights, VALUES(b), ATTRS(attr_bool("transpose_b", is_transposed)));
}

/* Every use of a constant shares one packed copy, which the library owns. */
static Status pack_constant(Packer *packer, Library *library, Tensor *tensor, bool is_transposed,
                            Tensor **out_packed) {
  Weights weights = {tensor, 0, is_transposed};
  *out_packed = table_get(&packer->constants, KEY_OF(weights));
  if (*out_packed) {
    return STATUS_OK;
  }
  Builder builder;
  builder_begin(&builder, library, "pack");
  Value packing = build_packing(&builder, build_constant(&builder, tensor), is_transposed);
  Function *function;
  TRY(builder_finish(&builder, VALUES(packing), &function));
  TRY(packer->evaluate(packing.node, &tensor, out_packed));
  TRY(arena_adopt_tensor(&library->arena, *out_packed));
  return table_set_copy(packer->arena, &packer->constants, KEY_OF(weights), *out_packed);
}

static bool is_invariant(const Rebuild *rebuild, Value old) {
  return old.node->op == OP_Parameter && !rebuild->outcome->is_called_plainly &&
         function_forwards(old.node->function, old.node->id);
}

static Value make_packed(Rebuild *rebuild, Value old, Weights weights) {
  Builder *builder = &rebuild->builder;
  Packer *packer = rebuild->packer;
  Tensor *constant = value_constant(old);
  if (constant) {
    Tensor *packed = NULL;
    Status status =
        pack_constant(packer, builder->library, constant, weights.is_transposed, &packed);
    return builder_check(builder, status) ? build_constant(builder, packed) : NO_VALUE;
  }
  if (is_invariant(rebuild, old)) {
    builder_check(builder, ARRAY_PUSH(packer->arena, &rebuild->outcome->requests, weights));
    Shape shape = matrices_packed_shape(value_shape(old), weights.is_transposed);
    Type type = type_of(DTYPE_FLOAT32, &shape);
    return builder_parameter(builder, &type);
  }
  return build_packing(builder, rewriter_get(&rebuild->rewriter, old), weights.is_transposed);
}

/* The packed form of an old value, made at most once in a function. */
static Value packed_form(Rebuild *rebuild, Value old, bool is_transposed) {
  Weights weights = {old.node, old.index, is_transposed};
  Arena *arena = rebuild->packer->arena;
  Value *packed = table_get(&rebuild->packed, KEY_OF(weights));
  if (packed) {
    return *packed;
  }
  if (!builder_check(&rebuild->builder, ARENA_NEW(arena, &packed, 1))) {
    return NO_VALUE;
  }
  *packed = make_packed(rebuild, old, weights);
  builder_check(&rebuild->builder,
                table_set_copy(arena, &rebuild->packed, KEY_OF(weights), packed));
  return *packed;
}

static Value nothing(Rebuild *rebuild) {
  if (!rebuild->nothing.node) {
    rebuild->nothing = build_vector(&rebuild->builder, DTYPE_FLOAT32, (const int64_t[]){0}, 0);
  }
  return rebuild->nothing;
}

static bool gets_packed(const Rebuild *rebuild, const Node *product) {
  Value b = product->inputs[1];
  return is_worth_packing(product) && (value_constant(b) || is_invariant(rebuild, b));
}

/* `bias` is an old value, or "none". */
static Value build_dense(Rebuild *rebuild, const Node *product, Value bias) {
  const Rewriter *rewriter = &rebuild->rewriter;
  bool transpose_b = product_transposes(product->attrs, 1);
  Value inputs[] = {rewriter_get(rewriter, product->inputs[0]),
                    rewriter_get(rewriter, product->inputs[1]), NO_VALUE, NO_VALUE};
  inputs[2] = gets_packed(rebuild, product) ? packed_form(rebuild, product->inputs[1], transpose_b)
                                            : nothing(rebuild);
  inputs[3] = bias.node ? rewriter_get(rewriter, bias) : nothing(rebuild);
  rebuild->builder.origin = product->origin;
  return build(&rebuild->builder, OP_Dense, (Values){inputs, COUNT_OF(inputs)},
               ATTRS(attr_bool("transpose_a", product_transposes(product->attrs, 0)),
                     attr_bool("transpose_b", transpose_b)));
}

/* Whether a product can wait for its sum. One that may fail must not cross an effect. */
static bool may_wait(const Node *product, const Node *sum) {
  enum { FURTHEST = 16 };
  for (int id = product->id + 1; !product->proven && id < sum->id; id++) {
    if (id > product->id + FURTHEST || sum->function->nodes.items[id]->pinned) {
      return false;
    }
  }
  return true;
}

/* Which input of `sum` is a product that can take the other as its bias, or -1. */
static int biased_product(const Rebuild *rebuild, const Node *sum) {
  for (int side = 0; sum->op == OP_AddV2 && !sum->problem && side < 2; side++) {
    const Node *product = sum->inputs[side].node;
    const Shape *bias = value_shape(sum->inputs[1 - side]);
    if (!is_candidate(product) || !may_wait(product, sum) ||
        rebuild->uses[product->id].count != 1) {
      continue;
    }
    int64_t columns = shape_dim(&product->types[0].shape, -1);
    if (columns > 0 && bias->rank <= product->types[0].shape.rank &&
        shape_dim(bias, -1) == columns && shape_count(bias) == columns) {
      return side;
    }
  }
  return -1;
}

static Function *rebuilt(const Packer *packer, Function *old) {
  Function *function = packer->outcomes[old->id].function;
  return function ? function : old;
}

/* A loop whose body has more parameters than its condition. */
static Node *build_widened_loop(Builder *builder, Function **callees, const Value *initial,
                                Arena *scratch) {
  LoopBuilder loop;
  if (!loop_begin_like(&loop, builder, callees[0], callees[1], initial, 0)) {
    return NULL;
  }
  loop_inline_body(&loop, callees[1], scratch);
  return loop_end(&loop, loop_inline_condition(&loop, callees[0], scratch));
}

/* Supplies the packed weights that a loop's body has asked for. */
static void rebuild_loop(Rebuild *rebuild, const Node *old) {
  Packer *packer = rebuild->packer;
  const Outcome *body = &packer->outcomes[old->callees[1]->id];
  Value *inputs = builder_new_values(&rebuild->builder, old->input_count + body->requests.count);
  if (!inputs) {
    return;
  }
  for (int i = 0; i < old->input_count; i++) {
    inputs[i] = rewriter_get(&rebuild->rewriter, old->inputs[i]);
  }
  for (int i = 0; i < body->requests.count; i++) {
    Weights request = body->requests.items[i];
    Value operand = old->inputs[((const Node *)request.source)->id];
    inputs[old->input_count + i] = packed_form(rebuild, operand, request.is_transposed);
  }
  Function *callees[] = {rebuilt(packer, old->callees[0]), body->function};
  Node *node = build_widened_loop(&rebuild->builder, callees, inputs, packer->arena);
  if (node) {
    node->pinned = old->pinned;
  }
  rewriter_set_node(&rebuild->rewriter, old, node);
}

/* A callee without requests has kept its signature, so the node stays as it is. */
static void redirect_callees(Rebuild *rebuild, const Node *old) {
  Node *node = rewriter_clone(&rebuild->rewriter, old);
  for (int i = 0; node && i < node->callee_count; i++) {
    node->callees[i] = rebuilt(rebuild->packer, old->callees[i]);
  }
}

static bool has_new_callee(const Packer *packer, const Node *node) {
  for (int i = 0; i < node->callee_count; i++) {
    if (packer->outcomes[node->callees[i]->id].function) {
      return true;
    }
  }
  return false;
}

static void rebuild_node(Rebuild *rebuild, const Node *old) {
  Rewriter *rewriter = &rebuild->rewriter;
  int side = biased_product(rebuild, old);
  rebuild->builder.origin = old->origin;
  if (side >= 0) {
    rewriter_set(rewriter, node_output(old, 0),
                 build_dense(rebuild, old->inputs[side].node, old->inputs[1 - side]));
  } else if (is_candidate(old) && gets_packed(rebuild, old)) {
    rewriter_set(rewriter, node_output(old, 0), build_dense(rebuild, old, NO_VALUE));
  } else if (old->op == OP_While &&
             rebuild->packer->outcomes[old->callees[1]->id].requests.count > 0) {
    rebuild_loop(rebuild, old);
  } else if (old->callee_count > 0) {
    redirect_callees(rebuild, old);
  } else {
    rewriter_rebuild(rewriter, old);
  }
}

/* Finds the products that their sums absorb, and whether anything will change at all. */
static Status summary(Rebuild *rebuild, const Function *old, bool *out_changes) {
  TRY(function_uses(rebuild->packer->arena, old, &rebuild->uses));
  TRY(ARENA_NEW(rebuild->packer->arena, &rebuild->absorbed, old->nodes.count));
  *out_changes = false;
  for (int id = 0; id < old->nodes.count; id++) {
    const Node *node = old->nodes.items[id];
    int side = biased_product(rebuild, node);
    if (side >= 0) {
      rebuild->absorbed[node->inputs[side].node->id] = true;
    }
    *out_changes |= side >= 0 || has_new_callee(rebuild->packer, node) ||
                    (is_candidate(node) && gets_packed(rebuild, node));
  }
  return STATUS_OK;
}

static Status rebuild_function(Packer *packer, const Function *old) {
  Rebuild rebuild = {.packer = packer, .outcome = &packer->outcomes[old->id]};
  bool changes;
  TRY(summary(&rebuild, old, &changes));
  if (!changes) {
    return STATUS_OK;
  }
  Builder *builder = &rebuild.builder;
  builder_begin(builder, old->library, old->name);
  if (!rewriter_begin(&rebuild.rewriter, builder, old, packer->arena)) {
    return builder_take_status(builder);
  }
  rewriter_copy_parameters(&rebuild.rewriter);
  for (int id = old->parameter_count; id < old->nodes.count && !builder_failed(builder); id++) {
    if (!rebuild.absorbed[id]) {
      rebuild_node(&rebuild, old->nodes.items[id]);
    }
  }
  int count = old->result_count + rebuild.outcome->requests.count;
  Value *results = builder_new_values(builder, count);
  if (!results) {
    return builder_take_status(builder);
  }
  for (int i = 0; i < count; i++) {
    results[i] = i < old->result_count ? rewriter_get(&rebuild.rewriter, old->results[i])
                                       : node_output(builder->parameters.items[i], 0);
  }
  return builder_finish(builder, (Values){results, count}, &rebuild.outcome->function);
}

static void mark_plain_calls(Packer *packer, const Function *function) {
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    for (int i = 0; i < node->callee_count; i++) {
      packer->outcomes[node->callees[i]->id].is_called_plainly |= node->op != OP_While || i != 1;
    }
  }
}

Status form_dense_products(Pipeline *pipeline) {
  Packer *packer = &(Packer){&pipeline->scratch, pipeline->evaluate};
  Function *root = pipeline->root;
  FunctionArray functions = {0};
  TRY(function_closure(packer->arena, root, &functions));
  TRY(ARENA_NEW(packer->arena, &packer->outcomes, root->library->functions.count));
  packer->outcomes[root->id].is_called_plainly = true;
  for (int i = 0; i < functions.count; i++) {
    mark_plain_calls(packer, functions.items[i]);
  }
  for (int i = 0; i < functions.count; i++) {
    TRY(rebuild_function(packer, functions.items[i]));
  }
  pipeline->root = rebuilt(packer, root);
  return STATUS_OK;
}
