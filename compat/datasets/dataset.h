/* What the lowering of datasets shares.
 *
 * At run time a dataset is only data: an optional that holds a tag, which names the node that made
 * it, and that node's inputs. Whatever takes elements finds out which nodes that can be, and builds
 * the code of the whole pipeline in its own place. Each kind of dataset gives three pieces of code:
 *
 *   start   sets its state
 *   alive   tells from the state alone whether more elements may come
 *   step    makes progress, and hands at most one element to a sink
 *
 * A step may hand on nothing, as a filter's does. So `while (alive) step` is one flat loop, and
 * over slices or a range it is a counted one, which the optimiser knows best. */
#ifndef WHORL_COMPAT_DATASETS_DATASET_H
#define WHORL_COMPAT_DATASETS_DATASET_H

#include "compat/datasets/flow.h"

typedef struct Dataset Dataset;
typedef struct Lowerer Lowerer;
typedef struct Sink Sink;

typedef ARRAY_OF(const Node *) NodeList;
typedef ARRAY_OF(DType) DTypeList;

/* Builds what is done with one element. */
typedef void Receiver(Flow *flow, const Sink *sink, const Value *element);

struct Sink {
  Receiver *receive;
  Dataset *dataset; /* The one on whose behalf it works, or that it drains. */
  const Sink *next;
  Value *variables;
  const Node *end; /* The node that asked for the elements, if this is the last sink. */
};

enum { EVERY_INPUT = -1 };

typedef struct {
  int input_count; /* How many of the node's first inputs are datasets. */
  /* A letter for each variable of its state: b for bool, i for int32, l for int64, t for text and v
   * for a variant. Last may come L, a list for each component, or S, the state of a scan. */
  const char *state;
  /* Each of these may be NULL. Its inputs have been started first. By default it is alive as long
   * as its input is, and steps by having `receive` or else the sink itself take from that. */
  void (*start)(Flow *flow, Dataset *dataset);
  Value (*alive)(Flow *flow, Dataset *dataset);
  void (*step)(Flow *flow, Dataset *dataset, const Sink *sink);
  Receiver *receive;
  /* Unless NULL, builds one more argument, a resource, each time that the node runs. */
  Value (*create)(Builder *builder, const Value *arguments);
} DatasetKind;

struct Dataset {
  Lowerer *lowerer;
  const DatasetKind *kind;
  const Node *node; /* For a choice, the one that uses it. */
  /* Its input datasets, and then the one that a flat map's function gives; or a choice's options.
   */
  ARRAY_OF(Dataset *) parts;
  int input_count;
  DTypeList components;
  Value *arguments; /* The node's other inputs, as dataset_bind last found them. */
  Value *state;
  int state_count; /* With that of its parts, which follows. */
};

extern const DatasetKind tensor_kind, slices_kind, range_kind, records_kind;
extern const DatasetKind same_kind, map_kind, filter_kind, scan_kind, take_kind, skip_kind;
extern const DatasetKind take_while_kind, shard_kind, repeat_kind;
extern const DatasetKind batch_kind, padded_batch_kind, unbatch_kind, shuffle_kind;
extern const DatasetKind cache_kind, keeping_cache_kind;
extern const DatasetKind zip_kind, concatenate_kind, flat_map_kind, choice_kind;

struct Lowerer {
  Arena *scratch;
  Table callers;         /* By function; see trace.c. */
  NodeList initializers; /* Each MakeIterator and OneShotIterator, those of other steps first. */
  Table lowered;         /* By function: the function, or this lowerer if it has changed. */
  int nesting;           /* Of the functions being lowered. */
  int depth;             /* Of the datasets being planned. */
  int budget;            /* The datasets that may still be planned for the current node. */
};

/* trace.c */

/* Records the calls and the initializers of a program, before any of it is changed. */
MUST_CHECK Status trace_program(Lowerer *lowerer, Function *root);

/* Appends the nodes that may have made a handle, or the handle that a function returns, through all
 * loops, branches and calls. No two have one tag. */
MUST_CHECK Status trace_value(const Lowerer *lowerer, Value value, NodeList *makers);
MUST_CHECK Status trace_result(const Lowerer *lowerer, const Function *function, NodeList *makers);

/* Appends the nodes that may have made the dataset of an iterator. */
MUST_CHECK Status trace_iterator(const Lowerer *lowerer, Value iterator, NodeList *makers);

/* A number for a node of the graph that is the same in every program. */
int64_t node_tag(const Node *node);

/* plan.c */

/* NULL unless the op makes a dataset. */
const DatasetKind *dataset_kind(Op op);

/* How many of a node's first inputs are datasets. */
int dataset_input_count(const Node *node);

/* The tree of the dataset that `maker` makes, or that `user` gets as `value`. */
MUST_CHECK Status plan_maker(Lowerer *lowerer, const Node *maker, Dataset **out_dataset);
MUST_CHECK Status plan_value(Lowerer *lowerer, const Node *user, Value value,
                             Dataset **out_dataset);

/* Fails unless the elements have these types. */
MUST_CHECK Status require_components(const Dataset *dataset, const DType *dtypes, int count);

/* handles.c */

/* The handle that stands for the output of `maker`, whose inputs have become `inputs`. */
Value build_dataset_handle(Builder *builder, const Node *maker, const Value *inputs);

/* Takes the arguments of a tree from its handle. The tree's code may be built wherever that is
 * seen.
 */
void dataset_bind(Flow *flow, Dataset *dataset, Value handle);

/* Binds the option that the handle's tag names, and has `visit` build what is then done. */
typedef void OptionVisitor(Flow *flow, Dataset *option, void *context);
void dataset_dispatch(Flow *flow, Dataset *const *options, int count, Value handle,
                      OptionVisitor *visit, void *context);

/* Values in an optional, and out of it again. */
Value build_packed(Builder *builder, Values parts);
void build_unpacked(Builder *builder, Value packed, const DType *dtypes, int count, Value *parts);

/* stream.c */

/* Declares the state of a tree. */
void dataset_declare(Flow *flow, Dataset *dataset);

void dataset_start(Flow *flow, Dataset *dataset);
Value dataset_alive(Flow *flow, Dataset *dataset);
void dataset_step(Flow *flow, Dataset *dataset, const Sink *sink);
void sink_give(Flow *flow, const Sink *sink, const Value *element);

/* A sink that keeps an element in new variables: an int64 that counts how many it was given, and
 * then the components of the last. */
Sink sink_that_keeps(Flow *flow, Dataset *dataset);

/* Steps until the count in the sink's first variable reaches `wanted`, or the dataset ends. */
void dataset_pull(Flow *flow, Dataset *dataset, const Sink *sink, Value wanted);

/* Hands `sink` the element that `kept` has, if it has one. */
void sink_give_kept(Flow *flow, const Sink *sink, const Sink *kept);

/* Argument `index`, which must be a scalar. */
Value dataset_scalar(Flow *flow, const Dataset *dataset, int index);

/* Calls the function of `node` on three rows of values. */
Node *call_function(Flow *flow, Lowerer *lowerer, const Node *node, const Values rows[3]);

/* Sets `values` from the outputs of a call from `first` on, and fails unless they have these types.
 */
void take_results(Flow *flow, const Node *call, int first, const DType *dtypes, int count,
                  Value *values);

/* Calls a dataset's function on the state of a scan, an element of its input and what it captured.
 */
Node *dataset_call(Flow *flow, const Dataset *dataset, Values state, const Value *element);

/* sources.c */

/* For a kind that keeps whether it is alive as the first variable of its state. */
void start_alive(Flow *flow, Dataset *dataset);
Value first_state(Flow *flow, Dataset *dataset);

/* The rows of tensors, as a state of "iiL": the next position, the end and the lists of rows. */
void rows_open(Flow *flow, Dataset *dataset, const Value *tensors);
Value rows_remain(Flow *flow, Dataset *dataset);
void rows_step(Flow *flow, Dataset *dataset, const Sink *sink);

/* ends.c */

/* Builds, in the flow's function, the outputs of a node that takes elements from a dataset. */
MUST_CHECK Status build_end(Flow *flow, Lowerer *lowerer, const Node *node, const Value *inputs,
                            Value *outputs);

/* lower.c */

/* Lowers a function and its callees, unless that has been done. */
MUST_CHECK Status lower_function(Lowerer *lowerer, Function *function);

#endif
