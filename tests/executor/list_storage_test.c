/* How lists keep their elements: as values, without copies, and in linear time. */
#include "executor/kernels/state/variant.h"
#include "executor/objects/list_access.h"
#include "tests/support/testing.h"

enum { SMALL = 1, LARGE = 600, MOST_SLOTS = 24, VERSIONS = 4, HELD = 6 };

static Tensor *filled(int64_t width, int mark) {
  Tensor *tensor;
  assert_ok(tensor_create(DTYPE_INT32, width == SMALL ? &SHAPE_SCALAR : &SHAPE(width), &tensor));
  for (int64_t index = 0; index < width; index++) {
    ((int32_t *)tensor->data)[index] = mark;
  }
  return tensor;
}

static void put(List *list, int64_t index, int64_t width, int mark) {
  Tensor *element = filled(width, mark);
  assert_ok(list_put(list, index, element, 0, &element->shape));
  tensor_release(element);
}

static List *new_list(int64_t length) {
  List *list;
  assert_ok(list_create(DTYPE_INT32, &SHAPE_UNKNOWN, length, &list));
  return list;
}

/* Exchanges a list for a copy, and gives the old one. */
static List *share(List **list) {
  List *old = *list;
  assert_ok(list_copy(old, list));
  return old;
}

/* A list beside the plain arrays that say what it must hold. A mark of 0 is an unset slot. */
typedef struct {
  List *list;
  int length;
  int marks[MOST_SLOTS];
  int64_t widths[MOST_SLOTS];
} Version;

static void check_version(const Version *version) {
  assert_int_equal(list_length(version->list), version->length);
  for (int index = 0; index < version->length; index++) {
    assert_int_equal(list_is_set(version->list, index), version->marks[index] != 0);
    if (version->marks[index]) {
      Tensor *element;
      assert_ok(list_get(version->list, index, &element));
      assert_int_equal(element->count, version->widths[index]);
      assert_int_equal(tensor_get_integer(element, element->count - 1), version->marks[index]);
      tensor_release(element);
    }
  }
}

static void change(Dice *dice, Version *version, int64_t width, int mark) {
  int choice = dice_below(dice, 10);
  int index = version->length ? dice_below(dice, version->length) : 0;
  if (choice < 7 && version->length < MOST_SLOTS) {
    index = choice < 4 || version->length == 0 ? version->length++ : index;
    put(version->list, index, width, mark);
    version->marks[index] = mark;
    version->widths[index] = width;
  } else if (choice == 7 && version->length > 0) {
    assert_ok(list_unset(version->list, index));
    version->marks[index] = 0;
  } else {
    int length = choice == 8 && version->length > 0 ? version->length - 1 : dice_below(dice, 12);
    assert_ok(list_resize(version->list, length));
    for (; version->length < length; version->length++) {
      version->marks[version->length] = 0;
    }
    version->length = length;
  }
}

/* What was read from a list, beside a copy of it. */
typedef struct {
  Tensor *read;
  Tensor *copy;
} Reading;

static void read_again(Dice *dice, const Version *version, Reading *reading) {
  assert_true(!reading->read || tensor_equal(reading->read, reading->copy));
  tensor_release(reading->read);
  tensor_release(reading->copy);
  *reading = (Reading){0};
  int choice = version ? dice_below(dice, 8) : -1;
  /* A ragged list cannot be stacked, and an empty one not read; neither gives a tensor then. */
  if (choice == 0) {
    status_free(list_gather(version->list, NULL, &SHAPE_UNKNOWN, &reading->read));
  } else if (choice == 1) {
    status_free(list_read(version->list, version->length - 1, &SHAPE_UNKNOWN, &reading->read));
  }
  if (reading->read) {
    assert_ok(tensor_clone(reading->read, &reading->copy));
  }
}

static void play(uint64_t seed) {
  Dice dice = {seed};
  Version versions[VERSIONS] = {0};
  Reading readings[HELD] = {0};
  for (int index = 0; index < VERSIONS; index++) {
    versions[index].list = new_list(0);
  }
  for (int step = 1; step < 300; step++) {
    Version *version = &versions[dice_below(&dice, seed % 4 < 2 ? VERSIONS : 2)];
    Version *other = &versions[dice_below(&dice, VERSIONS)];
    if (dice_below(&dice, 6) == 0 && other != version) {
      object_release(&other->list->object);
      *other = *version;
      share(&other->list);
    }
    bool is_odd_one = seed % 3 == 0 && dice_below(&dice, 10) == 0;
    change(&dice, version, is_odd_one ? 3 : seed % 2 ? LARGE : SMALL, step);
    read_again(&dice, version, &readings[dice_below(&dice, HELD)]);
    for (int index = 0; index < VERSIONS; index++) {
      check_version(&versions[index]);
    }
  }
  for (int index = 0; index < HELD; index++) {
    read_again(&dice, NULL, &readings[index]);
  }
  for (int index = 0; index < VERSIONS; index++) {
    object_release(&versions[index].list->object);
  }
}

TEST(no_change_shows_in_another_version_or_in_what_was_read) {
  for (uint64_t seed = 1; seed <= 96; seed++) {
    play(seed);
  }
}

TEST(unstacking_and_stacking_copy_nothing) {
  Tensor *rows = tensor_from_text("int32 [[1,2],[3,4]]");
  List *list = new_list(0);
  assert_ok(list_assign_rows(list, rows));
  Tensor *stack;
  assert_ok(list_gather(list, NULL, &SHAPE_UNKNOWN, &stack));
  assert_ptr_equal(stack->data, rows->data);
  tensor_release(stack);
  tensor_release(rows);
  object_release(&list->object);
}

TEST(a_large_push_keeps_the_tensor_itself) {
  List *list = new_list(0);
  Tensor *pushed = filled(LARGE, 1);
  assert_ok(list_push(list, pushed, 0, &pushed->shape));
  Tensor *read;
  assert_ok(list_get(list, 0, &read));
  assert_ptr_equal(read, pushed);
  tensor_release(read);
  tensor_release(pushed);
  object_release(&list->object);
}

TEST(a_view_lets_an_unset_slot_be_filled_in_place) {
  List *list = new_list(2);
  put(list, 0, LARGE, 1);
  Tensor *view;
  assert_ok(list_get(list, 0, &view));
  put(list, 1, LARGE, 2);
  Tensor *stack;
  assert_ok(list_gather(list, NULL, &SHAPE_UNKNOWN, &stack));
  assert_ptr_equal(stack->data, view->data);
  tensor_release(stack);
  tensor_release(view);
  object_release(&list->object);
}

TEST(scalar_rows_are_writable_only_when_nothing_else_sees_them) {
  List *list = new_list(0);
  Tensor *handle;
  assert_ok(tensor_create_boxed(DTYPE_VARIANT, &list->object, &handle));
  assert_null(list_open_rows(handle, DTYPE_INT32, &SHAPE_SCALAR, false));
  put(list, 0, SMALL, 7);
  assert_null(list_open_rows(handle, DTYPE_FLOAT32, &SHAPE_SCALAR, false));
  List *copy;
  assert_ok(list_copy(list, &copy));
  assert_non_null(list_open_rows(handle, DTYPE_INT32, &SHAPE_SCALAR, false));
  assert_null(list_open_rows(handle, DTYPE_INT32, &SHAPE_SCALAR, true));
  object_release(&copy->object);
  ListRows *rows = list_open_rows(handle, DTYPE_INT32, &SHAPE_SCALAR, true);
  ((int32_t *)rows->data)[rows->length++] = 8;
  Tensor *stack;
  assert_ok(list_gather(list, NULL, &SHAPE_UNKNOWN, &stack));
  assert_tensor(stack, "int32 [7,8]");
  assert_null(list_open_rows(handle, DTYPE_INT32, &SHAPE_SCALAR, true));
  tensor_release(stack);
  tensor_release(handle);
}

static size_t allocated;

static bool count_bytes(size_t size) {
  allocated += size;
  return true;
}

/* Pushes onto, overwrites and pops a list, each time while something else sees it. */
static size_t bytes_for(int64_t count, int64_t width) {
  allocated = 0;
  memory_set_gate(count_bytes);
  List *list = new_list(0);
  for (int64_t index = 0; index < count; index++) {
    List *old = share(&list);
    put(list, index, width, 1);
    object_release(&old->object);
  }
  for (int64_t index = 0; index < count; index++) {
    Tensor *seen;
    assert_ok(list_get(list, index, &seen));
    put(list, index, width, 2);
    tensor_release(seen);
  }
  for (int64_t length = count - 1; length >= 0; length--) {
    List *old = share(&list);
    assert_ok(list_resize(list, length));
    object_release(&old->object);
  }
  object_release(&list->object);
  memory_set_gate(NULL);
  return allocated;
}

TEST(shared_lists_cost_memory_in_proportion_to_their_length) {
  assert_true(bytes_for(4000, SMALL) < 12 * bytes_for(400, SMALL));
  assert_true(bytes_for(4000, LARGE) < 12 * bytes_for(400, LARGE));
}

TEST(deep_nesting_is_refused_and_freed_without_recursion) {
  Tensor *handle = NULL;
  for (int depth = 0; depth < 50000; depth++) {
    List *list;
    assert_ok(list_create(DTYPE_VARIANT, &SHAPE_SCALAR, 0, &list));
    assert_ok(handle ? list_push(list, handle, 0, &handle->shape) : STATUS_OK);
    tensor_release(handle);
    assert_ok(tensor_create_boxed(DTYPE_VARIANT, &list->object, &handle));
  }
  Tensor *zeros;
  assert_fails(variant_zeros_like(handle, &zeros), "nested");
  Tensor *sum = tensor_retain(handle);
  assert_fails(variant_add(&sum, handle), "nested");
  tensor_release(sum);
  tensor_release(handle);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(no_change_shows_in_another_version_or_in_what_was_read),
      cmocka_unit_test(unstacking_and_stacking_copy_nothing),
      cmocka_unit_test(a_large_push_keeps_the_tensor_itself),
      cmocka_unit_test(a_view_lets_an_unset_slot_be_filled_in_place),
      cmocka_unit_test(scalar_rows_are_writable_only_when_nothing_else_sees_them),
      cmocka_unit_test(shared_lists_cost_memory_in_proportion_to_their_length),
      cmocka_unit_test(deep_nesting_is_refused_and_freed_without_recursion),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
