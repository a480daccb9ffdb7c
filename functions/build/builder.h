/* Appends nodes to a function, inferring their types.
 *
 * The first failure sticks to the outermost builder; from then on every call does nothing and
 * returns NULL or "none". Code can therefore read like the formula that it builds, and check once.
 * C leaves the order of arguments open, so build each effect in a statement of its own.
 *
 * A builder begun inside another may use that one's values: each becomes a parameter. */
#ifndef WHORL_FUNCTIONS_BUILD_BUILDER_H
#define WHORL_FUNCTIONS_BUILD_BUILDER_H

#include "functions/ir/ir.h"
#include "functions/support/containers/table.h"

typedef struct {
  Value outer; /* A value of the enclosing builder's function. */
  Node *parameter;
} Capture;

typedef struct Builder {
  Library *library;
  Function *function;
  struct Builder *outer;
  struct Builder *root;
  Status status; /* Meaningful in the root only. */

  /* Settings, which the user may change at any time. An inner builder inherits all but controls. */
  const Origin *origin; /* Given to each new node. */
  Nodes controls;       /* Given to each new node. Borrowed, so it must live in the library. */
  bool expands;         /* Whether a composite is replaced by its expansion. Starts true. */
  bool pins_effects;    /* Whether a new node with a lasting effect is pinned. Starts true. */

  ARRAY_OF(Node *) parameters;
  ARRAY_OF(Capture) captures;
  Table captured;
} Builder;

/* Starts a new function. The builder must not move until it has ended. */
void builder_begin(Builder *builder, Library *library, const char *name);
void builder_begin_inside(Builder *builder, Builder *outer, const char *name);

/* Adds a parameter, at any time. Declared parameters come before captured ones. */
Value builder_parameter(Builder *builder, const Type *type);

/* Makes a value of an enclosing builder usable here. Building a node does that to its inputs. */
Value builder_capture(Builder *builder, Value value);

/* Sets the results. An inner builder is then ready for build_branch, build_loop or
 * build_closure_call, which finish its function. */
void builder_return(Builder *builder, Values results);

/* Sets the results and finishes the function of an outermost builder, or gives up its failure.
 * Every outermost builder must come here, or to builder_take_status. Node ids are final only now.
 */
MUST_CHECK Status builder_finish(Builder *builder, Values results, Function **out_function);

/* Takes over `status`, unless it is success. Returns whether the builder is still sound, so that
 * `if (!builder_check(builder, ARENA_NEW(...))) return;` handles a failure. */
bool builder_check(Builder *builder, Status status);
bool builder_failed(const Builder *builder);

/* Hands the failure, if any, to the caller. */
MUST_CHECK Status builder_take_status(Builder *builder);

/* `count` zeroed values that live as long as the library, or NULL after a failure. */
Value *builder_new_values(Builder *builder, int count);

/* Adds one node of any op but control flow. Type and count attributes follow from the inputs, so
 * `attrs` gives only the rest; they are copied. Wrong types fail, but wrong shapes only set the
 * node's `problem`. An expanded composite gives its outputs through one IdentityN or NoOp. */
Node *build_node(Builder *builder, Op op, Values inputs, Attrs attrs);

/* Output 0 of build_node. */
Value build(Builder *builder, Op op, Values inputs, Attrs attrs);
Value build_unary(Builder *builder, Op op, Value x);
Value build_binary(Builder *builder, Op op, Value x, Value y);

/* A node of the same op, attributes and callees as `model`, which belongs to the same library, on
 * new inputs of the same dtypes. Quicker than build_node. It is pinned if `model` is. */
Node *build_like(Builder *builder, const Node *model, Values inputs);

/* Adds a node with callees (control flow, SymbolicGradient, _Fused) on functions that exist. The
 * types of its outputs follow from the callees, and their signatures are checked. */
Node *build_control(Builder *builder, Op op, Values inputs, Function *const *callees,
                    int callee_count);

/* Adds a node whose output types the caller states, with no checks: _Unknown, or a stand-in. */
Node *build_typed(Builder *builder, Op op, Values inputs, const Type *types, int output_count);

/* These take inner builders that have returned, and pass on what those captured. */

/* An If (`arms` are then and else) or a Case. The arms declare no parameters. */
Node *build_branch(Builder *builder, Op op, Value selector, Builder *arms, int arm_count);

/* A While, whose first outputs match `initial`. Both functions declare one parameter for each
 * initial value, of a type that covers every iteration. */
Node *build_loop(Builder *builder, Values initial, Builder *condition, Builder *body);

/* A call. The callee declares one parameter for each operand. */
Node *build_closure_call(Builder *builder, Values operands, Builder *callee);

#endif
