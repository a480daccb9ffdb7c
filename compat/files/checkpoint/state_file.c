/* Reads and updates a folder's list of checkpoints. */
#include <string.h>
#include <time.h>

#include "compat/files/checkpoint/checkpoint_layout.h"
#include "compat/files/text/text_format.h"

typedef struct {
  Buffer buffer;
  Unpacker unpacker;
  Pb__CheckpointState *message;
} StateFile;

static void free_state_file(void *subject) {
  StateFile *file = subject;
  buffer_free(&file->buffer);
  unpacker_free(&file->unpacker);
}

/* Leaves `*out_file` NULL if there is none. */
static Status read_state_file(Arena *arena, const char *path, StateFile **out_file) {
  const Descriptor *descriptor = &pb__checkpoint_state__descriptor;
  if (path_kind(path) != PATH_FILE) {
    return STATUS_OK;
  }
  Bytes text;
  TRY(file_read_into(arena, path, &text));
  TRY(ARENA_NEW(arena, out_file, 1));
  StateFile *file = *out_file;
  TRY(arena_defer(arena, free_state_file, file));
  TRY(status_prefix(text_parse(text, &descriptor, 1, &file->buffer), "'%s'", path));
  return message_unpack(&file->unpacker, descriptor, buffer_bytes(&file->buffer), &file->message);
}

Status state_file_path(Arena *arena, const char *prefix, const char **out_path) {
  return arena_format(arena, out_path, "%.*scheckpoint", (int)(path_last_part(prefix) - prefix),
                      prefix);
}

/* The file often gives a path on another machine, or from another working directory. So a path
 * counts from where it names this folder or one inside it, and failing that an absolute one counts
 * by its last part. None leads out of the folder. */
static Status find_in_folder(Arena *arena, const char *folder, char *named,
                             const char **out_prefix) {
  for (char *slash = strchr(named, '\\'); slash; slash = strchr(slash, '\\')) {
    *slash = '/';
  }
  const char *resolved = NULL;
  TRY(path_resolve(arena, folder, &resolved));
  bool is_foreign = named[0] == '/' || strchr(named, ':') || strstr(named, "../");
  Bytes passed = {"", 0};
  for (const char *rest = named;; rest += passed.size + 1) {
    const char *inner = NULL;
    TRY(arena_format(arena, out_prefix, "%s/%s", folder, rest));
    TRY(path_folder(arena, *out_prefix, &inner));
    bool is_last = !strchr(rest, '/');
    bool is_inside = is_last ? is_foreign : *rest != '/' && path_kind(inner) == PATH_FOLDER;
    if (!strstr(rest, "../") &&
        (is_inside || bytes_equal_string(passed, path_last_part(resolved)))) {
      return STATUS_OK;
    }
    if (is_last) {
      return arena_format(arena, out_prefix, "%s/%s", folder, named);
    }
    passed = (Bytes){rest, strcspn(rest, "/")};
  }
}

Status state_file_latest(Arena *arena, const char *folder, const char **out_prefix) {
  const char *path = NULL;
  StateFile *file = NULL;
  *out_prefix = NULL;
  TRY(arena_format(arena, &path, "%s/checkpoint", folder));
  TRY(read_state_file(arena, path, &file));
  char *named = file ? file->message->model_checkpoint_path : NULL;
  return named && *named ? find_in_folder(arena, folder, named, out_prefix) : STATUS_OK;
}

/* Moves `name` to the end of the list, or adds it there. Times stay beside their paths. */
static Status put_last(Arena *arena, Pb__CheckpointState *state, char *name) {
  size_t old_count = state->n_all_model_checkpoint_paths;
  bool has_times = old_count > 0 && state->n_all_model_checkpoint_timestamps == old_count;
  char **paths;
  double *times;
  size_t count = 0;
  TRY(ARENA_NEW(arena, &paths, old_count + 1));
  TRY(ARENA_NEW(arena, &times, old_count + 1));
  for (size_t i = 0; i < old_count; i++) {
    if (strcmp(path_last_part(state->all_model_checkpoint_paths[i]), name) != 0) {
      times[count] = has_times ? state->all_model_checkpoint_timestamps[i] : 0;
      paths[count++] = state->all_model_checkpoint_paths[i];
    }
  }
  times[count] = (double)time(NULL);
  paths[count++] = state->model_checkpoint_path = name;
  state->all_model_checkpoint_paths = paths;
  state->n_all_model_checkpoint_paths = count;
  state->all_model_checkpoint_timestamps = times;
  state->n_all_model_checkpoint_timestamps = has_times ? count : 0;
  return STATUS_OK;
}

Status state_file_update(Arena *arena, const char *prefix) {
  const char *path = NULL;
  StateFile *file = NULL;
  TRY(state_file_path(arena, prefix, &path));
  Status status = read_state_file(arena, path, &file);
  if (status_code(status) == CODE_INVALID_ARGUMENT) {
    status_free(status); /* It is some other file of that name. */
    return STATUS_OK;
  }
  if (status || !file || !*file->message->model_checkpoint_path) {
    return status;
  }
  TRY(put_last(arena, file->message, field_of_string(path_last_part(prefix))));
  file->buffer.size = 0;
  TRY(text_print(&file->message->base, &file->buffer));
  return file_write(path, buffer_bytes(&file->buffer));
}
