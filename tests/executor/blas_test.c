/* OpenBLAS is loaded only when it is needed, and never where it would hang for lack of room. The
 * tests depend on their order, since it stays loaded. */
#include "executor/blas.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/operands.h"

static bool is_loaded(void) {
  return dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

static rlim_t address_space_in_use(void) {
  char line[128];
  FILE *file = fopen("/proc/self/statm", "re");
  assert_non_null(file);
  assert_non_null(fgets(line, sizeof line, file));
  fclose(file);
  return strtoull(line, NULL, 10) * sysconf(_SC_PAGESIZE);
}

TEST(small_real_products_do_without_it) {
  assert_op(OP_MatMul, TEXTS("float32 [[1,2]]", "float32 [[3],[4]]"), NO_ATTRS,
            TEXTS("float32 [[11]]"));
  assert_op(OP_MatMul, TEXTS("float64 [[1,2]]", "float64 [[3],[4]]"), NO_ATTRS,
            TEXTS("float64 [[11]]"));
  assert_false(is_loaded());
}

TEST(too_little_address_space_is_an_error) {
  struct rlimit usual;
  assert_int_equal(getrlimit(RLIMIT_AS, &usual), 0);
  struct rlimit tight = {address_space_in_use() + (100 << 20), usual.rlim_max};
  assert_int_equal(setrlimit(RLIMIT_AS, &tight), 0);
  Status status = blas_load();
  assert_int_equal(setrlimit(RLIMIT_AS, &usual), 0);
  assert_fails(status, "address space");
  assert_false(is_loaded());
}

TEST(a_large_float64_product_loads_it) {
  Tensor *square = random_whole_numbers(&(Dice){1}, DTYPE_FLOAT64, &SHAPE(330, 330));
  tensor_release(run_op(OP_MatMul, (Tensor *[]){square, square}, 2, NO_ATTRS));
  tensor_release(square);
  assert_true(is_loaded());
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(small_real_products_do_without_it),
      cmocka_unit_test(too_little_address_space_is_an_error),
      cmocka_unit_test(a_large_float64_product_loads_it),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
