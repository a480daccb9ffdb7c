/* Each op asks the sandbox for the path to use, and uses no other. Their shape rules have passed.
 */
#include "api/session/file_ops.h"

#include <stdlib.h>

#include "compat/files/records.h"

typedef struct {
  Sandbox *sandbox;
  Arena arena;
  const Node *node;
  Tensor *const *inputs;
  Tensor **outputs;
} FileOp;

enum { PATH, NAMES, SLICES };

static Bytes text_at(const FileOp *op, int input, int64_t index) {
  return string_bytes(tensor_object(op->inputs[input], index));
}

static Status find_file(FileOp *op, Access access, const char **out_path) {
  return sandbox_find_file(op->sandbox, &op->arena, text_at(op, PATH, 0), access, out_path);
}

static Status read_file(FileOp *op) {
  const char *path = NULL;
  Bytes content;
  TRY(find_file(op, ACCESS_READ, &path));
  TRY(file_read_into(&op->arena, path, &content));
  return tensor_create_string(content, &op->outputs[0]);
}

static Status read_records(FileOp *op) {
  const char *path = NULL;
  TRY(find_file(op, ACCESS_READ, &path));
  int64_t offset = tensor_get_integer(op->inputs[1], 0);
  RecordFormat format = attrs_bool(op->node->attrs, "lines") ? RECORDS_LINES : RECORDS_TFRECORD;
  TRY(records_read(path, format, &offset, &op->outputs[0]));
  return tensor_create_from(DTYPE_INT64, &SHAPE_SCALAR, &offset, &op->outputs[1]);
}

static int compare_paths(const void *left, const void *right) {
  return strcmp(((const Bytes *)left)->data, ((const Bytes *)right)->data);
}

static Status match_files(FileOp *op) {
  NameArray paths = {0};
  for (int64_t i = 0; i < op->inputs[PATH]->count; i++) {
    TRY(sandbox_match(op->sandbox, &op->arena, text_at(op, PATH, i), &paths));
  }
  Bytes *names;
  TRY(ARENA_NEW(&op->arena, &names, paths.count));
  for (int i = 0; i < paths.count; i++) {
    names[i] = bytes_of_string(paths.items[i]);
  }
  qsort(names, (size_t)paths.count, sizeof *names, compare_paths);
  return tensor_create_strings(names, paths.count, &op->outputs[0]);
}

static Status make_folder_of(FileOp *op, const char *path) {
  const char *folder;
  TRY(path_folder(&op->arena, path, &folder));
  return folder_make_all(&op->arena, folder);
}

static Status write_file(FileOp *op) {
  const char *path = NULL;
  TRY(find_file(op, ACCESS_WRITE, &path));
  TRY(make_folder_of(op, path));
  return file_write(path, text_at(op, 1, 0));
}

static Status restore(FileOp *op) {
  Sandbox *sandbox = op->sandbox;
  const char *prefix = NULL;
  TRY(sandbox_find_checkpoint(sandbox, &op->arena, text_at(op, PATH, 0), ACCESS_READ, &prefix));
  if (!sandbox->open || !checkpoint_is_current(sandbox->open, prefix)) {
    checkpoint_close(sandbox->open);
    sandbox->open = NULL;
    TRY(checkpoint_open(prefix, &sandbox->open));
  }
  for (int i = 0; i < op->node->output_count; i++) {
    Bytes slice = op->node->input_count > SLICES ? text_at(op, SLICES, i) : bytes_of_string("");
    TRY(checkpoint_read(sandbox->open, text_at(op, NAMES, i), slice, op->node->types[i].dtype,
                        &op->outputs[i]));
  }
  return STATUS_OK;
}

typedef struct {
  ARRAY_OF(KeyedTensor) tensors;
  Table keys;
} Entries;

static Status add_entry(FileOp *op, Entries *entries, Bytes key, const Tensor *tensor) {
  const char *name;
  TRY(arena_string(&op->arena, key, &name));
  if (key.size == 0 || strlen(name) != key.size || table_get(&entries->keys, key)) {
    return status_invalid("the name '%s' is empty, holds a NUL or is given twice", name);
  }
  TRY(table_set(&op->arena, &entries->keys, bytes_of_string(name), name));
  return ARRAY_PUSH(&op->arena, &entries->tensors, (KeyedTensor){name, tensor});
}

static Status write_entries(FileOp *op, const char *prefix, CheckpointFormat format,
                            const Entries *entries) {
  TRY(make_folder_of(op, prefix));
  return checkpoint_write(prefix, format, entries->tensors.items, entries->tensors.count);
}

static Status save(FileOp *op) {
  const char *prefix = NULL;
  TRY(sandbox_find_checkpoint(op->sandbox, &op->arena, text_at(op, PATH, 0), ACCESS_WRITE,
                              &prefix));
  int first = op->node->op == OP_Save ? SLICES : SLICES + 1;
  Entries entries = {0};
  for (int i = 0; first + i < op->node->input_count; i++) {
    if (first > SLICES && text_at(op, SLICES, i).size > 0) {
      return status_error(CODE_UNIMPLEMENTED, "Whorl cannot save '%s' as a slice of a variable",
                          text_at(op, NAMES, i).data);
    }
    TRY(add_entry(op, &entries, text_at(op, NAMES, i), op->inputs[first + i]));
  }
  return write_entries(op, prefix, op->node->op == OP_SaveV2 ? CHECKPOINT_BUNDLE : CHECKPOINT_V1,
                       &entries);
}

static void close_checkpoint(void *checkpoint) {
  checkpoint_close(checkpoint);
}

static Status add_shard(FileOp *op, const char *prefix, Entries *entries, NameArray *files) {
  Checkpoint *shard;
  Status status = checkpoint_open(prefix, &shard);
  if (status_code(status) == CODE_NOT_FOUND && attrs_bool(op->node->attrs, "allow_missing_files")) {
    status_free(status);
    return STATUS_OK;
  }
  TRY(status);
  TRY(arena_defer(&op->arena, close_checkpoint, shard));
  for (int i = 0; i < checkpoint_count(shard); i++) {
    const StoredTensor *stored = checkpoint_at(shard, i);
    Bytes key = bytes_of_string(stored->key);
    Tensor *tensor;
    TRY(checkpoint_read(shard, key, bytes_of_string(""), stored->dtype, &tensor));
    TRY(arena_adopt_tensor(&op->arena, tensor));
    TRY(add_entry(op, entries, key, tensor));
  }
  return checkpoint_list_files(&op->arena, prefix, files);
}

/* The shards are consumed, so they too must be the model's to write. */
static Status merge(FileOp *op) {
  const char *whole = NULL;
  TRY(sandbox_find_checkpoint(op->sandbox, &op->arena, text_at(op, 1, 0), ACCESS_WRITE, &whole));
  Entries entries = {0};
  NameArray spent = {0};
  for (int64_t i = 0; i < op->inputs[PATH]->count; i++) {
    const char *prefix = NULL;
    TRY(sandbox_find_checkpoint(op->sandbox, &op->arena, text_at(op, PATH, i), ACCESS_WRITE,
                                &prefix));
    TRY(add_shard(op, prefix, &entries, strcmp(prefix, whole) == 0 ? &(NameArray){0} : &spent));
  }
  TRY(write_entries(op, whole, CHECKPOINT_BUNDLE, &entries));
  for (int i = 0; i < spent.count; i++) {
    const char *folder;
    TRY(path_folder(&op->arena, spent.items[i], &folder));
    file_remove(spent.items[i]);
    if (attrs_bool(op->node->attrs, "delete_old_dirs") && strstr(path_last_part(folder), "_temp")) {
      folder_remove(folder);
    }
  }
  return STATUS_OK;
}

static Status carry_out(FileOp *op) {
  switch (op->node->op) {
  case OP_ReadRecords:
    return read_records(op);
  case OP_MatchingFiles:
    return match_files(op);
  case OP_WriteFile:
    return write_file(op);
  case OP_Restore:
  case OP_RestoreSlice:
  case OP_RestoreV2:
    return restore(op);
  case OP_Save:
  case OP_SaveSlices:
  case OP_SaveV2:
    return save(op);
  case OP_MergeV2Checkpoints:
    return merge(op);
  default:
    return read_file(op);
  }
}

Status run_file_op(Sandbox *sandbox, const Node *node, Tensor *const *inputs, Tensor **outputs) {
  FileOp op = {sandbox, .node = node, .inputs = inputs, .outputs = outputs};
  pthread_mutex_lock(&sandbox->lock);
  Status status = carry_out(&op);
  pthread_mutex_unlock(&sandbox->lock);
  arena_free(&op.arena);
  return status;
}
