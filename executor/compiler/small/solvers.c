/* Rules for factorisations and solvers of tiny matrices. Like the kernels, they compute in float64.
 * Any axes before the last two are a batch, which the nests take along. */
#include "executor/compiler/small/small.h"

/* The code grows with the size, and with its square where rows are exchanged. */
enum { LARGEST_TRIANGLE = 12, LARGEST_PIVOTED = 6 };

static Array block_of(Array matrix, int64_t row, int64_t rows, int64_t column, int64_t columns) {
  return array_slice(array_slice(matrix, -2, row, rows), -1, column, columns);
}

static Array diagonal_of(Array matrix) {
  Array diagonal = array_slice(array_slice(matrix, -2, 0, 1), -1, 0, shape_dim(&matrix.shape, -2));
  diagonal.strides[matrix.shape.rank - 1] += matrix.strides[matrix.shape.rank - 2];
  return diagonal;
}

/* The size of the matrices in input 0, or 0 if they or the other values are too large. */
static int64_t matrix_size(const Node *node, int64_t largest) {
  const Shape *shape = value_shape(node->inputs[0]);
  bool suits = node->proven && has_small_values(node, 0) && shape_dim(shape, -1) <= largest;
  return suits ? shape_dim(shape, -1) : 0;
}

static Array wide_input(const Site *site, int input) {
  Array array = array_cast(site->compiler, input_array(site, input), DTYPE_FLOAT64);
  return input == 0 && attrs_bool(site->node->attrs, "adjoint") ? array_transposed(array) : array;
}

static void give_narrowed(const Site *site, Array result) {
  give_output(site, 0, array_cast(site->compiler, result, site->node->types[0].dtype));
}

static void give_narrowed_if(const Site *site, Array result, Array truths) {
  int attempt = begin_attempt(site, array_all(site->compiler, truths));
  give_narrowed(site, result);
  end_attempt(site, attempt);
}

static Array is_positive(Compiler *compiler, Array x) {
  return array_binary(compiler, OP_Greater, x, array_scalar(compiler, x.dtype, 0));
}

bool compile_cholesky(const Site *site) {
  Compiler *compiler = site->compiler;
  int64_t size = matrix_size(site->node, LARGEST_TRIANGLE);
  if (size == 0) {
    return false;
  }
  Array matrix = wide_input(site, 0);
  Array lower = array_new(compiler, DTYPE_FLOAT64, &matrix.shape);
  emit_copy(compiler, lower, array_scalar(compiler, DTYPE_FLOAT64, 0));
  for (int64_t j = 0; j < size; j++) {
    Array column = block_of(matrix, j, size - j, j, 1);
    if (j > 0) {
      Array row = block_of(lower, j, 1, 0, j);
      Array known = array_fold(compiler, OP_AddV2, block_of(lower, j, size - j, 0, j), &row, -1);
      column = array_binary(compiler, OP_Sub, column, known);
    }
    Array pivot = block_of(lower, j, 1, j, 1);
    emit_apply(compiler, pivot, OP_Sqrt, (Array[]){array_slice(column, -2, 0, 1)});
    if (j + 1 < size) {
      emit_apply(compiler, block_of(lower, j + 1, size - j - 1, j, 1), OP_Div,
                 (Array[]){array_slice(column, -2, 1, size - j - 1), pivot});
    }
  }
  give_narrowed_if(site, lower, is_positive(compiler, diagonal_of(lower)));
  return true;
}

static Array substitute(Compiler *compiler, Array triangle, bool is_lower, Array right,
                        const Shape *shape) {
  Array solution = array_new(compiler, DTYPE_FLOAT64, shape);
  int64_t size = shape_dim(shape, -2);
  for (int64_t solved = 0; solved < size; solved++) {
    int64_t i = is_lower ? solved : size - 1 - solved;
    int64_t first = is_lower ? 0 : i + 1;
    Array rest = array_slice(right, -2, i, 1);
    if (solved > 0) {
      Array weights = array_transposed(block_of(triangle, i, 1, first, solved));
      Array rows = array_slice(solution, -2, first, solved);
      rest =
          array_binary(compiler, OP_Sub, rest, array_fold(compiler, OP_AddV2, weights, &rows, -2));
    }
    emit_apply(compiler, array_slice(solution, -2, i, 1), OP_Div,
               (Array[]){rest, block_of(triangle, i, 1, i, 1)});
  }
  return solution;
}

bool compile_triangular_solve(const Site *site) {
  const Node *node = site->node;
  if (matrix_size(node, LARGEST_TRIANGLE) == 0) {
    return false;
  }
  bool is_lower = attrs_bool(node->attrs, "lower") != attrs_bool(node->attrs, "adjoint");
  Array triangle = wide_input(site, 0);
  Array right = wide_input(site, 1);
  give_narrowed(site, substitute(site->compiler, triangle, is_lower, right, &node->types[0].shape));
  return true;
}

/* Rows are exchanged by selecting, so that the code has no branch. */
static Array exchange_if_larger(Compiler *compiler, Array upper, Array lower) {
  Array above = array_unary(compiler, OP_Abs, array_slice(upper, -1, 0, 1));
  Array below = array_unary(compiler, OP_Abs, array_slice(lower, -1, 0, 1));
  Array exchanges = array_binary(compiler, OP_Greater, below, above);
  Array smaller = array_select(compiler, exchanges, upper, lower);
  emit_apply(compiler, upper, OP_SelectV2, (Array[]){exchanges, lower, upper});
  emit_copy(compiler, lower, smaller);
  return exchanges;
}

/* Makes the first `size` columns upper triangular, by Gauss's elimination with partial pivoting.
 * Unless NULL, `sign` is negated for each exchange. */
static void eliminate(Compiler *compiler, Array rows, int64_t size, Array *sign) {
  int64_t width = shape_dim(&rows.shape, -1);
  for (int64_t j = 0; j + 1 < size; j++) {
    for (int64_t i = j + 1; i < size; i++) {
      Array exchanges = exchange_if_larger(compiler, block_of(rows, j, 1, j, width - j),
                                           block_of(rows, i, 1, j, width - j));
      if (sign) {
        *sign = array_select(compiler, exchanges, array_unary(compiler, OP_Neg, *sign), *sign);
      }
    }
    Array factors = array_binary(compiler, OP_Div, block_of(rows, j + 1, size - j - 1, j, 1),
                                 block_of(rows, j, 1, j, 1));
    Array rest = block_of(rows, j + 1, size - j - 1, j + 1, width - j - 1);
    Array taken =
        array_binary(compiler, OP_Mul, factors, block_of(rows, j, 1, j + 1, width - j - 1));
    emit_apply(compiler, rest, OP_Sub, (Array[]){rest, taken});
  }
}

/* Infinity, NaN and what is no larger than `least` are left to the kernel, which knows what each
 * means. */
static Array is_ordinary(Compiler *compiler, Array x, Array least) {
  Array is_finite = array_unary(compiler, OP_IsFinite, x);
  Array is_large = array_binary(compiler, OP_Greater, array_unary(compiler, OP_Abs, x), least);
  return array_binary(compiler, OP_LogicalAnd, is_finite, is_large);
}

/* For each column, the size below which its pivot may be nothing but rounding. The kernel rounds
 * otherwise, and might find a zero there and refuse the matrix. */
static Array least_pivots(Compiler *compiler, Array matrix) {
  Array sums = array_fold(compiler, OP_AddV2, array_unary(compiler, OP_Abs, matrix), NULL, -2);
  return array_binary(compiler, OP_Mul, sums, array_scalar(compiler, DTYPE_FLOAT64, 0x1p-30));
}

static void find_determinant(const Site *site, int64_t size) {
  Compiler *compiler = site->compiler;
  Array rows = array_copy(compiler, wide_input(site, 0));
  Array sign = array_scalar(compiler, DTYPE_FLOAT64, 1);
  eliminate(compiler, rows, size, &sign);
  Array product = array_fold(compiler, OP_Mul, diagonal_of(rows), NULL, -1);
  Array determinant = array_binary(compiler, OP_Mul, sign, product);
  Array zero = array_scalar(compiler, DTYPE_FLOAT64, 0);
  give_narrowed_if(site, determinant, is_ordinary(compiler, determinant, zero));
}

bool compile_solve(const Site *site) {
  Compiler *compiler = site->compiler;
  const Node *node = site->node;
  int64_t size = matrix_size(node, LARGEST_PIVOTED);
  if (size > 0 && node->op == OP_MatrixDeterminant) {
    find_determinant(site, size);
    return true;
  }
  Shape joined = node->types[0].shape;
  int64_t columns = shape_dim(&joined, -1);
  if (size == 0 || shape_count(&joined) / columns * (size + columns) > NEST_MOST_POINTS) {
    return false;
  }
  joined.dims[joined.rank - 1] += size;
  Array rows = array_new(compiler, DTYPE_FLOAT64, &joined);
  Array matrix = array_slice(rows, -1, 0, size);
  Array right = array_slice(rows, -1, size, columns);
  emit_copy(compiler, matrix, wide_input(site, 0));
  if (node->op == OP_MatrixSolve) {
    emit_copy(compiler, right, wide_input(site, 1));
  } else {
    emit_copy(compiler, right, array_scalar(compiler, DTYPE_FLOAT64, 0));
    emit_copy(compiler, diagonal_of(right), array_scalar(compiler, DTYPE_FLOAT64, 1));
  }
  Array least = least_pivots(compiler, matrix);
  eliminate(compiler, rows, size, NULL);
  Array solution = substitute(compiler, matrix, false, right, &node->types[0].shape);
  give_narrowed_if(site, solution, is_ordinary(compiler, diagonal_of(matrix), least));
  return true;
}
