/* A file may hold any names, but Whorl gives no new node one that TensorFlow refuses. */
#include "functions/graph/node_name.h"

#include <ctype.h>
#include <string.h>

#include "functions/graph/graph.h"

Status node_name_check(const char *name) {
  static const char ALLOWED[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/>";
  if (*name && !strchr("_-/>", *name) && name[strspn(name, ALLOWED)] == '\0') {
    return STATUS_OK;
  }
  return status_invalid("'%s' cannot name a node: use letters, digits and ._-/>, and start with a "
                        "letter or a digit",
                        name);
}

Bytes name_without_number(const char *name) {
  const char *mark = strrchr(name, '_');
  bool is_numbered = mark && mark[1 + strspn(mark + 1, "0123456789")] == '\0';
  return (Bytes){name, is_numbered ? (size_t)(mark - name) : strlen(name)};
}

Status default_key(Arena *arena, const char *name, const char **out_key) {
  TensorName parts = tensor_name_parse(name);
  TRY(arena_string(arena, parts.index == 0 ? parts.node : bytes_of_string(name), out_key));
  for (char *letter = (char *)*out_key; *letter; letter++) {
    *letter = isalnum((unsigned char)*letter) ? *letter : '_';
  }
  return STATUS_OK;
}

Bytes function_short_name(const char *name) {
  static const char TRACED[] = "__inference_";
  const char *fingerprint = strstr(name, FINGERPRINT_MARK);
  if (strncmp(name, TRACED, strlen(TRACED)) == 0 &&
      name_without_number(name).size > strlen(TRACED)) {
    return name_without_number(name + strlen(TRACED));
  }
  return fingerprint && fingerprint > name ? (Bytes){name, (size_t)(fingerprint - name)}
                                           : bytes_of_string(name);
}
