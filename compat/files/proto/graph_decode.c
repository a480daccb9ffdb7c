/* Reads GraphDefs and their parts.
 *
 * Unpacked whole, a graph takes ten times the size of its file. The outer messages are therefore
 * walked field by field, and each part is unpacked, copied into the graph and forgotten. */
#include "compat/files/content.h"
#include "compat/files/proto/attr_message.h"
#include "compat/files/proto/graph_file.h"
#include "compat/files/proto/node_decode.h"
#include "functions/graph/declared.h"

typedef struct {
  Graph *graph;
  Arena scratch;
  Table function_bytes; /* A function's name -> the Bytes that defined it. */
  NodeReader nodes;
  Unpacker unpacker;
} Reader;

static Status copy_string(Graph *graph, const char *string, const char **out_string) {
  if (string[0] == '\0') {
    *out_string = "";
    return STATUS_OK;
  }
  return arena_string(&graph->arena, bytes_of_string(string), out_string);
}

/* The same, but leaves NULL for an empty string. */
static Status copy_optional(Graph *graph, const char *string, const char **out_string) {
  return string[0] ? copy_string(graph, string, out_string) : STATUS_OK;
}

static Status read_node(Reader *reader, GraphBody *body, Bytes bytes) {
  return node_decode(&reader->nodes, &reader->unpacker, body, bytes);
}

static Status read_argument(Graph *graph, const Pb__ArgDef *message, GraphArgument *out_argument) {
  *out_argument = (GraphArgument){.dtype = (DType)message->type};
  TRY(copy_string(graph, message->name, &out_argument->name));
  TRY(copy_optional(graph, message->type_attr, &out_argument->type_attr));
  TRY(copy_optional(graph, message->number_attr, &out_argument->number_attr));
  return copy_optional(graph, message->type_list_attr, &out_argument->type_list_attr);
}

static Status add_declaration(Graph *graph, GraphFunction *function, const Pb__AttrDef *message) {
  GraphAttrDeclaration declaration = {0};
  TRY(copy_string(graph, message->name, &declaration.name));
  TRY(copy_string(graph, message->type, &declaration.kind));
  if (message->default_value) {
    Attr *fallback = NULL;
    TRY(ARENA_NEW(&graph->arena, &fallback, 1));
    TRY(attr_from_message(&graph->arena, message->name, message->default_value, fallback));
    declaration.fallback = fallback;
  }
  return ARRAY_PUSH(&graph->arena, &function->declared_attrs, declaration);
}

static Status add_signature(Graph *graph, GraphFunction *function, const Pb__OpDef *signature) {
  function->is_stateful = signature->is_stateful;
  GraphArgument argument;
  for (size_t i = 0; i < signature->n_input_arg; i++) {
    TRY(read_argument(graph, signature->input_arg[i], &argument));
    TRY(ARRAY_PUSH(&graph->arena, &function->parameters, argument));
  }
  for (size_t i = 0; i < signature->n_output_arg; i++) {
    TRY(read_argument(graph, signature->output_arg[i], &argument));
    TRY(ARRAY_PUSH(&graph->arena, &function->results, argument));
  }
  for (size_t i = 0; i < signature->n_attr; i++) {
    TRY(add_declaration(graph, function, signature->attr[i]));
  }
  return STATUS_OK;
}

static Status add_results(Reader *reader, GraphFunction *function, const Pb__FunctionDef *message) {
  Graph *graph = reader->graph;
  Table values = {0};
  for (size_t i = 0; i < message->n_ret; i++) {
    const Pb__NameEntry *entry = message->ret[i];
    TRY(table_set(&reader->scratch, &values, bytes_of_string(entry->key), entry->value));
  }
  for (int i = 0; i < function->results.count; i++) {
    GraphArgument *result = &function->results.items[i];
    const char *value = table_get(&values, bytes_of_string(result->name));
    if (value) {
      TRY(copy_string(graph, value, &result->value));
    }
  }
  for (size_t i = 0; i < message->n_control_ret; i++) {
    GraphControlResult result;
    TRY(copy_string(graph, message->control_ret[i]->key, &result.name));
    TRY(copy_string(graph, message->control_ret[i]->value, &result.node));
    TRY(ARRAY_PUSH(&graph->arena, &function->control_results, result));
  }
  return STATUS_OK;
}

static Status add_annotations(Graph *graph, GraphFunction *function,
                              const Pb__FunctionDef *message) {
  for (size_t i = 0; i < message->n_arg_attr; i++) {
    const Pb__ArgAttrsEntry *entry = message->arg_attr[i];
    if (entry->value && entry->key < (uint32_t)function->parameters.count) {
      TRY(attrs_from_entries(&graph->arena, entry->value->attr, entry->value->n_attr,
                             &function->parameters.items[entry->key].attrs));
    }
  }
  return attrs_from_entries(&graph->arena, message->attr, message->n_attr, &function->attrs);
}

/* Appends all of a FunctionDef but its nodes. */
static Status gather_header(Bytes bytes, Buffer *header) {
  const char *start = bytes.data;
  for (WireField field; wire_take_field(&bytes, &field); start = bytes.data) {
    if (!wire_field_is(&field, FUNCTION_NODE)) {
      buffer_append(header, start, (size_t)(bytes.data - start));
    }
  }
  TRY(message_check_end(bytes, &pb__function_def__descriptor));
  return buffer_status(header);
}

static Status read_header(Reader *reader, Bytes bytes, GraphFunction **out_function) {
  Buffer header = {0};
  Pb__FunctionDef *message = NULL;
  Status status = gather_header(bytes, &header);
  if (!status) {
    status = message_unpack(&reader->unpacker, &pb__function_def__descriptor, buffer_bytes(&header),
                            &message);
  }
  buffer_free(&header);
  TRY(status);
  if (!message->signature) {
    return status_invalid("a function has no signature");
  }
  TRY(graph_add_function(reader->graph, message->signature->name, out_function));
  TRY(add_signature(reader->graph, *out_function, message->signature));
  TRY(add_results(reader, *out_function, message));
  return add_annotations(reader->graph, *out_function, message);
}

static Status read_function(Reader *reader, Bytes bytes, GraphFunction **out_function) {
  TRY(read_header(reader, bytes, out_function));
  GraphFunction *function = *out_function;
  for (WireField field; wire_take_field(&bytes, &field);) {
    Status status = wire_field_is(&field, FUNCTION_NODE)
                        ? read_node(reader, &function->body, field.bytes)
                        : STATUS_OK;
    if (status) {
      return status_note(status, "in function '%s'", function->name);
    }
  }
  return STATUS_OK;
}

/* Tools that join graphs leave the same function in a library twice, which is harmless. */
static Status read_library_function(Reader *reader, Bytes bytes) {
  Bytes name = wire_find(wire_find(bytes, FUNCTION_SIGNATURE), SIGNATURE_NAME);
  const Bytes *earlier = name.size > 0 ? table_get(&reader->function_bytes, name) : NULL;
  if (earlier && bytes_equal(*earlier, bytes)) {
    return STATUS_OK;
  }
  GraphFunction *function = NULL;
  TRY(read_function(reader, bytes, &function));
  TRY(ARENA_COPY(&reader->scratch, &earlier, &bytes, 1));
  return table_set(&reader->scratch, &reader->function_bytes, bytes_of_string(function->name),
                   earlier);
}

static Status read_gradient(Reader *reader, Bytes bytes) {
  Pb__GradientDef *message = NULL;
  TRY(message_unpack(&reader->unpacker, &pb__gradient_def__descriptor, bytes, &message));
  GraphFunction *function = graph_find_function(reader->graph, message->function_name);
  return function ? copy_optional(reader->graph, message->gradient_func, &function->gradient)
                  : STATUS_OK;
}

/* Calls `read` on each field of one number in a FunctionDefLibrary. */
static Status read_library(Reader *reader, Bytes bytes, uint32_t number,
                           Status (*read)(Reader *, Bytes)) {
  for (WireField field; wire_take_field(&bytes, &field);) {
    if (wire_field_is(&field, number)) {
      TRY(read(reader, field.bytes));
    }
  }
  return message_check_end(bytes, &pb__function_def_library__descriptor);
}

static Status read_versions(Reader *reader, Bytes bytes) {
  Pb__VersionDef *message = NULL;
  TRY(message_unpack(&reader->unpacker, &pb__version_def__descriptor, bytes, &message));
  reader->graph->producer = message->producer;
  reader->graph->min_consumer = message->min_consumer;
  return STATUS_OK;
}

/* The nodes may go on to a graph of another version, which would read a scalar shape as just that.
 */
static void restate_placeholder_shapes(Graph *graph) {
  static const Shape unknown = {.rank = UNKNOWN};
  for (int i = 0; i < graph->body.nodes.count; i++) {
    GraphNode *node = graph->body.nodes.items[i];
    Attr *shape = (Attr *)attrs_find_kind(node->attrs, "shape", ATTR_SHAPE);
    if (shape && strcmp(node->op, "Placeholder") == 0 &&
        declared_shape(graph, node->op, node->attrs).rank == UNKNOWN) {
      shape->shape = &unknown;
    }
  }
}

static Status read_graph(Reader *reader, Bytes bytes) {
  Graph *graph = reader->graph;
  graph->producer = 0;
  graph->min_consumer = 0;
  for (WireField field; wire_take_field(&bytes, &field);) {
    if (wire_field_is(&field, GRAPH_NODE)) {
      TRY(read_node(reader, &graph->body, field.bytes));
    } else if (wire_field_is(&field, GRAPH_LIBRARY)) {
      TRY(read_library(reader, field.bytes, LIBRARY_FUNCTION, read_library_function));
      TRY(read_library(reader, field.bytes, LIBRARY_GRADIENT, read_gradient));
    } else if (wire_field_is(&field, GRAPH_VERSIONS)) {
      TRY(read_versions(reader, field.bytes));
    }
  }
  restate_placeholder_shapes(graph);
  return message_check_end(bytes, &pb__graph_def__descriptor);
}

static void reader_free(Reader *reader) {
  arena_free(&reader->scratch);
  node_reader_free(&reader->nodes);
  unpacker_free(&reader->unpacker);
}

Status graph_fill(Graph *graph, Bytes binary) {
  Reader reader = {.graph = graph, .nodes = {graph}};
  Status status = read_graph(&reader, binary);
  reader_free(&reader);
  return status;
}

static Status fill_from_content(Graph *graph, Bytes bytes, Buffer *storage) {
  Bytes binary;
  TRY(content_to_binary(bytes, storage, &binary));
  if (content_kind(binary) != MODEL_GRAPH) {
    return status_invalid("this is a MetaGraph or a SavedModel, not a GraphDef");
  }
  return graph_fill(graph, binary);
}

Status graph_decode(Bytes bytes, Graph **out_graph) {
  Graph *graph = NULL;
  TRY(graph_create(&graph));
  Buffer storage = {0};
  Status status = fill_from_content(graph, bytes, &storage);
  buffer_free(&storage);
  if (status) {
    graph_release(graph);
    return status;
  }
  *out_graph = graph;
  return STATUS_OK;
}

Status function_decode(Bytes bytes, Graph *graph, GraphFunction **out_function) {
  Reader reader = {.graph = graph, .nodes = {graph}};
  Status status = read_function(&reader, bytes, out_function);
  reader_free(&reader);
  return status;
}

Status attr_decode(Bytes bytes, Arena *arena, const char *name, Attr *out_attr) {
  Unpacker unpacker = {0};
  Pb__AttrValue *message = NULL;
  Status status = message_unpack(&unpacker, &pb__attr_value__descriptor, bytes, &message);
  if (!status) {
    status = attr_from_message(arena, name, message, out_attr);
  }
  unpacker_free(&unpacker);
  return status;
}

Status shape_decode(Bytes bytes, Shape *out_shape) {
  Unpacker unpacker = {0};
  Pb__TensorShapeProto *message = NULL;
  Status status = message_unpack(&unpacker, &pb__tensor_shape_proto__descriptor, bytes, &message);
  if (!status) {
    status = shape_from_message(message, out_shape);
  }
  unpacker_free(&unpacker);
  return status;
}
