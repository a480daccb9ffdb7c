/* Writes GraphDefs and their parts. Each is first built as messages that borrow from the graph,
 * in an arena that lasts for the call, and then packed or printed. */
#include "compat/files/file.h"
#include "compat/files/proto/attr_message.h"
#include "compat/files/proto/graph_file.h"
#include "compat/files/proto/tensor_message.h"
#include "compat/files/text/text_format.h"

static Status write_node(Arena *arena, const GraphNode *node, Pb__NodeDef *message) {
  message->name = field_of_string(node->name);
  message->op = field_of_string(node->op);
  message->device = field_of_string(node->device);
  message->input = (char **)node->inputs;
  message->n_input = (size_t)node->input_count;
  Status status = attrs_to_entries(arena, node->attrs, &message->attr, &message->n_attr);
  return status_prefix(status, "node '%s'", node->name);
}

static Status write_body(Arena *arena, const GraphBody *body, Pb__NodeDef ***out_nodes,
                         size_t *out_count) {
  *out_count = (size_t)body->nodes.count;
  TRY(message_new_list(arena, &pb__node_def__descriptor, *out_count, out_nodes));
  for (int i = 0; i < body->nodes.count; i++) {
    TRY(write_node(arena, body->nodes.items[i], (*out_nodes)[i]));
  }
  return STATUS_OK;
}

/* TensorFlow's runtime reads what a handle holds from attributes, and its Python from this field.
 */
static Status write_handle_data(Arena *arena, Attrs attrs, Pb__ArgDef *message) {
  const Attr *dtypes = attrs_find(attrs, "_handle_dtypes");
  const Attr *shapes = attrs_find(attrs, "_handle_shapes");
  if (!dtypes || !shapes || dtypes->kind != ATTR_TYPE || shapes->kind != ATTR_SHAPE ||
      !dtypes->is_list || !shapes->is_list || dtypes->count != 1 || shapes->count != 1) {
    return STATUS_OK;
  }
  message->n_handle_data = 1;
  TRY(message_new_list(arena, &pb__handle_data__descriptor, 1, &message->handle_data));
  message->handle_data[0]->dtype = (Pb__DataType)dtypes->dtypes[0];
  return shape_to_message(arena, &shapes->shapes[0], &message->handle_data[0]->shape);
}

static Status write_arguments(Arena *arena, const GraphArgument *arguments, int count,
                              Pb__ArgDef ***out_messages, size_t *out_count) {
  *out_count = (size_t)count;
  TRY(message_new_list(arena, &pb__arg_def__descriptor, *out_count, out_messages));
  for (int i = 0; i < count; i++) {
    Pb__ArgDef *message = (*out_messages)[i];
    message->name = field_of_string(arguments[i].name);
    message->type = (Pb__DataType)arguments[i].dtype;
    message->type_attr = field_of_string(arguments[i].type_attr);
    message->number_attr = field_of_string(arguments[i].number_attr);
    message->type_list_attr = field_of_string(arguments[i].type_list_attr);
    TRY(write_handle_data(arena, arguments[i].attrs, message));
  }
  return STATUS_OK;
}

static Status write_signature(Arena *arena, const GraphFunction *function, Pb__OpDef *message) {
  message->name = field_of_string(function->name);
  message->is_stateful = function->is_stateful;
  TRY(write_arguments(arena, function->parameters.items, function->parameters.count,
                      &message->input_arg, &message->n_input_arg));
  TRY(write_arguments(arena, function->results.items, function->results.count, &message->output_arg,
                      &message->n_output_arg));
  message->n_attr = (size_t)function->declared_attrs.count;
  TRY(message_new_list(arena, &pb__attr_def__descriptor, message->n_attr, &message->attr));
  for (size_t i = 0; i < message->n_attr; i++) {
    const GraphAttrDeclaration *declaration = &function->declared_attrs.items[i];
    message->attr[i]->name = field_of_string(declaration->name);
    message->attr[i]->type = field_of_string(declaration->kind);
    if (declaration->fallback) {
      TRY(attr_to_message(arena, declaration->fallback, &message->attr[i]->default_value));
    }
  }
  message->n_control_output = (size_t)function->control_results.count;
  TRY(ARENA_NEW(arena, &message->control_output, message->n_control_output));
  for (size_t i = 0; i < message->n_control_output; i++) {
    message->control_output[i] = field_of_string(function->control_results.items[i].name);
  }
  return STATUS_OK;
}

static Status write_results(Arena *arena, const GraphFunction *function, Pb__FunctionDef *message) {
  const Descriptor *descriptor = &pb__name_entry__descriptor;
  TRY(message_new_list(arena, descriptor, (size_t)function->results.count, &message->ret));
  for (int i = 0; i < function->results.count; i++) {
    const GraphArgument *result = &function->results.items[i];
    if (result->value) {
      Pb__NameEntry *entry = message->ret[message->n_ret++];
      entry->key = field_of_string(result->name);
      entry->value = field_of_string(result->value);
    }
  }
  message->n_control_ret = (size_t)function->control_results.count;
  TRY(message_new_list(arena, descriptor, message->n_control_ret, &message->control_ret));
  for (size_t i = 0; i < message->n_control_ret; i++) {
    message->control_ret[i]->key = field_of_string(function->control_results.items[i].name);
    message->control_ret[i]->value = field_of_string(function->control_results.items[i].node);
  }
  return STATUS_OK;
}

static Status write_annotations(Arena *arena, const GraphFunction *function,
                                Pb__FunctionDef *message) {
  TRY(ARENA_NEW(arena, &message->arg_attr, (size_t)function->parameters.count));
  for (int i = 0; i < function->parameters.count; i++) {
    Attrs attrs = function->parameters.items[i].attrs;
    if (attrs.count > 0) {
      Pb__ArgAttrsEntry *entry = NULL;
      TRY(message_new(arena, &pb__arg_attrs_entry__descriptor, &entry));
      TRY(message_new(arena, &pb__arg_attrs__descriptor, &entry->value));
      TRY(attrs_to_entries(arena, attrs, &entry->value->attr, &entry->value->n_attr));
      entry->key = (uint32_t)i;
      message->arg_attr[message->n_arg_attr++] = entry;
    }
  }
  return attrs_to_entries(arena, function->attrs, &message->attr, &message->n_attr);
}

static Status write_function(Arena *arena, const GraphFunction *function,
                             Pb__FunctionDef *message) {
  TRY(message_new(arena, &pb__op_def__descriptor, &message->signature));
  TRY(write_signature(arena, function, message->signature));
  TRY(write_body(arena, &function->body, &message->node_def, &message->n_node_def));
  TRY(write_results(arena, function, message));
  return write_annotations(arena, function, message);
}

static Status write_library(Arena *arena, const Graph *graph, Pb__FunctionDefLibrary *library) {
  library->n_function = (size_t)graph->functions.count;
  TRY(message_new_list(arena, &pb__function_def__descriptor, library->n_function,
                       &library->function));
  TRY(message_new_list(arena, &pb__gradient_def__descriptor, library->n_function,
                       &library->gradient));
  TRY(message_new_list(arena, &pb__registered_gradient__descriptor, library->n_function,
                       &library->registered_gradients));
  for (size_t i = 0; i < library->n_function; i++) {
    const GraphFunction *function = graph->functions.items[i];
    TRY(write_function(arena, function, library->function[i]));
    if (function->gradient_type) {
      Pb__RegisteredGradient *registered =
          library->registered_gradients[library->n_registered_gradients++];
      registered->gradient_func = field_of_string(function->name);
      registered->registered_op_type = field_of_string(function->gradient_type);
    }
    if (function->gradient) {
      Pb__GradientDef *gradient = library->gradient[library->n_gradient++];
      gradient->function_name = field_of_string(function->name);
      gradient->gradient_func = field_of_string(function->gradient);
    }
  }
  return STATUS_OK;
}

static Pb__VersionDef versions_of(const Graph *graph) {
  Pb__VersionDef versions = PB__VERSION_DEF__INIT;
  versions.producer = graph->producer;
  versions.min_consumer = graph->min_consumer;
  return versions;
}

static Status encode_graph(Arena *arena, const Graph *graph, Encoding encoding, Buffer *buffer) {
  Pb__GraphDef message = PB__GRAPH_DEF__INIT;
  Pb__FunctionDefLibrary library = PB__FUNCTION_DEF_LIBRARY__INIT;
  Pb__VersionDef versions = versions_of(graph);
  message.versions = &versions;
  TRY(write_body(arena, &graph->body, &message.node, &message.n_node));
  if (graph->functions.count > 0) {
    message.library = &library;
    TRY(write_library(arena, graph, &library));
  }
  return encoding == ENCODING_TEXT ? text_print(&message.base, buffer)
                                   : message_pack(&message.base, buffer);
}

Status graph_encode(const Graph *graph, Encoding encoding, Buffer *buffer) {
  Arena arena = {0};
  Status status = encode_graph(&arena, graph, encoding, buffer);
  arena_free(&arena);
  return status;
}

Status graph_write(const Graph *graph, const char *path) {
  Buffer buffer = {0};
  Encoding encoding = path_has_suffix(path, ".pbtxt") ? ENCODING_TEXT : ENCODING_BINARY;
  Status status = graph_encode(graph, encoding, &buffer);
  if (!status) {
    status = file_write(path, buffer_bytes(&buffer));
  }
  buffer_free(&buffer);
  return status;
}

/* Packs a message if building it succeeded, and frees the arena that it was built in. */
static Status pack_and_free(Status built, const void *message, Arena *arena, Buffer *buffer) {
  Status status = built ? built : message_pack(message, buffer);
  arena_free(arena);
  return status;
}

Status function_encode(const GraphFunction *function, Buffer *buffer) {
  Arena arena = {0};
  Pb__FunctionDef message = PB__FUNCTION_DEF__INIT;
  return pack_and_free(write_function(&arena, function, &message), &message, &arena, buffer);
}

Status function_signature_encode(const GraphFunction *function, Buffer *buffer) {
  Arena arena = {0};
  Pb__OpDef message = PB__OP_DEF__INIT;
  return pack_and_free(write_signature(&arena, function, &message), &message, &arena, buffer);
}

Status node_encode(const GraphNode *node, Buffer *buffer) {
  Arena arena = {0};
  Pb__NodeDef message = PB__NODE_DEF__INIT;
  return pack_and_free(write_node(&arena, node, &message), &message, &arena, buffer);
}

Status attr_encode(const Attr *attr, Buffer *buffer) {
  Arena arena = {0};
  Pb__AttrValue *message = NULL;
  Status built = attr_to_message(&arena, attr, &message);
  return pack_and_free(built, message, &arena, buffer);
}

Status shape_encode(const Shape *shape, Buffer *buffer) {
  Arena arena = {0};
  Pb__TensorShapeProto *message = NULL;
  Status built = shape_to_message(&arena, shape, &message);
  return pack_and_free(built, message, &arena, buffer);
}

Status versions_encode(const Graph *graph, Buffer *buffer) {
  Pb__VersionDef versions = versions_of(graph);
  return message_pack(&versions.base, buffer);
}
