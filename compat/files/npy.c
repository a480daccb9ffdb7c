/* Reads and writes .npy files: a magic word, a version, a Python dict that describes the array,
 * and its elements. */
#include "compat/files/npy.h"

#include <sys/mman.h>

#include "compat/files/file.h"
#include "compat/files/proto/tensor_message.h"
#include "compat/files/text/text_scanner.h"
#include "functions/support/utf8.h"

static const char magic[] = "\x93NUMPY";

enum { MAGIC_SIZE = sizeof magic - 1, DATA_ALIGNMENT = 64, CHARACTER_SIZE = 4 };

/* The letter of each type in a description such as "<f4". */
static const char type_letters[DTYPE_COUNT] = {
    [DTYPE_FLOAT16] = 'f',  [DTYPE_FLOAT32] = 'f',   [DTYPE_FLOAT64] = 'f',
    [DTYPE_BFLOAT16] = 'V', [DTYPE_INT8] = 'i',      [DTYPE_INT16] = 'i',
    [DTYPE_INT32] = 'i',    [DTYPE_INT64] = 'i',     [DTYPE_UINT8] = 'u',
    [DTYPE_UINT16] = 'u',   [DTYPE_UINT32] = 'u',    [DTYPE_UINT64] = 'u',
    [DTYPE_BOOL] = 'b',     [DTYPE_COMPLEX64] = 'c', [DTYPE_COMPLEX128] = 'c',
    [DTYPE_STRING] = 'S'};

typedef struct {
  DType dtype;
  Shape shape;
  size_t item_size;
  bool is_big_endian;
  bool is_unicode;
  bool is_fortran;
} Layout;

static bool read_count(Bytes digits, int64_t *out_count) {
  int64_t count = 0;
  for (size_t i = 0; i < digits.size; i++) {
    if (digits.data[i] < '0' || digits.data[i] > '9' || count > (INT64_MAX - 9) / 10) {
      return false;
    }
    count = count * 10 + (digits.data[i] - '0');
  }
  *out_count = count;
  return digits.size > 0;
}

static Status read_description(const char *description, Layout *layout) {
  const char *rest = description;
  layout->is_big_endian = *rest == '>';
  rest += *rest != '\0' && strchr("<>|=", *rest);
  char letter = *rest;
  if (letter == 'O') {
    return status_invalid("the array holds pickled Python objects; save strings as dtype 'S'");
  }
  int64_t size = 0;
  if (letter != '\0' && read_count(bytes_of_string(rest + 1), &size) && size <= INT32_MAX) {
    layout->is_unicode = letter == 'U';
    layout->item_size = (size_t)size * (layout->is_unicode ? CHARACTER_SIZE : 1);
    if (letter == 'S' || letter == 'U') {
      layout->dtype = DTYPE_STRING;
      return STATUS_OK;
    }
    for (DType dtype = DTYPE_INVALID; dtype < DTYPE_COUNT; dtype++) {
      if (type_letters[dtype] == letter && dtype_size(dtype) == layout->item_size) {
        layout->dtype = dtype;
        return STATUS_OK;
      }
    }
  }
  return status_invalid("the array's type '%.20s' is not one that a tensor can have", description);
}

static Status read_shape(Scanner *scanner, Shape *shape) {
  *shape = SHAPE_SCALAR;
  if (!scanner_accept(scanner, '(')) {
    return status_invalid("the array's shape is not a tuple");
  }
  while (!scanner_accept(scanner, ')')) {
    Bytes digits = scanner_word(scanner);
    digits.size -= digits.size > 0 && digits.data[digits.size - 1] == 'L'; /* Python 2's long. */
    int64_t size = 0;
    if (!read_count(digits, &size)) {
      return status_invalid("the array's shape holds something that is not a size");
    }
    TRY(shape_append(shape, size));
    scanner_accept(scanner, ',');
  }
  return STATUS_OK;
}

static Status take_string(Scanner *scanner, Buffer *text) {
  buffer_free(text);
  if (!scanner_at_string(scanner)) {
    return status_invalid("the array's header is damaged, or describes records");
  }
  TRY(scanner_string(scanner, text));
  return buffer_status(text);
}

static Status read_dictionary(Scanner *scanner, Buffer *text, Layout *layout) {
  scanner_accept(scanner, '{');
  while (!scanner_accept(scanner, '}')) {
    TRY(take_string(scanner, text));
    scanner_accept(scanner, ':');
    if (bytes_equal_string(buffer_bytes(text), "descr")) {
      TRY(take_string(scanner, text));
      TRY(read_description(buffer_string(text), layout));
    } else if (bytes_equal_string(buffer_bytes(text), "shape")) {
      TRY(read_shape(scanner, &layout->shape));
    } else if (bytes_equal_string(buffer_bytes(text), "fortran_order")) {
      layout->is_fortran = bytes_equal_string(scanner_word(scanner), "True");
    } else {
      return status_invalid("the array's header has an unknown key");
    }
    scanner_accept(scanner, ',');
  }
  if (layout->dtype == DTYPE_INVALID || layout->shape.rank == UNKNOWN) {
    return status_invalid("the array's header lacks its type or its shape");
  }
  return tensor_check_storable(layout->dtype, &layout->shape);
}

/* Takes all that precedes the elements. */
static Status take_header(Bytes *rest, Layout *out_layout) {
  Bytes start;
  if (!wire_take_bytes(rest, MAGIC_SIZE + 2, &start) ||
      memcmp(start.data, magic, MAGIC_SIZE) != 0) {
    return status_invalid("this is not a .npy file, as numpy.save writes");
  }
  Bytes length;
  Bytes header;
  uint32_t size = 0;
  bool whole = wire_take_bytes(rest, start.data[MAGIC_SIZE] == 1 ? 2 : 4, &length);
  if (whole) {
    memcpy(&size, length.data, length.size);
  }
  if (!whole || !wire_take_bytes(rest, size, &header)) {
    return status_invalid("the array is cut short in its header");
  }
  *out_layout = (Layout){.shape = SHAPE_UNKNOWN};
  Scanner scanner = scanner_of(header);
  Buffer text = {0};
  Status status = read_dictionary(&scanner, &text, out_layout);
  buffer_free(&text);
  return status;
}

/* Where the element at `index` in C order stands in the file. */
static size_t stored_position(const Layout *layout, int64_t index) {
  if (!layout->is_fortran) {
    return (size_t)index;
  }
  int64_t position = 0;
  for (int axis = layout->shape.rank - 1; axis >= 0; axis--) {
    int64_t size = layout->shape.dims[axis];
    position = position * size + index % size;
    index /= size;
  }
  return (size_t)position;
}

static Bytes without_padding(Bytes item) {
  while (item.size > 0 && item.data[item.size - 1] == '\0') {
    item.size--;
  }
  return item;
}

static Status read_string(const Layout *layout, const char *item, Tensor *tensor, int64_t index) {
  if (!layout->is_unicode) {
    return tensor_set_string(tensor, index, without_padding((Bytes){item, layout->item_size}));
  }
  Buffer text = {0};
  for (size_t offset = 0; offset < layout->item_size; offset += CHARACTER_SIZE) {
    uint32_t character;
    memcpy(&character, item + offset, CHARACTER_SIZE);
    utf8_append(&text, layout->is_big_endian ? __builtin_bswap32(character) : character);
  }
  Status status = buffer_status(&text);
  if (!status) {
    status = tensor_set_string(tensor, index, without_padding(buffer_bytes(&text)));
  }
  buffer_free(&text);
  return status;
}

static void swap_byte_order(Tensor *tensor) {
  size_t width = tensor->element_size / (dtype_is_complex(tensor->dtype) ? 2 : 1);
  char *end = tensor_at(tensor, tensor->count);
  for (char *number = tensor->data; number < end; number += width) {
    for (size_t i = 0; i < width / 2; i++) {
      char byte = number[i];
      number[i] = number[width - 1 - i];
      number[width - 1 - i] = byte;
    }
  }
}

/* Reads `count` elements, from `first` in C order, into the tensor from `target` on. */
static Status read_run(const Layout *layout, const char *items, int64_t first, int64_t count,
                       Tensor *tensor, int64_t target) {
  size_t size = layout->item_size;
  if (layout->dtype != DTYPE_STRING && !layout->is_fortran) {
    memcpy(tensor_at(tensor, target), items + (size_t)first * size, (size_t)count * size);
    return STATUS_OK;
  }
  for (int64_t i = 0; i < count && size > 0; i++) {
    const char *item = items + stored_position(layout, first + i) * size;
    if (layout->dtype == DTYPE_STRING) {
      TRY(read_string(layout, item, tensor, target + i));
    } else {
      memcpy(tensor_at(tensor, target + i), item, size);
    }
  }
  return STATUS_OK;
}

static void normalize(const Layout *layout, Tensor *tensor) {
  if (layout->is_big_endian && layout->dtype != DTYPE_STRING) {
    swap_byte_order(tensor);
  }
  tensor_normalize_bools(tensor);
}

/* Takes the header, and checks that all elements follow it. */
static Status take_layout(Bytes *bytes, Layout *out_layout) {
  TRY(take_header(bytes, out_layout));
  size_t needed = 0;
  if (__builtin_mul_overflow(shape_count(&out_layout->shape), out_layout->item_size, &needed) ||
      needed > bytes->size) {
    return status_invalid("the array is cut short: %zu bytes are too few for %s%s", bytes->size,
                          dtype_name(out_layout->dtype), shape_text(&out_layout->shape).text);
  }
  return STATUS_OK;
}

Status npy_decode(Bytes bytes, Tensor **out_tensor) {
  Layout layout;
  TRY(take_layout(&bytes, &layout));
  Tensor *tensor = NULL;
  TRY(tensor_create(layout.dtype, &layout.shape, &tensor));
  Status status = read_run(&layout, bytes.data, 0, tensor->count, tensor, 0);
  if (status) {
    tensor_release(tensor);
    return status;
  }
  normalize(&layout, tensor);
  *out_tensor = tensor;
  return STATUS_OK;
}

struct NpyMap {
  Bytes file;
  Bytes items;
  Layout layout;
  atomic_size_t touched; /* About how many bytes are resident. */
};

Status npy_map(Arena *arena, const char *path, NpyMap **out_map, DType *out_dtype,
               Shape *out_shape) {
  NpyMap *map;
  TRY(ARENA_NEW(arena, &map, 1));
  TRY(file_map(arena, path, &map->file));
  map->items = map->file;
  TRY(status_prefix(take_layout(&map->items, &map->layout), "cannot read '%s'", path));
  *out_map = map;
  *out_dtype = map->layout.dtype;
  *out_shape = map->layout.shape;
  return STATUS_OK;
}

/* Pages that were read count as the process's own until it lets go of them. */
static void note_touched(NpyMap *map, size_t bytes) {
  enum { MOST_RESIDENT = 32 << 20 };
  if (map->file.size > MOST_RESIDENT &&
      atomic_fetch_add(&map->touched, bytes) + bytes > MOST_RESIDENT) {
    madvise((void *)map->file.data, map->file.size, MADV_DONTNEED);
    atomic_store(&map->touched, 0);
  }
}

Status npy_map_rows(NpyMap *map, const int64_t *rows, Tensor *batch) {
  enum { MAPPED_BY_A_FAULT = 64 << 10 };
  const Layout *layout = &map->layout;
  int64_t width = shape_product(&layout->shape, 1, layout->shape.rank);
  for (int64_t i = 0; i < batch->shape.dims[0]; i++) {
    TRY(read_run(layout, map->items.data, rows[i] * width, width, batch, i * width));
    bool follows = i > 0 && rows[i] == rows[i - 1] + 1;
    note_touched(map, (size_t)width * layout->item_size + (follows ? 0 : MAPPED_BY_A_FAULT));
  }
  normalize(layout, batch);
  return STATUS_OK;
}

static size_t item_size_of(const Tensor *tensor) {
  if (tensor->dtype != DTYPE_STRING) {
    return tensor->element_size;
  }
  size_t longest = 1;
  for (int64_t i = 0; i < tensor->count; i++) {
    size_t size = string_bytes(tensor_object(tensor, i)).size;
    longest = size > longest ? size : longest;
  }
  return longest;
}

/* The first size takes at least `digits` characters. */
static void append_header(Buffer *buffer, DType dtype, const Shape *shape, size_t item_size,
                          int digits) {
  size_t start = buffer->size;
  buffer_append(buffer, magic, MAGIC_SIZE);
  buffer_append(buffer, "\1\0\0\0", 4); /* Version 1.0, and room for the length. */
  size_t dictionary = buffer->size;
  char order = dtype == DTYPE_STRING || item_size == 1 ? '|' : '<';
  buffer_format(buffer, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (", order,
                type_letters[dtype_stored(dtype)], item_size);
  for (int axis = 0; axis < shape->rank; axis++) {
    buffer_format(buffer, "%s%*lld", axis > 0 ? ", " : "", axis > 0 ? 0 : digits,
                  (long long)shape->dims[axis]);
  }
  buffer_append_string(buffer, shape->rank == 1 ? ",), }" : "), }");
  int padding = DATA_ALIGNMENT - 1 - (int)((buffer->size - start) % DATA_ALIGNMENT);
  buffer_format(buffer, "%*s\n", padding, "");
  if (!buffer->failed) {
    uint16_t length = (uint16_t)(buffer->size - dictionary);
    memcpy(buffer->data + dictionary - sizeof length, &length, sizeof length);
  }
}

void npy_encode_header(DType dtype, const Shape *shape, Buffer *buffer) {
  enum { MOST_DIGITS = 19 };
  append_header(buffer, dtype, shape, dtype_size(dtype), MOST_DIGITS);
}

static void append_padded(Buffer *buffer, Bytes text, size_t size) {
  static const char zeros[64];
  buffer_append(buffer, text.data, text.size);
  for (size_t done = text.size; done < size; done += sizeof zeros) {
    buffer_append(buffer, zeros, size - done < sizeof zeros ? size - done : sizeof zeros);
  }
}

Status npy_encode(const Tensor *tensor, Buffer *buffer) {
  if (!type_letters[dtype_stored(tensor->dtype)]) {
    return status_invalid("a .npy file cannot hold a %s", dtype_name(tensor->dtype));
  }
  size_t item_size = item_size_of(tensor);
  append_header(buffer, tensor->dtype, &tensor->shape, item_size, 0);
  if (tensor->dtype != DTYPE_STRING) {
    buffer_append(buffer, tensor->data, tensor_byte_size(tensor));
    return buffer_status(buffer);
  }
  for (int64_t i = 0; i < tensor->count && !buffer->failed; i++) {
    append_padded(buffer, string_bytes(tensor_object(tensor, i)), item_size);
  }
  return buffer_status(buffer);
}

Status npy_read(const char *path, Tensor **out_tensor) {
  Bytes content;
  TRY(file_read(path, &content));
  Status status = npy_decode(content, out_tensor);
  file_free(content);
  return status_prefix(status, "cannot read '%s'", path);
}

Status npy_write(const Tensor *tensor, const char *path) {
  Buffer buffer = {0};
  Status status = status_prefix(npy_encode(tensor, &buffer), "cannot write '%s'", path);
  if (!status) {
    status = file_write(path, buffer_bytes(&buffer));
  }
  buffer_free(&buffer);
  return status;
}
