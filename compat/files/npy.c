/* Reads and writes .npy files: a magic word, a version, a Python dict that describes the array,
 * and its elements. */
#include "compat/files/npy.h"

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

static Status read_elements(const Layout *layout, const char *items, Tensor *tensor) {
  size_t size = layout->item_size;
  if (layout->dtype == DTYPE_STRING) {
    for (int64_t i = 0; i < tensor->count && size > 0; i++) {
      TRY(read_string(layout, items + stored_position(layout, i) * size, tensor, i));
    }
    return STATUS_OK;
  }
  if (layout->is_fortran) {
    for (int64_t i = 0; i < tensor->count; i++) {
      memcpy(tensor_at(tensor, i), items + stored_position(layout, i) * size, size);
    }
  } else {
    memcpy(tensor->data, items, tensor_byte_size(tensor));
  }
  if (layout->is_big_endian) {
    swap_byte_order(tensor);
  }
  tensor_normalize_bools(tensor);
  return STATUS_OK;
}

Status npy_decode(Bytes bytes, Tensor **out_tensor) {
  Layout layout;
  TRY(take_header(&bytes, &layout));
  size_t needed = 0;
  if (__builtin_mul_overflow(shape_count(&layout.shape), layout.item_size, &needed) ||
      needed > bytes.size) {
    return status_invalid("the array is cut short: %zu bytes are too few for %s%s", bytes.size,
                          dtype_name(layout.dtype), shape_text(&layout.shape).text);
  }
  Tensor *tensor = NULL;
  TRY(tensor_create(layout.dtype, &layout.shape, &tensor));
  Status status = read_elements(&layout, bytes.data, tensor);
  if (status) {
    tensor_release(tensor);
    return status;
  }
  *out_tensor = tensor;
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

static void append_header(Buffer *buffer, const Tensor *tensor, size_t item_size) {
  size_t start = buffer->size;
  buffer_append(buffer, magic, MAGIC_SIZE);
  buffer_append(buffer, "\1\0\0\0", 4); /* Version 1.0, and room for the length. */
  size_t dictionary = buffer->size;
  char order = tensor->dtype == DTYPE_STRING || item_size == 1 ? '|' : '<';
  buffer_format(buffer, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (", order,
                type_letters[dtype_stored(tensor->dtype)], item_size);
  for (int axis = 0; axis < tensor->shape.rank; axis++) {
    buffer_format(buffer, "%s%lld", axis > 0 ? ", " : "", (long long)tensor->shape.dims[axis]);
  }
  buffer_append_string(buffer, tensor->shape.rank == 1 ? ",), }" : "), }");
  int padding = DATA_ALIGNMENT - 1 - (int)((buffer->size - start) % DATA_ALIGNMENT);
  buffer_format(buffer, "%*s\n", padding, "");
  if (!buffer->failed) {
    uint16_t length = (uint16_t)(buffer->size - dictionary);
    memcpy(buffer->data + dictionary - sizeof length, &length, sizeof length);
  }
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
  append_header(buffer, tensor, item_size);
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
