/* How a batched function holds its values, and the shorthands that build on that. As with the
 * builder, failures stick. */
#ifndef WHORL_FUNCTIONS_BATCH_LANES_H
#define WHORL_FUNCTIONS_BATCH_LANES_H

#include "functions/build/array_shorthands.h"

/* A set of these says how a value differs by lane. The union of two kinds can hold either.
 *
 * A batched list is one list whose elements are batched. A ragged list has a length for each lane:
 * it is an optional that holds a list which is long enough for all, and those lengths. The bits
 * above RAGGED say the same of the lists within a list. */
enum { UNIFORM = 0, BATCHED = 1, RAGGED = 2 };
typedef unsigned Kind;

static inline Kind kind_of_items(Kind list) {
  return (list & BATCHED) | (list >> 2 << 1);
}

static inline Kind kind_of_list(Kind items) {
  return (items & BATCHED) | (items >> 1 << 2);
}

/* What stands for a value of the original function. */
typedef struct {
  Value value;
  Kind kind;
} Mapped;

/* A place at which batched code is being built. */
typedef struct {
  struct Batcher *batcher;
  Builder *builder;
  int block_size; /* See BatchOptions. */
  Value size;     /* The number of lanes, as an int32, unless `block_size` says it. */
  Value mask;     /* The lanes that run here, of which there is always one; or "none" for all. */
  bool is_last;   /* Whether the lanes lie along the last axis, and not the first. */
} Lanes;

/* The same lanes in another builder. */
Lanes lanes_inside(const Lanes *lanes, Builder *builder, Value mask);

Value lanes_size(const Lanes *lanes);

/* Whether values of this type can differ by lane: resources and optionals cannot. */
bool type_can_vary(const Type *type);

/* The type that holds, as `kind`, the values of a type of the original function. */
Type lanes_type(const Lanes *lanes, const Type *row, Kind kind);

/* Shapes and axes */

/* A vector with an entry for each axis of a row, and `entry`, a scalar, for the lanes. */
Value with_lane_entry(const Lanes *lanes, Value vector, Value entry);

/* The shape of a batch from that of a row, and the reverse. */
Value batch_shape(const Lanes *lanes, Value row_shape);
Value row_shape(const Lanes *lanes, Value batch_shape);

/* Where an axis of a row lies in the batch. Negative ones count from the end. */
int64_t batch_axis(const Lanes *lanes, int64_t axis);
Value batch_axes(const Lanes *lanes, Value axes);

/* Transposes `x` so that `axis` comes first. Only a tensor of known rank has axis -1. */
Value build_axis_first(Builder *builder, Value x, int axis);

/* Transposes a tensor of known rank so that its axis `axis` comes last. */
Value build_axis_last(Builder *builder, Value x, int axis);

/* The rank of each row, as an int32. */
Value row_rank(const Lanes *lanes, Mapped x);

/* `x` in a shape that broadcasts, lane by lane, with batches whose rows have rank `rank`. */
Value align_rank(const Lanes *lanes, Mapped x, Value rank);

/* Values */

/* A batch of the tensor `x`, which is repeated if it is uniform. */
Value spread(const Lanes *lanes, Mapped x);

/* `x` as a `kind` that includes its own. `type` covers it in the original function. */
Value widen(const Lanes *lanes, Mapped x, Kind kind, const Type *type);

/* Masks */

/* Those of the running lanes in which `condition` holds. */
Value narrow_mask(const Lanes *lanes, Value condition);

Value any_lane(const Lanes *lanes, Value mask);

/* Whether `condition`, a batch of scalars, holds in all running lanes. */
Value all_running(const Lanes *lanes, Value condition);

/* `chosen` in the running lanes and the batch `other` in the rest. Rows of the original type `row`
 * that turn out to have different shapes are an error. */
Value blend(const Lanes *lanes, Mapped chosen, Value other, const Type *row);

/* A batch in which each idle lane repeats the first running one, and so does only what that does.
 */
Value shadow(const Lanes *lanes, Value x);

/* Shadows what enters a masked loop or arm, if the result may be differentiated: a NaN in an idle
 * lane would survive being multiplied by that lane's zero gradient. */
Mapped shadow_operand(const Lanes *lanes, Mapped x);

/* Lists; see lists.c */

/* The parts of a list of any kind. Unless it is ragged, `lengths` is "none". */
typedef struct {
  Value rows;
  Value lengths;
} ListParts;

ListParts list_parts(const Lanes *lanes, Mapped list);
Value list_of_parts(const Lanes *lanes, ListParts parts);

/* Convert shapes in the lists' convention, whose rank may be unknown. */
Value batch_item_shape(const Lanes *lanes, Value shape);
Value row_item_shape(const Lanes *lanes, Value shape);

Value widen_list(const Lanes *lanes, Mapped list, Kind kind, const Type *type);

/* The parameter of which a function's result is, at most, a copy with some slots set; or -1. Idle
 * lanes come out of such a function as they went in. */
int edited_parameter(const Function *function, int result);

#endif
