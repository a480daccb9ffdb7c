/* Describes the rows of the op table as OpDefs, for clients of TensorFlow's C API. */
#include "compat/files/proto/attr_message.h"
#include "compat/files/proto/graph_file.h"

static const char *const kind_names[] = {
    [ATTR_INT] = "int",       [ATTR_FLOAT] = "float",   [ATTR_BOOL] = "bool",
    [ATTR_TYPE] = "type",     [ATTR_STRING] = "string", [ATTR_SHAPE] = "shape",
    [ATTR_TENSOR] = "tensor", [ATTR_FUNCTION] = "func"};

static void describe_argument(const OpDefinition *definition, const ArgumentDefinition *argument,
                              Pb__ArgDef *message) {
  message->name = field_of_string(argument->name);
  message->type = (Pb__DataType)argument->dtype;
  message->is_ref = argument->is_reference;
  if (argument->count_attr >= 0) {
    message->number_attr = field_of_string(definition->attrs[argument->count_attr].name);
  }
  if (argument->type_attr >= 0) {
    const AttrDefinition *attr = &definition->attrs[argument->type_attr];
    char **field = attr->is_list ? &message->type_list_attr : &message->type_attr;
    *field = field_of_string(attr->name);
  }
}

static Status describe_arguments(Arena *arena, const OpDefinition *definition, Arguments arguments,
                                 Pb__ArgDef ***out_messages, size_t *out_count) {
  *out_count = (size_t)arguments.count;
  TRY(message_new_list(arena, &pb__arg_def__descriptor, *out_count, out_messages));
  for (int i = 0; i < arguments.count; i++) {
    describe_argument(definition, &arguments.items[i], (*out_messages)[i]);
  }
  return STATUS_OK;
}

static Status describe_attr(Arena *arena, const AttrDefinition *attr, Pb__AttrDef *message) {
  const char *kind = kind_names[attr->kind];
  if (attr->is_list) {
    TRY(arena_format(arena, &kind, "list(%s)", kind));
  }
  message->name = field_of_string(attr->name);
  message->type = field_of_string(kind);
  return attr->fallback ? attr_to_message(arena, attr->fallback, &message->default_value)
                        : STATUS_OK;
}

static Status describe_op(Arena *arena, const OpDefinition *definition, Pb__OpDef *message) {
  message->name = field_of_string(definition->name);
  message->is_stateful = definition->effects != PURE;
  TRY(describe_arguments(arena, definition, definition->inputs, &message->input_arg,
                         &message->n_input_arg));
  TRY(describe_arguments(arena, definition, definition->outputs, &message->output_arg,
                         &message->n_output_arg));
  message->n_attr = (size_t)definition->attr_count;
  TRY(message_new_list(arena, &pb__attr_def__descriptor, message->n_attr, &message->attr));
  for (int i = 0; i < definition->attr_count; i++) {
    TRY(describe_attr(arena, &definition->attrs[i], message->attr[i]));
  }
  return STATUS_OK;
}

Status op_encode(const OpDefinition *definition, Buffer *buffer) {
  Arena arena = {0};
  Pb__OpDef message = PB__OP_DEF__INIT;
  Status status = describe_op(&arena, definition, &message);
  if (!status) {
    status = message_pack(&message.base, buffer);
  }
  arena_free(&arena);
  return status;
}

static Status encode_op_list(Arena *arena, Buffer *buffer) {
  Pb__OpList list = PB__OP_LIST__INIT;
  TRY(message_new_list(arena, &pb__op_def__descriptor, OP_COUNT, &list.op));
  for (int op = 0; op < OP_COUNT; op++) {
    const OpDefinition *definition = op_definition((Op)op);
    if (definition->form != FORM_INTERNAL) {
      TRY(describe_op(arena, definition, list.op[list.n_op++]));
    }
  }
  return message_pack(&list.base, buffer);
}

Status op_list_encode(Buffer *buffer) {
  Arena arena = {0};
  Status status = encode_op_list(&arena, buffer);
  arena_free(&arena);
  return status;
}
