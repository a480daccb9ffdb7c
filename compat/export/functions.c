/* Writes the functions that the program calls. One that has not changed is only named. */
#include "compat/export/writer.h"
#include "functions/graph/declared.h"
#include "functions/graph/node_name.h"

static uint64_t node_hash(uint64_t hash, const Node *node) {
  const char *name = node->origin->name;
  hash = hash_bytes(hash_bytes(hash, op_name(node->op), strlen(op_name(node->op))), name,
                    strlen(name));
  for (int i = 0; i < node->input_count + node->controls.count; i++) {
    Value input = i < node->input_count
                      ? node->inputs[i]
                      : node_output(node->controls.items[i - node->input_count], 0);
    int position[] = {input.node->id, input.index};
    hash = hash_bytes(hash, position, sizeof position);
  }
  for (int i = 0; i < node->attrs.count; i++) {
    hash = attr_hash(hash, &node->attrs.items[i]);
  }
  for (int i = 0; i < node->output_count; i++) {
    hash = type_hash(hash, &node->types[i]);
  }
  return hash;
}

Status exporter_begin(Exporter *exporter, Function *root) {
  FunctionArray functions = {0};
  TRY(function_closure(&exporter->scratch, root, &functions));
  uint64_t hash = 0;
  for (int i = 0; functions.count > 1 && i < functions.count; i++) {
    const Function *function = functions.items[i];
    for (int id = 0; id < function->nodes.count; id++) {
      hash = node_hash(hash, function->nodes.items[id]);
    }
    for (int k = 0; k < function->result_count; k++) {
      int position[] = {function->results[k].node->id, function->results[k].index};
      hash = hash_bytes(hash, position, sizeof position);
    }
  }
  exporter->fingerprint = (uint32_t)(hash ^ hash >> 32);
  TRY(summarize_graph(&exporter->scratch, exporter->source, &exporter->summary));
  return ARENA_NEW(&exporter->scratch, &exporter->written, root->library->functions.count);
}

bool is_unchanged(const Exporter *exporter, const Function *function) {
  const GraphFunction *source = function->source;
  return source && !exporter->is_for_python &&
         !(summary_of_function(&exporter->summary, source->name)->traits &
           (TRAIT_PRIMITIVE | TRAIT_GRADIENT | TRAIT_GENERIC));
}

/* `hint` in what TensorFlow allows for any name: small letters, digits and '_', from a letter on.
 */
static Status plain_name(Arena *arena, const char *hint, const char *fallback,
                         const char **out_name) {
  enum { LONGEST = 60 };
  char name[LONGEST + 1];
  int length = 0;
  for (const char *at = hint; *at && length < LONGEST; at++) {
    int letter = *at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at;
    bool is_letter = letter >= 'a' && letter <= 'z';
    if (is_letter || length > 0) {
      name[length++] = (char)(is_letter || (letter >= '0' && letter <= '9') ? letter : '_');
    }
  }
  name[length] = '\0';
  return arena_string(arena, bytes_of_string(length > 0 ? name : fallback), out_name);
}

/* A process has one library of functions, whatever files it loads. So a name ends in the program's
 * fingerprint, which takes the place of that of an earlier conversion. */
static Status fresh_function_name(Exporter *exporter, const char *hint, const char **out_name) {
  const char *stem;
  TRY(plain_name(&exporter->scratch, hint, "function", &stem));
  const char *earlier = strstr(stem, FINGERPRINT_MARK);
  int length = (int)(earlier ? (size_t)(earlier - stem) : name_without_number(stem).size);
  TRY(arena_format(&exporter->scratch, &stem, "%.*s" FINGERPRINT_MARK "%08x", length, stem,
                   exporter->fingerprint));
  *out_name = stem;
  for (int number = exporter->result->functions.count;
       graph_find_function(exporter->source, *out_name) ||
       graph_find_function(exporter->result, *out_name);
       number++) {
    TRY(arena_format(&exporter->scratch, out_name, "%s_%d", stem, number));
  }
  return STATUS_OK;
}

Status name_function(Exporter *exporter, Function *function, const char **out_name) {
  if (is_unchanged(exporter, function)) {
    *out_name = function->source->name;
    return STATUS_OK;
  }
  GraphFunction **written = &exporter->written[function->id];
  if (!*written) {
    const char *name;
    TRY(fresh_function_name(exporter, function->name, &name));
    TRY(graph_add_function(exporter->result, name, written));
    TRY(ARRAY_PUSH(&exporter->scratch, &exporter->pending, function));
  }
  *out_name = (*written)->name;
  return STATUS_OK;
}

static Status declare_argument(Writer *writer, const char *hint, DType dtype,
                               GraphArgument *out_argument) {
  *out_argument = (GraphArgument){.dtype = dtype};
  TRY(plain_name(&writer->exporter->scratch, hint, "input", &hint));
  TRY(fresh_node_name(writer, hint, &out_argument->name));
  return table_set(&writer->exporter->scratch, &writer->reserved,
                   bytes_of_string(out_argument->name), out_argument->name);
}

/* Python infers shapes inside a function from these, and needs those of variables for gradients. */
static Status annotate_parameter(Arena *arena, const Type *type, GraphArgument *argument) {
  bool is_variable = type->contents && type->contents->kind == CONTENTS_VARIABLE && type_item(type);
  const Type *held = is_variable ? type_item(type) : type;
  Attr given[] = {{is_variable ? "_handle_shapes" : "_output_shapes", ATTR_SHAPE, true, 1,
                   .shapes = &held->shape},
                  attr_types("_handle_dtypes", &held->dtype, 1)};
  Attr *attrs;
  int count = is_variable ? 2 : type->dtype != DTYPE_RESOURCE;
  TRY(ARENA_NEW(arena, &attrs, count));
  for (int i = 0; i < count; i++) {
    TRY(attr_copy(arena, &given[i], &attrs[i]));
  }
  argument->attrs = (Attrs){attrs, count};
  return STATUS_OK;
}

static void stand_for(Writer *writer, const Node *node, const char *parameter) {
  writer->tensors[writer->first_output[node->id]] = writer->controls[node->id] = parameter;
}

static Status declare_parameter(Writer *writer, const Node *node, GraphFunction *written) {
  Arena *arena = &writer->exporter->result->arena;
  GraphArgument argument;
  TRY(declare_argument(writer, node->origin->name, node->types[0].dtype, &argument));
  TRY(writer->exporter->is_for_python ? annotate_parameter(arena, &node->types[0], &argument)
                                      : STATUS_OK);
  stand_for(writer, node, argument.name);
  return ARRAY_PUSH(arena, &written->parameters, argument);
}

/* A temporary variable belongs to the function that makes it. */
static bool is_captured(const Node *node) {
  const GraphNode *source = node->origin->source;
  if (node->op == OP_VarHandleOp) {
    return !source || strcmp(source->op, "TemporaryVariable") != 0;
  }
  return attrs_find(node->attrs, "key_dtype") && attrs_find(node->attrs, "shared_name");
}

/* Makes a parameter of each variable and table, however many nodes declare it. */
static Status declare_captures(Writer *writer, GraphFunction *written, Captures *captures) {
  Arena *arena = &writer->function->library->arena;
  Table by_name = {0};
  for (int id = 0; id < writer->function->nodes.count; id++) {
    const Node *node = writer->function->nodes.items[id];
    if (!is_captured(node)) {
      continue;
    }
    const char *name;
    TRY(resource_name(arena, node->attrs, node->origin->name, &name));
    const Node *first = table_get(&by_name, bytes_of_string(name));
    if (first) {
      stand_for(writer, node, writer->controls[first->id]);
    } else {
      TRY(table_set(arena, &by_name, bytes_of_string(name), node));
      TRY(declare_parameter(writer, node, written));
      TRY(ARRAY_PUSH(arena, captures, node));
    }
  }
  return STATUS_OK;
}

/* What a function says of how to compile it still holds; what it says of its signature may not. */
static Status copy_function_attrs(Arena *arena, const GraphFunction *source,
                                  GraphFunction *written) {
  Attr *attrs;
  TRY(ARENA_NEW(arena, &attrs, source->attrs.count));
  written->attrs.items = attrs;
  for (int i = 0; i < source->attrs.count; i++) {
    const Attr *attr = &source->attrs.items[i];
    TRY(directs_compiler(attr) ? attr_copy(arena, attr, &attrs[written->attrs.count++])
                               : STATUS_OK);
  }
  return STATUS_OK;
}

static Status declare_arguments(Writer *writer, GraphFunction *written, Captures *captures) {
  const Function *function = writer->function;
  Arena *arena = &writer->exporter->result->arena;
  GraphArgument argument;
  for (int i = 0; i < function->parameter_count; i++) {
    TRY(declare_parameter(writer, function->nodes.items[i], written));
  }
  TRY(captures ? declare_captures(writer, written, captures) : STATUS_OK);
  for (int i = 0; i < function->result_count; i++) {
    const char *hint;
    TRY(arena_format(&writer->exporter->scratch, &hint, "result_%d", i));
    TRY(declare_argument(writer, hint, value_dtype(function->results[i]), &argument));
    TRY(ARRAY_PUSH(arena, &written->results, argument));
  }
  return STATUS_OK;
}

static Status write_function(Exporter *exporter, const Function *function, Captures *captures) {
  GraphFunction *written = exporter->written[function->id];
  Arena *arena = &exporter->result->arena;
  Writer writer;
  TRY(writer_begin(&writer, exporter, function, &written->body));
  TRY(declare_arguments(&writer, written, captures));
  TRY(function->source ? copy_function_attrs(arena, function->source, written) : STATUS_OK);
  plan_identities(&writer);
  for (int id = function->parameter_count; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    if (captures && is_captured(node)) {
      continue;
    }
    TRY(write_node(&writer, node));
    if (node->pinned) {
      const char *name = writer.controls[id];
      TRY(ARRAY_PUSH(arena, &written->control_results, (GraphControlResult){name, name}));
    }
  }
  for (int i = 0; i < function->result_count; i++) {
    TRY(name_tensor(&writer, function->results[i], &written->results.items[i].value));
  }
  written->is_stateful = function->effects != PURE;
  if (!function->gradient) {
    return STATUS_OK;
  }
  const char *gradient;
  TRY(name_function(exporter, function->gradient, &gradient));
  return arena_string(arena, bytes_of_string(gradient), &written->gradient);
}

Status write_pending_functions(Exporter *exporter) {
  for (int i = 0; i < exporter->pending.count; i++) {
    TRY(write_function(exporter, exporter->pending.items[i], NULL));
  }
  return STATUS_OK;
}

static Status write_closure(Exporter *exporter, Function *root, const char **out_name,
                            Captures *out_captures) {
  TRY(exporter_begin(exporter, root));
  TRY(name_function(exporter, root, out_name));
  exporter->pending.count = 0;
  TRY(write_function(exporter, root, out_captures));
  return write_pending_functions(exporter);
}

Status export_closure(const Graph *source, Function *root, Graph *result, const char **out_name,
                      Captures *out_captures) {
  Exporter exporter = {source, result, .is_for_python = true};
  Status status = write_closure(&exporter, root, out_name, out_captures);
  arena_free(&exporter.scratch);
  return status;
}
