/* Rules for the ops that read or write a small part of a tensor at indices that only the run knows.
 * The tensor may be large. An index that is negative or past the end is left to the kernel. */
#include "executor/compiler/small/small.h"
#include "functions/ops/families/array/slicing.h"

/* One run-time index, and the axis of the tensor along which it moves the window. */
typedef struct {
  Array values; /* It broadcasts to the window. */
  int64_t limit;
  int32_t stride;
} Index;

typedef struct {
  Array window; /* The part, as if every index were 0. */
  Index indices[MAX_RANK];
  int index_count;
} Part;

static void add_index(Part *part, Array values, const Array *whole, int axis, int64_t size) {
  part->indices[part->index_count++] =
      (Index){values, whole->shape.dims[axis] - size + 1, whole->strides[axis]};
}

/* Appends axes [first, end) of an array to a view: as they are, or with all positions at one
 * place, or with a size of 1. */
typedef enum { AS_THEY_ARE, REPEATED, AS_UNITS } Appending;

static void append_axes(Array *view, const Array *array, int first, int end, Appending how) {
  for (int axis = first; axis < end; axis++) {
    view->strides[view->shape.rank] = how == AS_THEY_ARE ? array->strides[axis] : 0;
    view->shape.dims[view->shape.rank++] = how == AS_UNITS ? 1 : array->shape.dims[axis];
  }
}

static Array without_axes(Array array) {
  array.shape.rank = 0;
  return array;
}

/* The part that GatherV2 reads. */
static bool find_rows(const Array *whole, Array indices, int axis, int64_t batch_rank, Part *part) {
  int batch = (int)(batch_rank < 0 ? batch_rank + indices.shape.rank : batch_rank);
  if (axis == UNKNOWN || batch < 0 || batch > axis || batch > indices.shape.rank) {
    return false;
  }
  part->window = without_axes(*whole);
  append_axes(&part->window, whole, 0, axis, AS_THEY_ARE);
  append_axes(&part->window, &indices, batch, indices.shape.rank, REPEATED);
  append_axes(&part->window, whole, axis + 1, whole->shape.rank, AS_THEY_ARE);
  Array values = without_axes(indices);
  append_axes(&values, &indices, 0, batch, AS_THEY_ARE);
  append_axes(&values, whole, batch, axis, AS_UNITS);
  append_axes(&values, &indices, batch, indices.shape.rank, AS_THEY_ARE);
  append_axes(&values, whole, axis + 1, whole->shape.rank, AS_UNITS);
  add_index(part, values, whole, axis, 1);
  return memcmp(whole->shape.dims, indices.shape.dims, (size_t)batch * sizeof(int64_t)) == 0;
}

/* The part that GatherNd reads: the last axis of `indices` holds one for each of the first axes. */
static bool find_points(const Array *whole, Array indices, Part *part) {
  int last = indices.shape.rank - 1;
  if (last < 0 || indices.shape.dims[last] > whole->shape.rank) {
    return false;
  }
  int count = (int)indices.shape.dims[last];
  part->window = without_axes(*whole);
  append_axes(&part->window, &indices, 0, last, REPEATED);
  append_axes(&part->window, whole, count, whole->shape.rank, AS_THEY_ARE);
  for (int axis = 0; axis < count; axis++) {
    Array values = without_axes(array_slice(indices, last, axis, 1));
    append_axes(&values, &indices, 0, last, AS_THEY_ARE);
    append_axes(&values, whole, count, whole->shape.rank, AS_UNITS);
    add_index(part, values, whole, axis, 1);
  }
  return true;
}

static Array element_of(const Site *site, int input, int position) {
  return without_axes(array_slice(input_array(site, input), 0, position, 1));
}

static bool find_slice(const Site *site, const Array *whole, Part *part) {
  Integers begin;
  Integers size;
  value_integers(site->node->inputs[1], &begin);
  if (!value_integers(site->node->inputs[2], &size) || size.count != whole->shape.rank ||
      begin.count != size.count) {
    return false;
  }
  part->window = *whole;
  for (int axis = 0; axis < size.count; axis++) {
    int64_t first = begin.known[axis] ? begin.values[axis] : 0;
    int64_t length = shape_dim(&site->node->types[0].shape, axis);
    if (first < 0 || first > whole->shape.dims[axis] - length) {
      return false;
    }
    part->window = array_slice(part->window, axis, first, length);
    if (!begin.known[axis]) {
      add_index(part, element_of(site, 1, axis), whole, axis, length);
    }
  }
  return true;
}

/* The axis of the tensor of which an entry of a StridedSlice speaks. */
static int axis_of_entry(const SliceMasks *masks, int entry, int entry_count, int rank) {
  uint64_t before = (UINT64_C(1) << entry) - 1;
  uint64_t after = ((UINT64_C(1) << entry_count) - 1) & ~before;
  return masks->ellipsis & before ? rank - __builtin_popcountll(after & ~masks->new_axis)
                                  : __builtin_popcountll(before & ~masks->new_axis);
}

/* Only an axis that is dropped may have an unknown bound, since any other has no known size. */
static bool find_strided_slice(const Site *site, const Array *whole, Part *part) {
  SliceMasks masks = slice_masks(site->node->attrs);
  Integers bounds[3];
  for (int i = 0; i < COUNT_OF(bounds); i++) {
    value_integers(site->node->inputs[1 + i], &bounds[i]);
  }
  int count = bounds[0].count;
  if (count <= 0 || bounds[1].count != count || !bounds[2].all_known) {
    return false;
  }
  uint64_t moving = 0;
  for (int entry = 0; entry < count; entry++) {
    if ((masks.shrink_axis & ~masks.new_axis & ~masks.ellipsis) >> entry & 1) {
      moving |= (uint64_t)!bounds[0].known[entry] << entry;
      bounds[0].values[entry] = bounds[0].known[entry] ? bounds[0].values[entry] : 0;
      bounds[1].values[entry] = bounds[1].known[entry] ? bounds[1].values[entry] : 1;
      bounds[0].known[entry] = bounds[1].known[entry] = true;
    }
  }
  ResolvedSlice slice;
  Status status = slice_resolve_strided(&whole->shape, &masks, bounds, &slice);
  bool is_known = !status && slice.is_known && shape_count(&slice.shape) > 0;
  status_free(status);
  if (!is_known || moving & (masks.begin | masks.end)) {
    return false;
  }
  part->window = *whole;
  for (int axis = 0; axis < slice.rank; axis++) {
    part->window = array_slice(part->window, axis, slice.begin[axis], slice.size[axis]);
    part->window.strides[axis] *= (int32_t)slice.stride[axis];
  }
  part->window = array_reshaped(part->window, &slice.shape);
  for (int entry = 0; entry < count; entry++) {
    if (moving >> entry & 1) {
      int axis = axis_of_entry(&masks, entry, count, slice.rank);
      add_index(part, element_of(site, 1, entry), whole, axis, 1);
    }
  }
  return true;
}

static Array combined(Compiler *compiler, Op op, Array so_far, Array next, int position) {
  return position == 0 ? next : array_binary(compiler, op, so_far, next);
}

static int begin_indexed_attempt(const Site *site, const Part *part) {
  Compiler *compiler = site->compiler;
  Array holds = array_scalar(compiler, DTYPE_BOOL, true);
  for (int i = 0; i < part->index_count; i++) {
    Array values = part->indices[i].values;
    Array least = array_scalar(compiler, values.dtype, 0);
    Array limit = array_scalar(compiler, values.dtype, (double)part->indices[i].limit);
    Array is_above = array_binary(compiler, OP_GreaterEqual, values, least);
    Array is_below = array_binary(compiler, OP_Less, values, limit);
    Array is_inside = array_binary(compiler, OP_LogicalAnd, is_above, is_below);
    holds = combined(compiler, OP_LogicalAnd, holds, is_inside, i);
  }
  return begin_attempt(site, array_all(compiler, holds));
}

static Array offsets_of(Compiler *compiler, const Part *part) {
  Array offsets = array_scalar(compiler, DTYPE_INT32, 0);
  for (int i = 0; i < part->index_count; i++) {
    const Index *index = &part->indices[i];
    Array term = array_cast(compiler, index->values, DTYPE_INT32);
    if (index->stride != 1) {
      term =
          array_binary(compiler, OP_Mul, term, array_scalar(compiler, DTYPE_INT32, index->stride));
    }
    offsets = combined(compiler, OP_AddV2, offsets, term, i);
  }
  return offsets;
}

static bool find_read_part(const Site *site, Part *part) {
  const Node *node = site->node;
  Array whole = input_array(site, 0);
  switch (node->op) {
  case OP_GatherV2:
    return find_rows(&whole, input_array(site, 1), input_axis(site, 2, whole.shape.rank),
                     attrs_int(node->attrs, "batch_dims"), part);
  case OP_GatherNd:
    return find_points(&whole, input_array(site, 1), part);
  case OP_Slice:
    return find_slice(site, &whole, part);
  case OP_StridedSlice:
    return find_strided_slice(site, &whole, part);
  default:
    return false;
  }
}

bool compile_indexed_read(const Site *site) {
  const Node *node = site->node;
  const Type *type = &node->types[0];
  Part part = {0};
  if (!op_has(node->op, MOVES) || !has_small_values(node, 1) ||
      !is_addressable(value_type(node->inputs[0])) || !find_read_part(site, &part) ||
      !shape_equal(&part.window.shape, &type->shape)) {
    return false;
  }
  if (part.index_count == 0) {
    give_output(site, 0, part.window);
    return true;
  }
  int attempt = begin_indexed_attempt(site, &part);
  Array out = array_new(site->compiler, type->dtype, &type->shape);
  emit_gather(site->compiler, out, part.window, offsets_of(site->compiler, &part));
  give_output(site, 0, out);
  end_attempt(site, attempt);
  return true;
}

typedef enum { AT_POINTS, AT_ROWS, AT_SLICE } Addressing;

typedef struct {
  Op op;
  Addressing addressing;
  int indices; /* The positions of two inputs. */
  int updates;
  bool starts_from_zeros; /* And not from input 0. */
  Op combine;             /* OP_Identity overwrites. */
} Write;

static const Write *write_of(Op op) {
  static const Write writes[] = {
      {OP_TensorScatterUpdate, AT_POINTS, 1, 2, false, OP_Identity},
      {OP_TensorScatterAdd, AT_POINTS, 1, 2, false, OP_AddV2},
      {OP_TensorScatterSub, AT_POINTS, 1, 2, false, OP_Sub},
      {OP_TensorScatterMin, AT_POINTS, 1, 2, false, OP_Minimum},
      {OP_TensorScatterMax, AT_POINTS, 1, 2, false, OP_Maximum},
      {OP_ScatterNd, AT_POINTS, 0, 1, true, OP_AddV2},
      {OP_UnsortedSegmentSum, AT_ROWS, 1, 0, true, OP_AddV2},
      {OP_TensorStridedSliceUpdate, AT_SLICE, 1, 4, false, OP_Identity},
      {OP_StridedSliceGrad, AT_SLICE, 1, 4, true, OP_Identity},
  };
  for (int i = 0; i < COUNT_OF(writes); i++) {
    if (writes[i].op == op) {
      return &writes[i];
    }
  }
  return NULL;
}

static bool find_written_part(const Site *site, const Write *write, const Array *whole,
                              Part *part) {
  *part = (Part){0};
  Array indices = input_array(site, write->indices);
  bool is_found = write->addressing == AT_POINTS ? find_points(whole, indices, part)
                  : write->addressing == AT_ROWS ? find_rows(whole, indices, 0, 0, part)
                                                 : find_strided_slice(site, whole, part);
  return is_found &&
         shape_equal(&part->window.shape, value_shape(site->node->inputs[write->updates]));
}

/* Gives the output, with the elements that it has before the write. If nothing else needs input 0,
 * that is it, and the write costs no more than its size. */
static Array give_destination(const Site *site, const Write *write) {
  Compiler *compiler = site->compiler;
  const Type *type = &site->node->types[0];
  Place source = input_place(site->block, site->node, 0);
  if (!is_small(type)) {
    give_up(site->block, site->node, 0);
    emit_code(compiler, (Instruction){DO_OWN, .a = source.index});
    *place_of(site->block, node_output(site->node, 0)) = source;
    return array_of(compiler, source, &type->shape);
  }
  Array start =
      write->starts_from_zeros ? array_scalar(compiler, type->dtype, 0) : input_array(site, 0);
  if (write->starts_from_zeros || !source.is_writable) {
    start = array_copy(compiler, array_broadcast(start, &type->shape));
  }
  *place_of(site->block, node_output(site->node, 0)) = array_place(compiler, start, true);
  return start;
}

static bool suits_write(const Site *site, const Write *write) {
  const Node *node = site->node;
  const Type *type = &node->types[0];
  bool suits = is_addressable(type) && type->shape.rank > 0 &&
               (write->combine == OP_Identity || type->dtype != DTYPE_BOOL);
  for (int i = write->starts_from_zeros ? 0 : 1; i < node->input_count; i++) {
    suits &= is_small(value_type(node->inputs[i]));
  }
  if (write->starts_from_zeros) {
    return suits && is_small(type);
  }
  return suits && shape_equal(value_shape(node->inputs[0]), &type->shape) &&
         (is_small(type) || input_place(site->block, node, 0).is_owned);
}

bool compile_indexed_write(const Site *site) {
  const Write *write = write_of(site->node->op);
  const Type *type = &site->node->types[0];
  if (!write || !suits_write(site, write)) {
    return false;
  }
  Part part;
  Array model = array_at(NO_REGISTER, BASE_TENSOR, type->dtype, &type->shape);
  if (!find_written_part(site, write, &model, &part)) {
    return false;
  }
  int attempt = begin_indexed_attempt(site, &part);
  Array whole = give_destination(site, write);
  find_written_part(site, write, &whole, &part);
  emit_scatter(site->compiler, part.window, offsets_of(site->compiler, &part),
               input_array(site, write->updates),
               operation_find(write->combine, type->dtype, type->dtype));
  end_attempt(site, attempt);
  return true;
}
