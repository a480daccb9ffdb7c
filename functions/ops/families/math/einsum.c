/* Einsum, as transposes, sums and one batched product.
 *
 * An ellipsis is first flattened to a single axis, labelled '.', and is unfolded again at the end.
 * In between, each operand has exactly one axis for each label, whatever is known of its rank. */
#include <ctype.h>

#include "functions/ops/rules.h"

enum { ELLIPSIS = '.' };

/* The labels of some axes, as a string. An operand's and a result's are at most MAX_RANK. */
typedef struct {
  char text[2 * MAX_RANK + 1];
  int count;
} Labels;

typedef struct {
  Value value;
  Labels labels;
} Operand;

static int position_of(const Labels *labels, char label) {
  const char *found = strchr(labels->text, label);
  return found ? (int)(found - labels->text) : -1;
}

static void append_label(Labels *labels, char label) {
  labels->text[labels->count++] = label;
  labels->text[labels->count] = '\0';
}

static Labels joined(Labels first, Labels second) {
  for (int i = 0; i < second.count; i++) {
    append_label(&first, second.text[i]);
  }
  return first;
}

/* Those of `labels` that `other` has, or lacks, each once. */
static Labels filtered(Labels labels, Labels other, bool shared) {
  Labels kept = {0};
  for (int i = 0; i < labels.count; i++) {
    char label = labels.text[i];
    if ((position_of(&other, label) >= 0) == shared && position_of(&kept, label) < 0) {
      append_label(&kept, label);
    }
  }
  return kept;
}

/* Reads labels up to a comma, an arrow or the end. */
static Status parse_term(const char **cursor, Labels *out_labels) {
  *out_labels = (Labels){0};
  for (; **cursor && **cursor != ',' && **cursor != '-'; ++*cursor) {
    char label = **cursor;
    if (label == ' ') {
      continue;
    }
    if (strncmp(*cursor, "...", 3) == 0 && position_of(out_labels, ELLIPSIS) < 0) {
      *cursor += 2;
    } else if (!isalnum((unsigned char)label)) {
      return status_invalid("a term must be letters with at most one '...'");
    }
    if (out_labels->count == MAX_RANK) {
      return status_invalid("a term has more than %d labels", MAX_RANK);
    }
    append_label(out_labels, label);
  }
  return STATUS_OK;
}

static Status parse_equation(const char *cursor, Operand *operands, int count, Labels *out_result) {
  if (count < 1 || count > 2) {
    return status_invalid("there must be one or two inputs, but there are %d", count);
  }
  Labels given = {0};
  for (int i = 0; i < count; i++) {
    const char *separator = i + 1 < count ? "," : "->";
    TRY(parse_term(&cursor, &operands[i].labels));
    if (strncmp(cursor, separator, strlen(separator)) != 0) {
      return status_invalid("expected a term for each of the %d inputs, then '->'", count);
    }
    cursor += strlen(separator);
    given = joined(given, operands[i].labels);
  }
  TRY(parse_term(&cursor, out_result));
  if (*cursor) {
    return status_invalid("there must be one term after '->'");
  }
  int dots = position_of(out_result, ELLIPSIS);
  if (dots >= 0 && position_of(&given, ELLIPSIS) < 0) {
    memmove(out_result->text + dots, out_result->text + dots + 1, out_result->count-- - dots);
  }
  Labels strangers = filtered(*out_result, given, false);
  if (strangers.count > 0) {
    return status_invalid("no input has the output's label '%c'", strangers.text[0]);
  }
  return STATUS_OK;
}

/* Checks what is known of the operands' ranks, and that each label has one size. */
static Status check_shapes(const Operand *operands, int count) {
  int64_t sizes[UINT8_MAX + 1];
  for (int label = 0; label < COUNT_OF(sizes); label++) {
    sizes[label] = UNKNOWN;
  }
  for (int i = 0; i < count; i++) {
    const Labels *labels = &operands[i].labels;
    const Shape *shape = value_shape(operands[i].value);
    int dots = position_of(labels, ELLIPSIS);
    if (shape->rank != UNKNOWN &&
        (dots < 0 ? shape->rank != labels->count : shape->rank < labels->count - 1)) {
      return status_invalid("input %d has the wrong rank: its shape is %s", i,
                            shape_text(shape).text);
    }
    for (int axis = 0; axis < labels->count; axis++) {
      int64_t size = shape_dim(shape, dots >= 0 && axis > dots ? axis - labels->count : axis);
      int64_t *known = &sizes[(unsigned char)labels->text[axis]];
      if (axis == dots || size == UNKNOWN) {
        continue;
      }
      if (*known != UNKNOWN && *known != size) {
        return status_invalid("the label '%c' stands for axes of different sizes",
                              labels->text[axis]);
      }
      *known = size;
    }
  }
  return STATUS_OK;
}

/* The sizes that an operand's ellipsis stands for. */
static Value ellipsis_sizes(Builder *builder, const Operand *operand) {
  int dots = position_of(&operand->labels, ELLIPSIS);
  int after = operand->labels.count - dots - 1;
  return build_subvector(builder, build_shape(builder, operand->value), dots,
                         after > 0 ? -after : INT32_MAX);
}

/* The operand's shape, with `sizes` in place of those of its ellipsis. */
static Value shape_around(Builder *builder, const Operand *operand, Value sizes) {
  int dots = position_of(&operand->labels, ELLIPSIS);
  int after = operand->labels.count - dots - 1;
  Value shape = build_shape(builder, operand->value);
  Value parts[3] = {build_subvector(builder, shape, 0, dots), sizes};
  if (after > 0) {
    parts[2] = build_subvector(builder, shape, -after, INT32_MAX);
  }
  return build_concat(builder, (Values){parts, after > 0 ? 3 : 2}, 0);
}

static void broadcast_ellipsis(Builder *builder, Operand *operand, Value own, Value common) {
  Value lacking = build_subtract(builder, build_shape(builder, common), build_shape(builder, own));
  Value ones = build_binary(builder, OP_Fill, lacking, build_int32(builder, 1));
  Value aligned = shape_around(builder, operand, build_concat(builder, VALUES(ones, own), 0));
  Value target = shape_around(builder, operand, common);
  Value value = build_reshape(builder, operand->value, aligned);
  operand->value = build_binary(builder, OP_BroadcastTo, value, target);
}

/* Gives each ellipsis one axis. Returns the sizes that it stands for, or "none". */
static Value flatten_ellipses(Builder *builder, Operand *operands, int count) {
  Value own[2] = {NO_VALUE, NO_VALUE};
  for (int i = 0; i < count; i++) {
    if (position_of(&operands[i].labels, ELLIPSIS) >= 0) {
      own[i] = ellipsis_sizes(builder, &operands[i]);
    }
  }
  Value common = own[0].node ? own[0] : own[1];
  if (own[0].node && own[1].node) {
    common = build_binary(builder, OP_BroadcastArgs, own[0], own[1]);
    broadcast_ellipsis(builder, &operands[0], own[0], common);
    broadcast_ellipsis(builder, &operands[1], own[1], common);
  }
  for (int i = 0; i < count; i++) {
    if (own[i].node) {
      Value total = build_reduce(builder, OP_Prod, common, build_int32(builder, 0), true);
      operands[i].value =
          build_reshape(builder, operands[i].value, shape_around(builder, &operands[i], total));
    }
  }
  return common;
}

/* Transposes to `order`, which has the same labels. Repeated ones keep their order. */
static void arrange(Builder *builder, Operand *operand, Labels order) {
  if (strcmp(operand->labels.text, order.text) == 0) {
    return;
  }
  int64_t axes[2 * MAX_RANK];
  for (int i = 0; i < order.count; i++) {
    axes[i] = position_of(&operand->labels, order.text[i]);
    operand->labels.text[axes[i]] = ' ';
  }
  operand->value = build_binary(builder, OP_Transpose, operand->value,
                                build_vector(builder, DTYPE_INT32, axes, order.count));
  operand->labels = order;
}

/* `labels`, with the first `count` of those that equal `label` moved to the end. */
static Labels moved_last(Labels labels, char label, int count) {
  for (int i = 0; i < count; i++) {
    int at = position_of(&labels, label);
    memmove(labels.text + at, labels.text + at + 1, labels.count-- - at);
  }
  for (int i = 0; i < count; i++) {
    append_label(&labels, label);
  }
  return labels;
}

static int occurrences(const Labels *labels, char label) {
  int count = 0;
  for (int i = 0; i < labels->count; i++) {
    count += labels->text[i] == label;
  }
  return count;
}

/* Takes the diagonal of each repeated label, and sums over those that are not `needed`. */
static void simplify(Builder *builder, Operand *operand, Labels needed) {
  Labels distinct = filtered(operand->labels, operand->labels, true);
  for (int i = 0; i < distinct.count; i++) {
    while (occurrences(&operand->labels, distinct.text[i]) > 1) {
      arrange(builder, operand, moved_last(operand->labels, distinct.text[i], 2));
      operand->value = build_unary(builder, OP_MatrixDiagPart, operand->value);
      operand->labels.text[--operand->labels.count] = '\0';
    }
  }
  Labels summed = filtered(operand->labels, needed, false);
  if (summed.count == 0) {
    return;
  }
  int64_t axes[MAX_RANK];
  for (int i = 0; i < summed.count; i++) {
    axes[i] = position_of(&operand->labels, summed.text[i]);
  }
  operand->value = build_reduce(builder, OP_Sum, operand->value,
                                build_vector(builder, DTYPE_INT32, axes, summed.count), false);
  operand->labels = filtered(operand->labels, needed, true);
}

static Value label_size(Builder *builder, const Operand *operand, char label) {
  return build_dim(builder, operand->value, position_of(&operand->labels, label));
}

static Value total_size(Builder *builder, const Operand *operand, Labels labels) {
  Value total = build_int32(builder, 1);
  for (int i = 0; i < labels.count; i++) {
    Value size = label_size(builder, operand, labels.text[i]);
    total = i == 0 ? size : build_multiply(builder, total, size);
  }
  return total;
}

/* The operand as matrices. Where that saves moving its elements, they are left transposed. */
static Value as_matrices(Builder *builder, Operand operand, Labels batch, Labels rows,
                         Labels columns, bool *out_transposed) {
  Labels swapped = joined(joined(batch, columns), rows);
  *out_transposed = !dtype_is_complex(value_dtype(operand.value)) &&
                    strcmp(swapped.text, operand.labels.text) == 0;
  Value sizes[3] = {total_size(builder, &operand, batch)};
  sizes[*out_transposed ? 2 : 1] = total_size(builder, &operand, rows);
  sizes[*out_transposed ? 1 : 2] = total_size(builder, &operand, columns);
  arrange(builder, &operand, *out_transposed ? swapped : joined(joined(batch, rows), columns));
  return build_reshape(builder, operand.value, build_pack(builder, (Values){sizes, 3}));
}

static Operand contract(Builder *builder, Operand x, Operand y, Labels result) {
  Labels shared = filtered(x.labels, y.labels, true);
  Labels batch = filtered(shared, result, true);
  Labels depth = filtered(shared, result, false);
  Labels rows = filtered(x.labels, shared, false);
  Labels columns = filtered(y.labels, shared, false);
  bool x_transposed;
  bool y_transposed;
  Value left = as_matrices(builder, x, batch, rows, depth, &x_transposed);
  Value right = as_matrices(builder, y, batch, depth, columns, &y_transposed);
  Value product = build(builder, OP_BatchMatMulV2, VALUES(left, right),
                        ATTRS(attr_bool("adj_x", x_transposed), attr_bool("adj_y", y_transposed)));

  Labels labels = joined(joined(batch, rows), columns);
  Value sizes[MAX_RANK];
  for (int i = 0; i < labels.count; i++) {
    sizes[i] = label_size(builder, i < batch.count + rows.count ? &x : &y, labels.text[i]);
  }
  Value shape = labels.count > 0 ? build_pack(builder, (Values){sizes, labels.count})
                                 : build_vector(builder, DTYPE_INT32, (const int64_t[]){0}, 0);
  return (Operand){build_reshape(builder, product, shape), labels};
}

/* Puts the elements on a diagonal for each label that `result` repeats, and the axes in order. */
static void finish(Builder *builder, Operand *operand, Labels result) {
  for (int i = 0; i < result.count; i++) {
    char label = result.text[i];
    if (occurrences(&operand->labels, label) < occurrences(&result, label)) {
      arrange(builder, operand, moved_last(operand->labels, label, 1));
      operand->value = build_unary(builder, OP_MatrixDiag, operand->value);
      append_label(&operand->labels, label);
    }
  }
  arrange(builder, operand, result);
}

void expand_einsum(Builder *builder, const Node *node, Value *outputs) {
  const char *equation = attrs_string(node->attrs, "equation");
  int count = node->input_count;
  Operand operands[2] = {0};
  Labels result = {0};
  for (int i = 0; i < count && i < COUNT_OF(operands); i++) {
    operands[i].value = node->inputs[i];
  }
  Status status = parse_equation(equation, operands, count, &result);
  status = status ? status : check_shapes(operands, count);
  if (!builder_check(builder, status_prefix(status, "in the equation '%s'", equation))) {
    return;
  }
  Value ellipsis = flatten_ellipses(builder, operands, count);
  for (int i = 0; i < count; i++) {
    simplify(builder, &operands[i], joined(result, operands[1 - i].labels));
  }
  Operand answer = count == 2 ? contract(builder, operands[0], operands[1], result) : operands[0];
  finish(builder, &answer, result);
  outputs[0] = position_of(&result, ELLIPSIS) < 0
                   ? answer.value
                   : build_reshape(builder, answer.value, shape_around(builder, &answer, ellipsis));
}
