/* Tells files from literals, and reads each as the tensor that it feeds. */
#include "feeds.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_AXES = 12 };

/* What the graph declares of the tensor that is fed. */
typedef struct {
  int32_t type;
  int32_t rank;
  int64_t sizes[MOST_AXES];
} Declared;

bool has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, extension) == 0;
}

static bool has_parts(const char *path) {
  return has_extension(path, ".npz") || has_extension(path, ".csv") || has_extension(path, ".tsv");
}

/* Cuts "FILE.npz:KEY" or "FILE.csv:HEADING" in two and gives the second, or else NULL. */
static const char *cut_key(char *path) {
  for (char *colon = strchr(path, ':'); colon; colon = strchr(colon + 1, ':')) {
    *colon = '\0';
    if (has_parts(path)) {
      return colon + 1;
    }
    *colon = ':';
  }
  return NULL;
}

static bool is_literal(const char *text, int32_t type) {
  whorl_tensor *literal;
  whorl_status *status = whorl_tensor_parse(type, text, &literal);
  whorl_status_free(status);
  whorl_tensor_free(literal);
  return !status;
}

/* What ends in .npy is a file. Anything else that could be meant as a string is one, such as the
 * path of a table that the model reads itself. */
static bool names_file(const char *text, const char *path, int32_t type) {
  const char *dot = strrchr(text, '.');
  struct stat facts;
  return (dot && strcmp(dot, ".npy") == 0) ||
         (!is_literal(text, type) && (has_parts(path) || stat(path, &facts) == 0));
}

static whorl_status *load(const char *path, const char *key, const char *name,
                          const Declared *declared, whorl_tensor **out_tensor) {
  whorl_status *status =
      whorl_tensor_load_as(path, key, declared->type, declared->rank, declared->sizes, out_tensor);
  if (!key && whorl_status_code(status) == WHORL_NOT_FOUND && has_extension(path, ".npz")) {
    whorl_status_free(status); /* Of several arrays, take the one that is named like the feed. */
    return load(path, name, name, declared, out_tensor);
  }
  return status;
}

/* Sets `out_tensor` to NULL if the value is a literal. */
static whorl_status *read_file(const Argument *argument, const whorl_graph *graph,
                               whorl_tensor **out_tensor) {
  if (argument->option == OPTION_FEED_BYTES) {
    return whorl_tensor_load_bytes(argument->rest, out_tensor);
  }
  Declared declared = {.rank = WHORL_UNKNOWN};
  whorl_status_free(whorl_graph_tensor_type(graph, argument->text, &declared.type, &declared.rank,
                                            declared.sizes, MOST_AXES));
  size_t size = strlen(argument->rest) + 1;
  char *path = memcpy(allocate_or_exit(size, 1), argument->rest, size);
  const char *key = cut_key(path);
  *out_tensor = NULL;
  whorl_status *status = names_file(argument->rest, path, declared.type)
                             ? load(path, key, argument->text, &declared, out_tensor)
                             : NULL;
  free(path);
  return status;
}

bool add_feed(whorl_step *step, const Argument *feed, const whorl_graph *graph) {
  whorl_tensor *tensor;
  if (!succeeded(read_file(feed, graph, &tensor))) {
    return false;
  }
  if (tensor) {
    whorl_step_feed(step, feed->text, tensor);
  } else {
    whorl_step_feed_literal(step, feed->text, feed->rest);
  }
  whorl_tensor_free(tensor);
  return true;
}

void note_fed_paths(const Arguments *step, const whorl_graph *graph) {
  for (const Argument *feed = step->items; feed < step->items + step->count; feed++) {
    int32_t type = WHORL_NO_TYPE;
    struct stat facts;
    if (feed->option == OPTION_FEED && stat(feed->rest, &facts) == 0 && S_ISREG(facts.st_mode)) {
      whorl_status_free(whorl_graph_tensor_type(graph, feed->text, &type, NULL, NULL, 0));
    }
    if (type == WHORL_STRING && !names_file(feed->rest, feed->rest, type)) {
      fprintf(stderr, "  '%s' was fed as text; --feed-bytes feeds a file's content\n", feed->rest);
    }
  }
}

whorl_tensor *read_value(const Argument *argument, const whorl_graph *graph) {
  whorl_tensor *tensor = NULL;
  int32_t type;
  if (succeeded(whorl_graph_tensor_type(graph, argument->text, &type, NULL, NULL, 0)) &&
      succeeded(read_file(argument, graph, &tensor)) && !tensor) {
    succeeded(whorl_tensor_parse(type, argument->rest, &tensor));
  }
  return tensor;
}
