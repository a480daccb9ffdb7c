/* A file may hold any names, but Whorl gives no new node one that TensorFlow refuses. */
#include "functions/graph/node_name.h"

#include <string.h>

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
