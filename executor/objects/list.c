/* How a list keeps its elements.
 *
 * Plain elements of the usual shape are rows of one buffer, so that stacking and unstacking copy
 * nothing. Any other element is an item: a tensor of its own, held by reference. So is a large one
 * that is appended, which then costs no copy at all.
 *
 * Small rows are copied out when they are read, and large ones are viewed. A row that may be viewed
 * is never overwritten: a small one moves to a fresh buffer with all the rest, which can happen
 * only after the whole was viewed, and a large one is replaced by an item.
 *
 * Lists that share a store are prefixes of it. Popping one only shortens it, and pushing claims the
 * next slot if no other list has; any other change first takes a store of its own. */
#include "executor/objects/list.h"

#include "functions/ops/families/state/list_shapes.h"
#include "functions/support/arithmetic.h"
#include "functions/support/pool.h"

enum {
  LEAST_CAPACITY = 8,
  /* A shorter list of scalars grows fourfold: copying it costs about as much as filling it. */
  LONG_SCALAR_LIST = 1 << 18,
  /* A reserved list may stay nearly empty, so large rows get no bigger buffer than this. */
  MOST_RESERVED_BYTES = 256 << 20,
};

typedef struct ListStore {
  atomic_long references;
  /* While the store is shared, no list on it is longer. Items past both this and the length of the
   * list are NULL. */
  atomic_llong claimed;
  Tensor *rows; /* Or NULL. */
  int64_t row_capacity;
  int64_t row_width; /* In elements. */
  uint8_t *written;  /* As in ListRows, except that an item hides its slot's row. */
  Tensor **items;    /* Or NULL. */
  int64_t item_capacity;
  bool recycled; /* A row that is unset may still be viewed. */
  Shape shape;   /* Of each row. */
} ListStore;

/* Blocks, which come from the run's pool and count against its budget. */

/* Keeps what follows the size class aligned. */
enum { BLOCK_PREFIX = 16 };

static Status allocate_zeroed(int64_t count, size_t size, void *out_pointer) {
  size_t bytes = (size_t)count * size;
  void *block;
  uint8_t size_class;
  TRY(block_allocate(bytes + BLOCK_PREFIX, &block, &size_class));
  *(uint8_t *)block = size_class;
  void *pointer = memset((char *)block + BLOCK_PREFIX, 0, bytes);
  memcpy(out_pointer, &pointer, sizeof pointer);
  return STATUS_OK;
}

static void deallocate(void *pointer) {
  if (pointer) {
    uint8_t *block = (uint8_t *)pointer - BLOCK_PREFIX;
    block_free(block, *block);
  }
}

/* Stores. */

static Status store_create(ListStore **out_store) {
  TRY(allocate_zeroed(1, sizeof **out_store, out_store));
  atomic_init(&(*out_store)->references, 1);
  (*out_store)->shape.rank = UNKNOWN;
  return STATUS_OK;
}

static void release_items(ListStore *store, int64_t first, int64_t end) {
  for (int64_t index = first; index < lesser(end, store->item_capacity); index++) {
    tensor_release(store->items[index]);
    store->items[index] = NULL;
  }
}

static void store_clear(ListStore *store) {
  release_items(store, 0, store->item_capacity);
  deallocate(store->items);
  deallocate(store->written);
  tensor_release(store->rows);
  store->items = NULL;
  store->written = NULL;
  store->rows = NULL;
  store->item_capacity = 0;
  store->row_capacity = 0;
  store->shape.rank = UNKNOWN;
}

static void store_release(ListStore *store) {
  if (store && atomic_fetch_sub_explicit(&store->references, 1, memory_order_acq_rel) == 1) {
    store_clear(store);
    deallocate(store);
  }
}

static bool store_is_shared(ListStore *store) {
  return atomic_load_explicit(&store->references, memory_order_acquire) != 1;
}

static Tensor *store_item(const ListStore *store, int64_t index) {
  return index < store->item_capacity ? store->items[index] : NULL;
}

static bool store_has_row(const ListStore *store, int64_t index) {
  return index < store->row_capacity && (!store->written || store->written[index]);
}

/* Fills an empty store with the first `length` slots of another, sharing the buffer. */
static Status store_fill_from(ListStore *store, const ListStore *model, int64_t length) {
  store->shape = model->shape;
  store->row_width = model->row_width;
  store->recycled = true; /* The model may go on filling its unset rows. */
  if (model->rows) {
    store->rows = tensor_retain(model->rows);
    store->row_capacity = lesser(length, model->row_capacity);
  }
  if (model->written) {
    TRY(allocate_zeroed(store->row_capacity, 1, &store->written));
    memcpy(store->written, model->written, (size_t)store->row_capacity);
  }
  if (model->items) {
    int64_t count = lesser(length, model->item_capacity);
    TRY(allocate_zeroed(count, sizeof *store->items, &store->items));
    store->item_capacity = count;
    for (int64_t index = 0; index < count; index++) {
      store->items[index] = model->items[index] ? tensor_retain(model->items[index]) : NULL;
    }
  }
  return STATUS_OK;
}

static void mirror_store(List *list) {
  const ListStore *store = list->store;
  list->rows.data = store->rows ? store->rows->data : NULL;
  list->rows.written = store->written;
  list->rows.capacity =
      lesser(store->row_capacity, list->max_length == UNKNOWN ? INT32_MAX : list->max_length);
}

/* Drops what only lists that are gone could see. */
static void forget_claims(List *list) {
  ListStore *store = list->store;
  int64_t claimed = atomic_load_explicit(&store->claimed, memory_order_relaxed);
  if (claimed > list_length(list)) {
    release_items(store, list_length(list), claimed);
    store->recycled = true;
  }
  atomic_store_explicit(&store->claimed, 0, memory_order_relaxed);
}

static Status own_store(List *list) {
  if (!store_is_shared(list->store)) {
    forget_claims(list);
    return STATUS_OK;
  }
  ListStore *store;
  TRY(store_create(&store));
  Status status = store_fill_from(store, list->store, list_length(list));
  if (status) {
    store_release(store);
    return status;
  }
  store_release(list->store);
  list->store = store;
  mirror_store(list);
  return STATUS_OK;
}

/* Lists. */

static void list_destroy(Object *object) {
  store_release(((List *)object)->store);
  deallocate(object);
}

const ObjectClass list_class = {"list", list_destroy};

static Status check_length(int64_t length) {
  if (length < 0 || length > INT32_MAX) {
    return status_invalid("a list cannot have %lld elements", (long long)length);
  }
  return STATUS_OK;
}

Status list_create(DType dtype, const Shape *element_shape, int64_t length, List **out_list) {
  TRY(check_length(length));
  List *list;
  TRY(allocate_zeroed(1, sizeof *list, &list));
  Status status = store_create(&list->store);
  if (status) {
    deallocate(list);
    return status;
  }
  object_init(&list->object, &list_class);
  list->rows.length = length;
  list->dtype = dtype;
  list->max_length = UNKNOWN;
  list->element_shape = *element_shape;
  *out_list = list;
  return STATUS_OK;
}

Status list_assign_rows(List *list, Tensor *tensor) {
  int64_t length = tensor->shape.dims[0];
  TRY(check_length(length));
  list->rows.length = 0;
  TRY(own_store(list));
  ListStore *store = list->store;
  store_clear(store);
  Shape shape = shape_of_rows(&tensor->shape);
  int64_t width = length ? tensor->count / length : 0;
  store->shape = shape;
  if (length > 0 && !dtype_is_boxed(tensor->dtype)) {
    store->rows = tensor_retain(tensor);
    store->row_capacity = length;
    store->row_width = width;
    list->rows.length = length;
  }
  mirror_store(list);
  for (int64_t index = list_length(list); index < length; index++) {
    TRY(list_put(list, index, tensor, index * width, &shape));
  }
  return STATUS_OK;
}

Status list_copy(const List *list, List **out_list) {
  List *copy;
  TRY(allocate_zeroed(1, sizeof *copy, &copy));
  object_init(&copy->object, &list_class);
  copy->rows = list->rows;
  copy->store = list->store;
  copy->dtype = list->dtype;
  copy->max_length = list->max_length;
  copy->element_shape = list->element_shape;
  atomic_fetch_add_explicit(&copy->store->references, 1, memory_order_relaxed);
  long long claimed = atomic_load(&copy->store->claimed);
  while (claimed < list_length(list) &&
         !atomic_compare_exchange_weak(&copy->store->claimed, &claimed, list_length(list))) {
  }
  *out_list = copy;
  return STATUS_OK;
}

Status list_of_object(Object *object, List **out_list) {
  if (!object || object->kind != &list_class) {
    return status_invalid("expected a list, but the handle holds %s%s", object ? "a " : "nothing",
                          object ? object->kind->name : "");
  }
  *out_list = (List *)object;
  return STATUS_OK;
}

ListRows *list_open_rows(Tensor *handle, DType dtype, const Shape *shape, bool for_writing) {
  Object *object = handle->shape.rank == 0 ? tensor_object(handle, 0) : NULL;
  if (!object || object->kind != &list_class) {
    return NULL;
  }
  List *list = (List *)object;
  ListStore *store = list->store;
  if (list->dtype != dtype || !store->rows || !shape_equal(&store->shape, shape) || store->items ||
      list_length(list) > store->row_capacity) {
    return NULL;
  }
  if (for_writing) {
    if (!tensor_is_unique(handle) || !object_is_unique(object) || store_is_shared(store) ||
        !tensor_is_unique(store->rows)) {
      return NULL;
    }
    atomic_store_explicit(&store->claimed, 0, memory_order_relaxed);
  }
  return &list->rows;
}

/* Reading. */

bool list_is_set(const List *list, int64_t index) {
  return store_item(list->store, index) || store_has_row(list->store, index);
}

const Shape *list_shape_at(const List *list, int64_t index) {
  const Tensor *item = store_item(list->store, index);
  if (item) {
    return &item->shape;
  }
  return store_has_row(list->store, index) ? &list->store->shape : NULL;
}

static bool is_large(const Tensor *tensor, int64_t count) {
  return count * tensor->element_size >= LARGE_ROW_BYTES;
}

/* A tensor with the `count` elements of `source` from `offset` on: a view if that is large. */
static Status take_part(Tensor *source, int64_t offset, int64_t count, const Shape *shape,
                        Tensor **out_part) {
  if (is_large(source, count)) {
    return tensor_view(source, offset, shape, out_part);
  }
  return tensor_create_from(source->dtype, shape, tensor_at(source, offset), out_part);
}

Status list_get(const List *list, int64_t index, Tensor **out_element) {
  const ListStore *store = list->store;
  Tensor *item = store_item(store, index);
  if (item) {
    *out_element = tensor_retain(item);
    return STATUS_OK;
  }
  int64_t width = store->row_width;
  return take_part(store->rows, index * width, width, &store->shape, out_element);
}

void list_copy_out(const List *list, int64_t index, Tensor *target, int64_t offset) {
  const ListStore *store = list->store;
  const Tensor *item = store_item(store, index);
  if (item) {
    tensor_copy_elements(target, offset, item, 0, item->count);
  } else {
    tensor_copy_elements(target, offset, store->rows, index * store->row_width, store->row_width);
  }
}

const Shape *list_usual_shape(const List *list) {
  return &list->store->shape;
}

Tensor *list_run(const List *list, int64_t first, int64_t count, int64_t *out_offset) {
  const ListStore *store = list->store;
  if (!store->rows || first + count > store->row_capacity) {
    return NULL;
  }
  /* A view of a few small rows would make the next write copy them all. */
  if (!is_large(store->rows, store->row_width) && 2 * count < list_length(list)) {
    return NULL;
  }
  if (store->written && memchr(store->written + first, 0, (size_t)count)) {
    return NULL;
  }
  for (int64_t index = first; index < lesser(first + count, store->item_capacity); index++) {
    if (store->items[index]) {
      return NULL;
    }
  }
  *out_offset = first * store->row_width;
  return store->rows;
}

/* Writing. */

void list_expect_shape(List *list, const Shape *shape) {
  list->store->shape = *shape;
}

/* Makes room to tell set rows from unset ones in a buffer of `capacity` rows. */
static Status track_written(List *list, int64_t capacity) {
  ListStore *store = list->store;
  int64_t kept = lesser(list_length(list), store->row_capacity);
  uint8_t *written;
  TRY(allocate_zeroed(capacity, 1, &written));
  if (store->written) {
    memcpy(written, store->written, (size_t)kept);
  } else {
    memset(written, 1, (size_t)kept);
  }
  deallocate(store->written);
  store->written = written;
  list->rows.written = written;
  return STATUS_OK;
}

/* Moves the rows to a fresh buffer that has room for each slot and for `index`. */
static Status renew_rows(List *list, int64_t index, int64_t width) {
  ListStore *store = list->store;
  int64_t length = list_length(list);
  int64_t kept = lesser(length, store->row_capacity);
  int64_t capacity = index < kept ? length : greater(length, 2 * kept);
  if (index == length) {
    int growth = width == 1 && length < LONG_SCALAR_LIST ? 4 : 2;
    capacity = greater(growth * length, LEAST_CAPACITY);
  }
  Tensor *rows;
  TRY(tensor_create(list->dtype, &SHAPE(capacity, width), &rows));
  Status status = store->written || kept < length ? track_written(list, capacity) : STATUS_OK;
  if (status) {
    tensor_release(rows);
    return status;
  }
  if (store->rows) {
    tensor_copy_elements(rows, 0, store->rows, 0, kept * width);
    tensor_release(store->rows);
  }
  store->rows = rows;
  store->row_capacity = capacity;
  store->row_width = width;
  store->recycled = false;
  mirror_store(list);
  return STATUS_OK;
}

static Status make_room_for_item(List *list, int64_t index) {
  ListStore *store = list->store;
  if (index < store->item_capacity) {
    return STATUS_OK;
  }
  int64_t capacity = greater(greater(index + 1, 2 * store->item_capacity), LEAST_CAPACITY);
  Tensor **items;
  TRY(allocate_zeroed(capacity, sizeof *items, &items));
  if (store->items) {
    memcpy(items, store->items, (size_t)store->item_capacity * sizeof *items);
    deallocate(store->items);
  }
  store->items = items;
  store->item_capacity = capacity;
  return STATUS_OK;
}

/* What is to be stored. */
typedef struct {
  Tensor *source;
  int64_t offset;
  int64_t count;
  const Shape *shape;
} Element;

static Status make_item(const Element *element, Tensor **out_item) {
  Tensor *source = element->source;
  if (!shape_equal(element->shape, &source->shape)) {
    return take_part(source, element->offset, element->count, element->shape, out_item);
  }
  /* A small view would keep the whole of a large temporary alive. */
  if (source->base && tensor_byte_size(source->base) > 2 * tensor_byte_size(source)) {
    return tensor_clone(source, out_item);
  }
  *out_item = tensor_retain(source);
  return STATUS_OK;
}

static bool suits_rows(const ListStore *store, const Element *element) {
  return !dtype_is_boxed(element->source->dtype) && shape_equal(element->shape, &store->shape);
}

static bool may_write_row(const List *list, int64_t index) {
  const ListStore *store = list->store;
  if (index >= store->row_capacity) {
    return false;
  }
  bool was_written = index < list_length(list) && store_has_row(store, index);
  return (!was_written && !store->recycled) || tensor_is_unique(store->rows);
}

static void write_row(ListStore *store, int64_t index, const Element *element) {
  tensor_copy_elements(store->rows, index * element->count, element->source, element->offset,
                       element->count);
  if (store->written) {
    store->written[index] = 1;
  }
}

/* Whether an element that cannot go in the present buffer is worth a new one. */
static bool deserves_buffer(const List *list, int64_t index, const Element *element) {
  if (!is_large(element->source, element->count)) {
    return true;
  }
  int64_t row_bytes = element->count * element->source->element_size;
  return !list->store->rows && !list->store->items && index < list_length(list) &&
         list_length(list) > 1 && list_length(list) <= MOST_RESERVED_BYTES / row_bytes;
}

static Status put_in_own_store(List *list, int64_t index, const Element *element) {
  ListStore *store = list->store;
  if (store->shape.rank == UNKNOWN ||
      (list_length(list) == 0 && !shape_equal(element->shape, &store->shape))) {
    store_clear(store);
    mirror_store(list);
    store->shape = *element->shape;
  }
  bool as_row = suits_rows(store, element);
  if (as_row && !may_write_row(list, index)) {
    as_row = deserves_buffer(list, index, element);
    TRY(as_row ? renew_rows(list, index, element->count) : STATUS_OK);
  }
  if (as_row) {
    write_row(store, index, element);
    release_items(store, index, index + 1);
    return STATUS_OK;
  }
  TRY(make_room_for_item(list, index));
  Tensor *item;
  TRY(make_item(element, &item));
  tensor_release(store->items[index]);
  store->items[index] = item;
  return STATUS_OK;
}

/* Appends to a shared store, if its next slot is free and ready. */
static Status try_claiming(List *list, const Element *element, bool *out_claimed) {
  ListStore *store = list->store;
  long long index = list_length(list);
  bool suits = suits_rows(store, element);
  bool as_row = suits && may_write_row(list, index);
  bool as_item =
      index < store->item_capacity && (!suits || is_large(element->source, element->count));
  *out_claimed = (as_row || as_item) &&
                 atomic_compare_exchange_strong(&store->claimed, &index, list_length(list) + 1);
  if (!*out_claimed) {
    return STATUS_OK;
  }
  if (as_row) {
    write_row(store, index, element);
    return STATUS_OK;
  }
  return make_item(element, &store->items[index]);
}

Status list_put(List *list, int64_t index, Tensor *source, int64_t offset, const Shape *shape) {
  Element element = {source, offset, shape == &source->shape ? source->count : shape_count(shape),
                     shape};
  bool appends = index == list_length(list);
  bool claimed = false;
  if (appends) {
    TRY(check_length(index + 1));
    TRY(store_is_shared(list->store) ? try_claiming(list, &element, &claimed) : STATUS_OK);
  }
  if (!claimed) {
    TRY(own_store(list));
    TRY(put_in_own_store(list, index, &element));
  }
  list->rows.length += appends;
  return STATUS_OK;
}

Status list_unset(List *list, int64_t index) {
  TRY(own_store(list));
  ListStore *store = list->store;
  if (store_has_row(store, index)) {
    TRY(store->written ? STATUS_OK : track_written(list, store->row_capacity));
    store->written[index] = 0;
    store->recycled = true;
  }
  release_items(store, index, index + 1);
  return STATUS_OK;
}

Status list_resize(List *list, int64_t length) {
  TRY(check_length(length));
  int64_t old_length = list_length(list);
  if (length <= old_length && store_is_shared(list->store)) {
    list->rows.length = length;
    return STATUS_OK;
  }
  TRY(own_store(list));
  ListStore *store = list->store;
  if (length < old_length) {
    release_items(store, length, old_length);
    store->recycled = true;
  } else if (length > old_length && old_length < store->row_capacity) {
    TRY(store->written ? STATUS_OK : track_written(list, store->row_capacity));
    memset(store->written + old_length, 0,
           (size_t)(lesser(length, store->row_capacity) - old_length));
  }
  list->rows.length = length;
  return STATUS_OK;
}
