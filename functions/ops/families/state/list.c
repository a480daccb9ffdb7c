/* Shape rules of lists and optionals.
 *
 * A handle's contents cover all that was stored in it: a write joins its element's type in, and a
 * read gives that type back. The kernels check each element that they hand out against it, since an
 * unset slot takes its shape only when it is read. For the same reason a disagreement between
 * contents and a request is left to the kernel: the list may turn out to be empty. */
#include "functions/ops/families/state/list_shapes.h"
#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

Shape shape_of_rows(const Shape *shape) {
  if (shape->rank < 1) {
    return SHAPE_UNKNOWN;
  }
  Shape row = *shape;
  shape_remove(&row, 0);
  return row;
}

Status shape_of_stack(int64_t count, const Shape *row, Shape *out_shape) {
  *out_shape = *row;
  return row->rank == UNKNOWN ? STATUS_OK : shape_insert(out_shape, 0, count);
}

Status infer_handle(Inference *inference, int output, Contents contents) {
  Type *type = &inference->outputs[output];
  type->shape = SHAPE_SCALAR;
  return inference->arena ? type_holding(inference->arena, type->dtype, contents, type) : STATUS_OK;
}

const Type *input_item(const Inference *inference, int input, ContentsKind kind, DType dtype) {
  const Contents *contents = input_type(inference, input)->contents;
  if (!contents || contents->kind != kind || contents->count != 1 ||
      contents->items[0].dtype != dtype) {
    return NULL;
  }
  return &contents->items[0];
}

static DType element_dtype(const Inference *inference) {
  return attrs_type(inference->node->attrs, "element_dtype");
}

/* Adds what `other` knows to `shape`, unless they disagree. */
static Status refine(Shape *shape, const Shape *other) {
  return shape_compatible(shape, other) ? shape_merge(shape, other, shape) : STATUS_OK;
}

static Status infer_list_of(Inference *inference, const Type *item, bool vacant) {
  return infer_handle(inference, 0, (Contents){CONTENTS_LIST, vacant, 1, item});
}

Status infer_empty_list(Inference *inference) {
  Type item = {.dtype = element_dtype(inference)};
  TRY(input_as_partial_shape(inference, 0, &item.shape));
  /* With a whole shape declared, the list already stands for zeros of that shape. */
  bool vacant = !shape_is_known(&item.shape) || item.dtype == DTYPE_VARIANT;
  return infer_list_of(inference, &item, vacant);
}

/* The type of the rows of an input, which must have some. */
static Status input_rows(Inference *inference, int input, Type *out_row) {
  TRY(input_require_rank_at_least(inference, input, 1));
  *out_row = (Type){element_dtype(inference), shape_of_rows(input_shape(inference, input))};
  return STATUS_OK;
}

static Status infer_list_of_rows(Inference *inference, int shape_input) {
  Type row;
  TRY(input_rows(inference, 0, &row));
  Shape declared;
  TRY(input_as_partial_shape(inference, shape_input, &declared));
  if (!shape_compatible(&row.shape, &declared)) {
    return status_invalid("the elements are declared as %s, but the tensor's rows are %s",
                          shape_text(&declared).text, shape_text(&row.shape).text);
  }
  TRY(refine(&row.shape, &declared));
  return infer_list_of(inference, &row, false);
}

Status infer_list_from_tensor(Inference *inference) {
  return infer_list_of_rows(inference, 1);
}

Status infer_list_scatter(Inference *inference) {
  TRY(input_require_rank(inference, 1, 1));
  return infer_list_of_rows(inference, 2);
}

Status infer_list_split(Inference *inference) {
  TRY(input_require_rank_at_least(inference, 0, 1));
  TRY(input_require_rank(inference, 2, 1));
  Type piece = type_of(element_dtype(inference), input_shape(inference, 0));
  piece.shape.dims[0] = UNKNOWN;
  return infer_list_of(inference, &piece, false);
}

/* Output 0 is the list in input 0 after it has stored an element of type `stored`. */
static Status infer_list_storing(Inference *inference, const Type *stored) {
  inference->outputs[0].shape = SHAPE_SCALAR;
  const Type *item = input_item(inference, 0, CONTENTS_LIST, stored->dtype);
  if (!item || !inference->arena) {
    return STATUS_OK;
  }
  Type joined = *stored;
  if (input_type(inference, 0)->contents->vacant) {
    TRY(refine(&joined.shape, &item->shape));
  } else {
    TRY(type_join(inference->arena, item, stored, &joined));
  }
  return infer_list_of(inference, &joined, false);
}

Status infer_list_push(Inference *inference) {
  return infer_list_storing(inference, input_type(inference, 1));
}

Status infer_list_set(Inference *inference) {
  return infer_list_storing(inference, input_type(inference, 2));
}

Status infer_list_scatter_into(Inference *inference) {
  Type row;
  TRY(input_rows(inference, 1, &row));
  TRY(input_require_rank(inference, 2, 1));
  return infer_list_storing(inference, &row);
}

Status infer_list_push_batch(Inference *inference) {
  TRY(input_require_rank(inference, 0, 1));
  TRY(input_require_rank_at_least(inference, 1, 1));
  Shape rows = SHAPE(shape_dim(input_shape(inference, 1), 0));
  return status_prefix(shape_merge(input_shape(inference, 0), &rows, &inference->outputs[0].shape),
                       "there must be one row for each list");
}

Status infer_list_resize(Inference *inference) {
  inference->outputs[0].shape = SHAPE_SCALAR;
  inference->outputs[0].contents = input_type(inference, 0)->contents;
  return STATUS_OK;
}

/* The type of an element that is read with the shape in `shape_input`. */
static Status infer_element(Inference *inference, int shape_input, Type *out_element) {
  *out_element = (Type){.dtype = element_dtype(inference)};
  TRY(input_as_partial_shape(inference, shape_input, &out_element->shape));
  const Type *item = input_item(inference, 0, CONTENTS_LIST, out_element->dtype);
  if (item) {
    out_element->contents = item->contents;
    TRY(refine(&out_element->shape, &item->shape));
  }
  return STATUS_OK;
}

/* The same for a single element, for which that shape counts only if it is unset. */
static Status infer_single(Inference *inference, int shape_input, Type *out_element) {
  TRY(infer_element(inference, shape_input, out_element));
  const Type *item = input_item(inference, 0, CONTENTS_LIST, out_element->dtype);
  if (inference->node->function->library->ignores_hints ||
      (item && !shape_compatible(&item->shape, &out_element->shape))) {
    out_element->shape = item ? item->shape : SHAPE_UNKNOWN;
  }
  return STATUS_OK;
}

Status infer_list_pop(Inference *inference) {
  TRY(infer_list_resize(inference));
  return infer_single(inference, 1, &inference->outputs[1]);
}

Status infer_list_get(Inference *inference) {
  return infer_single(inference, 2, &inference->outputs[0]);
}

Status infer_list_stack(Inference *inference) {
  Type element;
  TRY(infer_element(inference, 1, &element));
  int64_t count = attrs_int(inference->node->attrs, "num_elements");
  return shape_of_stack(count < 0 ? UNKNOWN : count, &element.shape, &inference->outputs[0].shape);
}

Status infer_list_gather(Inference *inference) {
  Type element;
  TRY(infer_element(inference, 2, &element));
  return shape_of_stack(shape_count(input_shape(inference, 1)), &element.shape,
                        &inference->outputs[0].shape);
}

Status infer_list_concat(Inference *inference) {
  Shape *shape = &inference->outputs[0].shape;
  if (inference->node->op == OP_TensorListConcat) {
    *shape = *attrs_find(inference->node->attrs, "element_shape")->shape;
  } else {
    TRY(input_as_partial_shape(inference, 1, shape));
  }
  shape->dims[0] = UNKNOWN;
  const Type *item = input_item(inference, 0, CONTENTS_LIST, element_dtype(inference));
  TRY(item ? refine(shape, &item->shape) : STATUS_OK);
  shape->dims[0] = UNKNOWN;
  inference->outputs[1].shape = SHAPE(UNKNOWN);
  return STATUS_OK;
}

Status infer_optional(Inference *inference) {
  int count = inference->node->input_count;
  Type *items = NULL;
  if (inference->arena) {
    TRY(ARENA_NEW(inference->arena, &items, count));
    for (int index = 0; index < count; index++) {
      items[index] = *input_type(inference, index);
    }
  }
  bool vacant = inference->node->op == OP_OptionalNone;
  return infer_handle(inference, 0, (Contents){CONTENTS_OPTIONAL, vacant, count, items});
}

Status infer_optional_value(Inference *inference) {
  int count = inference->node->output_count;
  const Attr *shapes = attrs_find(inference->node->attrs, "output_shapes");
  if (shapes->count != count) {
    return status_invalid("there are %d output_types but %d output_shapes", count, shapes->count);
  }
  const Contents *contents = input_type(inference, 0)->contents;
  bool is_known = contents && contents->kind == CONTENTS_OPTIONAL && contents->count == count;
  for (int index = 0; index < count; index++) {
    Type *output = &inference->outputs[index];
    output->shape = shapes->shapes[index];
    if (is_known && contents->items[index].dtype == output->dtype) {
      output->contents = contents->items[index].contents;
      TRY(refine(&output->shape, &contents->items[index].shape));
    }
  }
  return STATUS_OK;
}
