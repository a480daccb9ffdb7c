/* What a binding needs to know of the op table. */
#include "api/public/handles.h"

whorl_status *whorl_list_ops(whorl_tensor **out_names) {
  const char *names[OP_COUNT];
  int64_t count = 0;
  for (Op op = 0; op < OP_COUNT; op++) {
    if (op_name(op)[0] != '_') {
      names[count++] = op_name(op);
    }
  }
  return whorl_tensor_create_strings(1, &count, names, NULL, out_names);
}

const char *whorl_op_attr_kind(const char *op, const char *attr) {
  const OpDefinition *definition = op && attr ? op_find(op) : NULL;
  for (int i = 0; definition && i < definition->attr_count; i++) {
    if (strcmp(definition->attrs[i].name, attr) == 0) {
      return attr_kind_name(definition->attrs[i].kind, definition->attrs[i].is_list);
    }
  }
  return "";
}
