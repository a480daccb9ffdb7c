/* Reads a table in two passes: the first finds its size and its decimal mark, and the second
 * converts the cells. Rows without numbers above the first row of numbers are titles and headings.
 * Whatever could mean two things is refused by row and column. */
#include "api/arrays/csv.h"

#include <math.h>
#include <stdlib.h>

#include "api/public/literal.h"

enum { LONGEST_CELL = 400, ALL_COLUMNS = -1 };

typedef struct {
  const char *next;
  const char *end;
  char separator; /* A space stands for any run of spaces. */
  long long row;  /* These two count from 1, as a spreadsheet does. */
  long long column;
  long long empty_row;         /* The last that was passed over though it has cells, or 0. */
  bool is_comment;             /* The row is one of numpy.savetxt's. */
  bool ends_row;               /* Whether the cell was the last of its row. */
  char cell[LONGEST_CELL + 2]; /* Without quotes and surrounding spaces. */
} Cursor;

typedef struct {
  Cursor start; /* At the first row of numbers. */
  long long wanted_column;
  int64_t rows;
  int64_t columns;
  bool has_points;
  bool has_decimal_commas; /* Some comma cannot be one that groups thousands. */
  Tensor *matrix;          /* NULL in the first pass. */
} Sheet;

static bool is_line_end(const Cursor *cursor) {
  return cursor->next == cursor->end || *cursor->next == '\n' || *cursor->next == '\r';
}

static void skip_blanks(Cursor *cursor) {
  while (!is_line_end(cursor) &&
         (*cursor->next == ' ' || (*cursor->next == '\t' && cursor->separator != '\t'))) {
    cursor->next++;
  }
}

static void read_cell(Cursor *cursor) {
  cursor->row += cursor->ends_row;
  cursor->column = cursor->ends_row ? 1 : cursor->column + 1;
  if (cursor->ends_row) {
    cursor->is_comment = cursor->end - cursor->next > 1 && memcmp(cursor->next, "# ", 2) == 0;
  }
  skip_blanks(cursor);
  int length = 0;
  for (bool is_quoted = false; cursor->next < cursor->end; cursor->next++) {
    if (is_line_end(cursor) ? !is_quoted || cursor->is_comment
                            : !is_quoted && *cursor->next == cursor->separator) {
      break;
    }
    is_quoted ^= *cursor->next == '"';
    if (*cursor->next != '"' && length <= LONGEST_CELL) {
      cursor->cell[length++] = *cursor->next;
    }
  }
  while (length > 0 && length <= LONGEST_CELL && strchr(" \t", cursor->cell[length - 1])) {
    length--;
  }
  cursor->cell[length] = '\0';
  skip_blanks(cursor);
  cursor->ends_row = is_line_end(cursor);
  if (cursor->next < cursor->end && (cursor->ends_row || cursor->separator != ' ')) {
    cursor->next +=
        *cursor->next == '\r' && cursor->end - cursor->next > 1 && cursor->next[1] == '\n';
    cursor->next++;
  }
}

/* Passes over empty rows, and over the comments of numpy.savetxt. Returns whether a row is left. */
static bool find_row(Cursor *cursor) {
  while (cursor->next < cursor->end) {
    Cursor ahead = *cursor;
    do {
      read_cell(&ahead);
      if (ahead.cell[0] && !ahead.is_comment) {
        return true;
      }
    } while (!ahead.ends_row);
    bool has_cells = ahead.column > 1 || *cursor->next == '"';
    ahead.empty_row = has_cells && !ahead.is_comment ? ahead.row : ahead.empty_row;
    *cursor = ahead;
  }
  return false;
}

/* The last row that is not empty decides, since titles need not follow the table's form. */
static char find_separator(Cursor cursor) {
  Bytes last = {0};
  for (cursor.separator = '\n'; find_row(&cursor); last.size = (size_t)(cursor.next - last.data)) {
    last.data = cursor.next;
    read_cell(&cursor);
  }
  static const char separators[] = " ,;\t"; /* A later one may have the earlier in its cells. */
  const char *best = separators;
  bool is_quoted = false;
  for (size_t i = 0; i < last.size; i++) {
    is_quoted ^= last.data[i] == '"';
    const char *found = is_quoted ? NULL : strchr(best, last.data[i]);
    best = found ? found : best;
  }
  return *best;
}

/* Such as "inf+2j)" and "nanj", but not "Nanjing". */
static bool is_nonfinite_complex(const char *text) {
  const char *j = strchr(text, 'j');
  return (strncasecmp(text, "nan", 3) == 0 || strncasecmp(text, "inf", 3) == 0) && j &&
         strchr("+-j", text[3]) && (!j[1] || j[1] == ')');
}

/* Whether a cell is meant as a value, even a damaged or a missing one, and so is no heading. */
static bool looks_like_value(const char *cell) {
  static const char *const words[] = {"nan", "inf",  "infinity", "true", "false", "na",
                                      "n/a", "#n/a", "null",     "none", "?"};
  for (int i = 0; i < COUNT_OF(words); i++) {
    if (strcasecmp(cell, words[i]) == 0) {
      return true;
    }
  }
  const char *first = cell + strspn(cell, "($'");
  return *first && (is_nonfinite_complex(first) || strchr("0123456789+-.", *first) ||
                    (*first == '#' && strpbrk(cell, "!?")) ||
                    (*first & 0x80 && strpbrk(cell, "0123456789") && !strchr(cell, ' ')));
}

static Status skip_headings(Cursor *cursor) {
  bool has_index = false;
  while (find_row(cursor)) {
    Cursor ahead = *cursor;
    bool starts_empty = false;
    do {
      read_cell(&ahead);
      starts_empty |= ahead.column == 1 && !ahead.cell[0];
      if (looks_like_value(ahead.cell)) {
        return has_index && !starts_empty
                   ? status_invalid("column 1 has no heading, so it may be an index and not data; "
                                    "remove it or give it one")
                   : STATUS_OK;
      }
    } while (!ahead.ends_row);
    has_index = starts_empty;
    *cursor = ahead;
  }
  return status_invalid("there is no row of numbers");
}

static Status find_column(Sheet *sheet, const char *heading) {
  Cursor *cursor = &sheet->start;
  while (cursor->next < cursor->end && !(cursor->ends_row && sheet->wanted_column > 0)) {
    read_cell(cursor);
    if (strcmp(cursor->cell + (cursor->column == 1 ? strspn(cursor->cell, "# ") : 0), heading) ==
        0) {
      if (sheet->wanted_column > 0) {
        return status_invalid("two columns have the heading '%s'", heading);
      }
      sheet->wanted_column = cursor->column;
    }
  }
  return sheet->wanted_column > 0
             ? STATUS_OK
             : status_error(CODE_NOT_FOUND, "no column has the heading '%s'", heading);
}

static bool may_group_thousands(const char *cell) {
  const char *digits = cell + strspn(cell, "+-");
  size_t count = strspn(digits, "0123456789");
  return count >= 1 && count <= 3 && *digits != '0' && digits[count] == ',' &&
         strspn(digits + count + 1, "0123456789") == 3 && !digits[count + 4];
}

/* numpy.savetxt writes whole numbers as 1.0e+00, and complex ones in brackets. */
static bool store_number(Tensor *matrix, int64_t index, char *text) {
  size_t length = strlen(text);
  if (dtype_is_complex(matrix->dtype) && length > 2 && text[0] == '(' && text[length - 1] == ')') {
    text[length - 1] = '\0';
    text++;
  }
  if (length > LONGEST_CELL || strpbrk(text, "xX")) {
    return false;
  }
  if (literal_store(matrix, index, text)) {
    return true;
  }
  char *end;
  double value = strtod(text, &end);
  if (*end || !(fabs(value) < 0x1p53) || value != floor(value)) {
    return false;
  }
  tensor_set_real(matrix, index, value);
  return tensor_get_real(matrix, index) == value;
}

static Status refuse_cell(const Cursor *cursor, const char *reason, const char *detail) {
  Buffer cell = {0};
  buffer_append_escaped(&cell, (Bytes){cursor->cell, strnlen(cursor->cell, 40)});
  Status status = status_invalid("row %lld, column %lld: '%s' %s%s", cursor->row, cursor->column,
                                 buffer_string(&cell), reason, detail);
  buffer_free(&cell);
  return status;
}

static Status take_cell(Sheet *sheet, const Cursor *cursor, int64_t index) {
  const char *comma = strchr(cursor->cell, ',');
  if (!sheet->matrix) {
    sheet->has_points |= strchr(cursor->cell, '.') != NULL;
    sheet->has_decimal_commas |= comma && !may_group_thousands(cursor->cell);
    return STATUS_OK;
  }
  if (comma && (sheet->has_points || !sheet->has_decimal_commas)) {
    return refuse_cell(cursor, "has a comma that may be a decimal mark or group thousands",
                       "; save the numbers with a decimal point and no grouping");
  }
  char text[sizeof cursor->cell];
  memcpy(text, cursor->cell, strlen(cursor->cell) + 1);
  if (comma) {
    text[comma - cursor->cell] = '.';
  }
  return store_number(sheet->matrix, index, text)
             ? STATUS_OK
             : refuse_cell(cursor, "is not a number of type ", dtype_name(sheet->matrix->dtype));
}

/* Empty cells at the end of a row do not count. */
static Status take_row(Sheet *sheet, Cursor *cursor, int64_t row) {
  bool takes_all = sheet->wanted_column == ALL_COLUMNS;
  int64_t count = 0;
  do {
    read_cell(cursor);
    if (!cursor->cell[0] || !(takes_all || cursor->column == sheet->wanted_column)) {
      continue;
    }
    if (takes_all && cursor->column != count + 1) {
      return status_invalid("row %lld, column %lld is empty", cursor->row, (long long)count + 1);
    }
    TRY(take_cell(sheet, cursor, row * sheet->columns + count++));
  } while (!cursor->ends_row);
  if (!takes_all && count == 0) {
    return status_invalid("row %lld, column %lld is empty", cursor->row, sheet->wanted_column);
  }
  if (row > 0 && count != sheet->columns) {
    return status_invalid("row %lld has %lld cells, but the rows above it have %lld", cursor->row,
                          (long long)count, (long long)sheet->columns);
  }
  sheet->columns = count;
  return STATUS_OK;
}

static Status take_rows(Sheet *sheet) {
  Cursor cursor = sheet->start;
  for (sheet->rows = 0; find_row(&cursor); sheet->rows++) {
    if (sheet->rows > 0 && cursor.empty_row > 0) {
      return status_invalid("row %lld has only empty cells", cursor.empty_row);
    }
    cursor.empty_row = 0;
    TRY(take_row(sheet, &cursor, sheet->rows));
  }
  return STATUS_OK;
}

static Status require_numbers(DType dtype) {
  return dtype_size(dtype) == 0 || dtype_is_boxed(dtype)
             ? status_invalid("a table holds only numbers, not values of type %s",
                              dtype_name(dtype))
             : STATUS_OK;
}

Status csv_decode(Bytes text, const char *heading, DType dtype, Tensor **out_matrix) {
  TRY(require_numbers(dtype));
  if (text.size > 0 && memchr(text.data, '\0', text.size)) {
    return status_invalid(
        "this is not UTF-8 text, since it holds NUL bytes; if it is UTF-16, save it as UTF-8");
  }
  size_t mark = text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
  Sheet sheet = {{text.data + mark, text.data + text.size, .ends_row = true}, ALL_COLUMNS};
  sheet.start.separator = find_separator(sheet.start);
  TRY(heading ? find_column(&sheet, heading) : skip_headings(&sheet.start));
  TRY(take_rows(&sheet));
  TRY(tensor_create(dtype, &SHAPE(sheet.rows, heading ? 1 : sheet.columns), &sheet.matrix));
  Status status = take_rows(&sheet);
  if (status) {
    tensor_release(sheet.matrix);
    return status;
  }
  *out_matrix = sheet.matrix;
  return STATUS_OK;
}

Status csv_encode(const Tensor *tensor, char separator, Buffer *buffer) {
  TRY(require_numbers(tensor->dtype));
  int64_t rows = tensor->shape.rank > 0 ? tensor->shape.dims[0] : 1;
  for (int64_t i = 0; i < tensor->count; i++) {
    tensor_print_element(buffer, tensor, i);
    buffer_append(buffer, (i + 1) % (tensor->count / rows) == 0 ? "\n" : &separator, 1);
  }
  return buffer_status(buffer);
}
