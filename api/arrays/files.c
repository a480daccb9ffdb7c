/* The functions of whorl/tensor.h that read and write files, and pick a format for each. */
#include "api/arrays/csv.h"
#include "api/arrays/npz.h"
#include "api/public/handles.h"
#include "compat/files/file.h"
#include "compat/files/npy.h"

static bool starts_with(Bytes bytes, const char *magic) {
  return bytes.size >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

/* A table has no rank of its own. With none wanted, it loses its axes of size 1 as in
 * numpy.loadtxt.
 */
static Status fit_table(const Shape *table, const Shape *wanted, Shape *out_shape) {
  int64_t rows = table->dims[0];
  int64_t columns = table->dims[1];
  int rank = wanted->rank == UNKNOWN ? (rows != 1) + (columns != 1) : wanted->rank;
  *out_shape = rank == 0   ? SHAPE_SCALAR
               : rank == 1 ? SHAPE(rows * columns)
               : rank == 2 ? *table
                           : *wanted;
  if (rank > 2) {
    out_shape->dims[0] = rows;
  }
  if (shape_count(out_shape) != rows * columns || (rank == 1 && rows != 1 && columns != 1)) {
    Status status =
        status_invalid("a table of %lld rows and %lld columns does not fit the shape %s",
                       (long long)rows, (long long)columns, shape_text(wanted).text);
    return columns == 2
               ? status_note(status,
                             "if it is one column with decimal commas, save it with decimal points")
               : status;
  }
  return STATUS_OK;
}

static Status decode_table(Bytes content, const char *key, const Type *wanted,
                           Tensor **out_tensor) {
  Tensor *matrix;
  Environment environment = environment_enter();
  Status status = csv_decode(content, key, wanted->dtype ? wanted->dtype : DTYPE_FLOAT32, &matrix);
  environment_leave(&environment);
  TRY(status);
  Shape shape;
  status = fit_table(&matrix->shape, &wanted->shape, &shape);
  status = status ? status : tensor_view(matrix, 0, &shape, out_tensor);
  tensor_release(matrix);
  return status;
}

static Status load(const char *path, const char *key, const Type *wanted, Tensor **out_tensor) {
  TRY(require_argument(path, "the path"));
  bool is_table = path_has_extension(path, ".csv") || path_has_extension(path, ".tsv");
  if (!is_table && !path_has_extension(path, ".npz")) {
    return key ? status_invalid("'%s' is read as a .npy file, which has no part '%s'", path, key)
               : npy_read(path, out_tensor);
  }
  Bytes content;
  TRY(file_read(path, &content));
  /* The first release wrote .npy under any name. */
  Status status = starts_with(content, "\x93NUMPY") && !key ? npy_decode(content, out_tensor)
                  : is_table ? decode_table(content, key, wanted, out_tensor)
                             : npz_decode(content, key, out_tensor);
  file_free(content);
  return status_prefix(status, "cannot read '%s'", path);
}

whorl_status *whorl_tensor_load_as(const char *path, const char *key, int32_t type, int32_t rank,
                                   const int64_t *sizes, whorl_tensor **out_tensor) {
  Tensor *tensor = NULL;
  Type wanted = {(DType)type};
  Status status = shape_from_caller(rank, sizes, &wanted.shape);
  status = status ? status : load(path, key, &wanted, &tensor);
  *out_tensor = status ? NULL : public_tensor(tensor);
  return public_status(status);
}

whorl_status *whorl_tensor_load(const char *path, whorl_tensor **out_tensor) {
  return whorl_tensor_load_as(path, NULL, WHORL_NO_TYPE, WHORL_UNKNOWN, NULL, out_tensor);
}

/* Spends the buffer, which `status` says whether to write. */
static Status write_encoded(Status status, Buffer *content, const char *path) {
  status = status ? status_prefix(status, "cannot write '%s'", path)
                  : file_write(path, buffer_bytes(content));
  buffer_free(content);
  return status;
}

static Status save_archive(Tensor *const *tensors, const char *const *keys, int count,
                           const char *path) {
  TRY(require_argument(path, "the path"));
  TRY(require_names(keys, count, "`keys`"));
  TRY(require_argument(count > 0 ? tensors : NULL, "the array of tensors"));
  for (int i = 0; i < count; i++) {
    TRY(require_argument(tensors[i], "a tensor"));
  }
  Buffer content = {0};
  return write_encoded(npz_encode(tensors, keys, count, &content), &content, path);
}

whorl_status *whorl_tensors_save(const whorl_tensor *const *tensors, const char *const *keys,
                                 int32_t count, const char *path) {
  return public_status(save_archive((Tensor *const *)tensors, keys, count, path));
}

static Status save(Tensor *tensor, const char *path) {
  TRY(require_argument(tensor, "the tensor"));
  TRY(require_argument(path, "the path"));
  if (path_has_extension(path, ".npz")) {
    return save_archive(&tensor, (const char *[]){"arr_0"}, 1, path);
  }
  if (!path_has_extension(path, ".csv") && !path_has_extension(path, ".tsv")) {
    return npy_write(tensor, path);
  }
  Buffer content = {0};
  Environment environment = environment_enter();
  Status status = csv_encode(tensor, path_has_extension(path, ".csv") ? ',' : '\t', &content);
  environment_leave(&environment);
  return write_encoded(status, &content, path);
}

whorl_status *whorl_tensor_save(const whorl_tensor *tensor, const char *path) {
  return public_status(save(internal_tensor(tensor), path));
}

static Status load_bytes(const char *path, Tensor **out_tensor) {
  TRY(require_argument(path, "the path"));
  Bytes content;
  TRY(file_read(path, &content));
  Status status = tensor_create_string(content, out_tensor);
  file_free(content);
  return status;
}

whorl_status *whorl_tensor_load_bytes(const char *path, whorl_tensor **out_tensor) {
  Tensor *tensor = NULL;
  Status status = load_bytes(path, &tensor);
  *out_tensor = status ? NULL : public_tensor(tensor);
  return public_status(status);
}
