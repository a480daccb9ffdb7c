/* Shape rules of the ops on the diagonals of matrices. Older versions are composites of the
 * newest.
 *
 * Diagonal k holds the elements whose column is their row plus k. A band of several is stored with
 * the highest first, each padded to the length of the longest. */
#include <inttypes.h>

#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

typedef struct {
  bool known;
  int64_t lowest;
  int64_t highest;
} Band;

static Status read_band(Inference *inference, int input, Band *out_band) {
  const char *align = attrs_string(inference->node->attrs, "align");
  if (strcmp(align, "LEFT_LEFT") != 0 && strcmp(align, "LEFT_RIGHT") != 0 &&
      strcmp(align, "RIGHT_LEFT") != 0 && strcmp(align, "RIGHT_RIGHT") != 0) {
    return status_invalid("'%s' is no alignment of diagonals", align);
  }
  Integers k;
  TRY(input_integers(inference, input, &k));
  if (k.count == 0 || k.count > 2) {
    return status_invalid("k must have one or two elements, but has %d", k.count);
  }
  *out_band = k.all_known ? (Band){true, k.values[0], k.values[k.count - 1]} : (Band){false};
  if (out_band->lowest > out_band->highest) {
    return status_invalid("the lowest diagonal, %" PRId64 ", is above the highest, %" PRId64,
                          out_band->lowest, out_band->highest);
  }
  return STATUS_OK;
}

/* The rows above a band's first element, and the columns before it. */
static int64_t skipped_rows(Band band) {
  return band.highest < 0 ? -band.highest : 0;
}

static int64_t skipped_columns(Band band) {
  return band.lowest > 0 ? band.lowest : 0;
}

/* The shape in which a band of some matrices is stored. */
static Status band_shape(const Shape *matrices, Band band, Shape *out_shape) {
  if (!band.known || matrices->rank == UNKNOWN) {
    *out_shape = SHAPE_UNKNOWN;
    return STATUS_OK;
  }
  int64_t rows = shape_dim(matrices, -2);
  int64_t columns = shape_dim(matrices, -1);
  int64_t length = UNKNOWN;
  if (rows != UNKNOWN && columns != UNKNOWN) {
    if ((band.lowest < 0 && band.lowest <= -rows) ||
        (band.highest > 0 && band.highest >= columns)) {
      return status_invalid("diagonals %" PRId64 " to %" PRId64 " are out of bounds for shape %s",
                            band.lowest, band.highest, shape_text(matrices).text);
    }
    rows -= skipped_rows(band);
    columns -= skipped_columns(band);
    length = rows < columns ? rows : columns;
  }
  *out_shape = *matrices;
  out_shape->rank -= 2;
  if (band.lowest != band.highest) {
    TRY(shape_append(out_shape, band.highest - band.lowest + 1));
  }
  return shape_append(out_shape, length);
}

static Status check_band(const Shape *matrices, Band band, const Shape *diagonals) {
  Shape expected;
  TRY(band_shape(matrices, band, &expected));
  if (!shape_compatible(&expected, diagonals)) {
    return status_invalid("matrices of shape %s need diagonals of shape %s, but those have %s",
                          shape_text(matrices).text, shape_text(&expected).text,
                          shape_text(diagonals).text);
  }
  return STATUS_OK;
}

Status infer_matrix_diag_part(Inference *inference) {
  TRY(input_require_rank_at_least(inference, 0, 2));
  TRY(input_require_rank(inference, 2, 0));
  Band band;
  TRY(read_band(inference, 1, &band));
  return band_shape(input_shape(inference, 0), band, &inference->outputs[0].shape);
}

Status infer_matrix_set_diag(Inference *inference) {
  TRY(input_require_rank_at_least(inference, 0, 2));
  Band band;
  TRY(read_band(inference, 2, &band));
  inference->outputs[0].shape = *input_shape(inference, 0);
  return check_band(input_shape(inference, 0), band, input_shape(inference, 1));
}

/* A size of -1 is the least that holds the band; if both are, the matrix is square. */
static Status choose_sizes(int64_t length, Band band, int64_t *rows, int64_t *columns) {
  if (*rows < -1 || *columns < -1) {
    return status_invalid("a matrix cannot be %" PRId64 " x %" PRId64, *rows, *columns);
  }
  int64_t least_rows = 0;
  int64_t least_columns = 0;
  TRY(size_add(length, skipped_rows(band), &least_rows));
  TRY(size_add(length, skipped_columns(band), &least_columns));
  if (*rows == -1 && *columns == -1) {
    *rows = *columns = least_rows > least_columns ? least_rows : least_columns;
  }
  *rows = size_either(*rows, least_rows);
  *columns = size_either(*columns, least_columns);
  return STATUS_OK;
}

Status infer_matrix_diag(Inference *inference) {
  Band band;
  OptionalInteger rows;
  OptionalInteger columns;
  TRY(read_band(inference, 1, &band));
  TRY(input_one_integer(inference, 2, &rows));
  TRY(input_one_integer(inference, 3, &columns));
  TRY(input_require_rank(inference, 4, 0));
  const Shape *diagonals = input_shape(inference, 0);
  int band_rank = band.lowest == band.highest ? 1 : 2;
  TRY(input_require_rank_at_least(inference, 0, band_rank));
  if (!band.known || diagonals->rank == UNKNOWN) {
    return STATUS_OK;
  }
  bool is_sized = rows.known && columns.known;
  if (is_sized) {
    TRY(choose_sizes(shape_dim(diagonals, -1), band, &rows.value, &columns.value));
  }
  Shape *shape = &inference->outputs[0].shape;
  *shape = *diagonals;
  shape->rank -= band_rank;
  TRY(shape_append(shape, is_sized ? rows.value : UNKNOWN));
  TRY(shape_append(shape, is_sized ? columns.value : UNKNOWN));
  return check_band(shape, band, diagonals);
}

Status infer_matrix_band_part(Inference *inference) {
  TRY(input_require_rank_at_least(inference, 0, 2));
  TRY(input_require_rank(inference, 1, 0));
  TRY(input_require_rank(inference, 2, 0));
  return infer_unchanged(inference);
}

/* A scalar zero of any type that a matrix may have. */
static Value build_padding(Builder *builder, Value like) {
  return value_dtype(like) == DTYPE_STRING ? build_string(builder, "")
                                           : build_scalar_like(builder, like, 0);
}

static Value build_matrix_diag(Builder *builder, Value diagonal) {
  Value k = build_int32(builder, 0);
  Value open = build_int32(builder, -1);
  Value padding = build_padding(builder, diagonal);
  return build(builder, OP_MatrixDiagV3, VALUES(diagonal, k, open, open, padding), NO_ATTRS);
}

static Value build_matrix_diag_part(Builder *builder, Value matrices) {
  Value k = build_int32(builder, 0);
  Value padding = build_padding(builder, matrices);
  return build(builder, OP_MatrixDiagPartV3, VALUES(matrices, k, padding), NO_ATTRS);
}

void expand_main_diagonal(Builder *builder, const Node *node, Value *outputs) {
  Value x = node->inputs[0];
  if (node->op == OP_MatrixDiag) {
    outputs[0] = build_matrix_diag(builder, x);
  } else if (node->op == OP_MatrixDiagPart) {
    outputs[0] = build_matrix_diag_part(builder, x);
  } else {
    Value k = build_int32(builder, 0);
    outputs[0] = build(builder, OP_MatrixSetDiagV3, VALUES(x, node->inputs[1], k), NO_ATTRS);
  }
}

void expand_left_aligned(Builder *builder, const Node *node, Value *outputs) {
  Op op = OP_MatrixSetDiagV3;
  if (node->op == OP_MatrixDiagV2) {
    op = OP_MatrixDiagV3;
  } else if (node->op == OP_MatrixDiagPartV2) {
    op = OP_MatrixDiagPartV3;
  }
  outputs[0] = build(builder, op, node_inputs(node), ATTRS(attr_string("align", "LEFT_LEFT")));
}

/* Diag and DiagPart treat a whole tensor as the one diagonal of a matrix. */
void expand_diag(Builder *builder, const Node *node, Value *outputs) {
  Value shape = build_shape(builder, node->inputs[0]);
  Value flat = build_reshape(builder, node->inputs[0], INT32_VECTOR(builder, -1));
  Value matrix = build_matrix_diag(builder, flat);
  outputs[0] = build_reshape(builder, matrix, build_concat(builder, VALUES(shape, shape), 0));
}

void expand_diag_part(Builder *builder, const Node *node, Value *outputs) {
  Value x = node->inputs[0];
  int rank = value_shape(x)->rank;
  Value shape = build_shape(builder, x);
  Value half = NO_VALUE;
  if (rank == UNKNOWN) {
    Value axis = build_int32(builder, 0);
    half = build(builder, OP_Split, VALUES(axis, shape), ATTRS(attr_int("num_split", 2)));
  } else {
    half = build_subvector(builder, shape, 0, rank / 2);
  }
  Value count = build_reduce(builder, OP_Prod, half, build_int32(builder, 0), false);
  Value matrix = build_reshape(builder, x, build_pack(builder, VALUES(count, count)));
  outputs[0] = build_reshape(builder, build_matrix_diag_part(builder, matrix), half);
}
