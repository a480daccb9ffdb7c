/* The lattice of static types. */
#include "functions/ir/type.h"

Type type_of(DType dtype, const Shape *shape) {
  return (Type){dtype, *shape};
}

Type type_scalar(DType dtype) {
  return (Type){dtype, SHAPE_SCALAR};
}

Type type_unknown_shape(DType dtype) {
  return (Type){dtype, SHAPE_UNKNOWN};
}

Type type_of_tensor(const Tensor *tensor) {
  return type_of(tensor->dtype, &tensor->shape);
}

/* The depth is kept beside each Contents, since items are shared and a walk could be exponential.
 */
typedef struct {
  Contents contents;
  int depth;
} MeasuredContents;

static int depth_of(const Type *type) {
  return type->contents ? ((const MeasuredContents *)type->contents)->depth : 0;
}

Status type_holding(Arena *arena, DType dtype, Contents contents, Type *out_type) {
  MeasuredContents *copy;
  Type *items;
  TRY(ARENA_NEW(arena, &copy, 1));
  TRY(ARENA_COPY(arena, &items, contents.items, contents.count));
  copy->contents = contents;
  copy->contents.items = items;
  copy->depth = 1;
  for (int i = 0; i < contents.count; i++) {
    if (depth_of(&items[i]) >= MAX_TYPE_DEPTH) {
      items[i].contents = NULL;
    }
    if (depth_of(&items[i]) >= copy->depth) {
      copy->depth = depth_of(&items[i]) + 1;
    }
  }
  *out_type = (Type){dtype, SHAPE_SCALAR, &copy->contents};
  return STATUS_OK;
}

const Type *type_item(const Type *type) {
  const Contents *contents = type->contents;
  return contents && contents->kind <= CONTENTS_LIST && contents->count > 0 ? contents->items
                                                                            : NULL;
}

/* Whether the items pair up, with equal dtypes. */
static bool items_correspond(const Contents *a, const Contents *b) {
  if (a->kind != b->kind || a->count != b->count) {
    return false;
  }
  for (int i = 0; i < a->count; i++) {
    if (a->items[i].dtype != b->items[i].dtype) {
      return false;
    }
  }
  return true;
}

static bool items_satisfy(const Contents *a, const Contents *b,
                          bool (*relation)(const Type *, const Type *)) {
  bool holds = items_correspond(a, b);
  for (int i = 0; holds && i < a->count; i++) {
    holds = relation(&a->items[i], &b->items[i]);
  }
  return holds;
}

bool type_equal(const Type *a, const Type *b) {
  if (a->dtype != b->dtype || !shape_equal(&a->shape, &b->shape)) {
    return false;
  }
  return a->contents == b->contents ||
         (a->contents && b->contents && a->contents->vacant == b->contents->vacant &&
          items_satisfy(a->contents, b->contents, type_equal));
}

uint64_t type_hash(uint64_t seed, const Type *type) {
  seed = shape_hash(seed * 31 + type->dtype, &type->shape);
  const Type *item = type_item(type);
  return item ? type_hash(seed + type->contents->vacant, item) : seed;
}

/* Whether `vacant` adds nothing to `filled`. A list's dtype must agree even while it is empty. */
static bool is_absorbed(const Contents *vacant, const Contents *filled) {
  return vacant->vacant && !filled->vacant && vacant->kind == filled->kind &&
         (vacant->count == 0 || items_correspond(vacant, filled));
}

bool type_covers(const Type *general, const Type *specific) {
  if (general->dtype != specific->dtype || !shape_covers(&general->shape, &specific->shape)) {
    return false;
  }
  const Contents *wide = general->contents;
  const Contents *narrow = specific->contents;
  if (!wide || wide == narrow) {
    return true;
  }
  return narrow && (is_absorbed(narrow, wide) ||
                    (wide->vacant == narrow->vacant && items_satisfy(wide, narrow, type_covers)));
}

static Status join_contents(Arena *arena, const Contents *a, const Contents *b,
                            const Contents **out_contents) {
  *out_contents = NULL;
  if (!a || !b) {
    return STATUS_OK;
  }
  if (is_absorbed(a, b) || is_absorbed(b, a)) {
    *out_contents = a->vacant ? b : a;
    return STATUS_OK;
  }
  if (!items_correspond(a, b)) {
    return STATUS_OK;
  }
  Type *items;
  TRY(ARENA_NEW(arena, &items, a->count));
  for (int i = 0; i < a->count; i++) {
    TRY(type_join(arena, &a->items[i], &b->items[i], &items[i]));
  }
  Type holder;
  Contents joined = {a->kind, a->vacant && b->vacant, a->count, items};
  TRY(type_holding(arena, DTYPE_VARIANT, joined, &holder));
  *out_contents = holder.contents;
  return STATUS_OK;
}

Status type_join(Arena *arena, const Type *a, const Type *b, Type *out_type) {
  if (type_covers(a, b)) {
    *out_type = *a;
    return STATUS_OK;
  }
  Type joined = {a->dtype == DTYPE_INVALID ? b->dtype : a->dtype, shape_join(&a->shape, &b->shape)};
  TRY(join_contents(arena, a->contents, b->contents, &joined.contents));
  *out_type = joined;
  return STATUS_OK;
}

void type_print(Buffer *buffer, const Type *type) {
  static const char *const kinds[] = {[CONTENTS_VARIABLE] = "variable",
                                      [CONTENTS_LIST] = "list",
                                      [CONTENTS_OPTIONAL] = "optional",
                                      [CONTENTS_TABLE] = "table"};
  const Contents *contents = type->contents;
  if (!contents) {
    buffer_format(buffer, "%s%s", dtype_name(type->dtype), shape_text(&type->shape).text);
    return;
  }
  buffer_format(buffer, "%s%s<", contents->vacant ? "vacant " : "", kinds[contents->kind]);
  for (int i = 0; i < contents->count; i++) {
    buffer_append_string(buffer, i > 0 ? ", " : "");
    type_print(buffer, &contents->items[i]);
  }
  buffer_format(buffer, ">%s", type->shape.rank == 0 ? "" : shape_text(&type->shape).text);
}
