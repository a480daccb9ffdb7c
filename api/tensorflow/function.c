/* Functions: making one from part of a graph, and moving it between graphs and buffers. */
#include <ctype.h>

#include "api/tensorflow/handles.h"
#include "compat/files/proto/graph_file.h"

static Status function_create(TF_Function **out_function) {
  TRY(HEAP_NEW(out_function, 1));
  return graph_create(&(*out_function)->graph);
}

void TF_DeleteFunction(TF_Function *function) {
  if (function) {
    graph_release(function->graph);
    memory_free(function);
  }
}

static TF_Function *report_function(TF_Status *status, Status result, TF_Function *function) {
  if (!report(status, result)) {
    TF_DeleteFunction(function);
    return NULL;
  }
  return function;
}

/* Making a function. */

typedef struct {
  const TF_Graph *source;
  Graph *graph;
  Arena *arena;
  GraphFunction *function;
  bool *is_member;  /* By node id. */
  Table parameters; /* Their names, by "node:index". */
  Table taken;      /* The names of parameters and results. */
} Extraction;

/* Arguments are named in lower case, and apart from one another and from the nodes. */
static Status name_argument(Extraction *extraction, const char *hint, const char **out_name) {
  char *plain;
  TRY(ARENA_NEW(extraction->arena, &plain, strlen(hint) + 2));
  char *end = plain;
  for (; *hint; hint++) {
    bool is_letter = isascii(*hint) && isalpha(*hint);
    if (is_letter) {
      *end++ = (char)(*hint | ('a' - 'A'));
    } else if (end > plain) {
      *end++ = isdigit((unsigned char)*hint) ? *hint : '_';
    }
  }
  *plain = end > plain ? *plain : 'x';
  *out_name = plain;
  for (size_t number = extraction->taken.count;; number++) {
    Bytes name = bytes_of_string(*out_name);
    const TF_Operation *namesake = graph_find_operation(extraction->source, name);
    if (!table_get(&extraction->taken, name) &&
        !(namesake && extraction->is_member[namesake->node->id])) {
      return table_set(extraction->arena, &extraction->taken, name, plain);
    }
    TRY(arena_format(extraction->arena, out_name, "%s_%zu", plain, number));
  }
}

static Status check_argument(const Extraction *extraction, TF_Output output) {
  TRY(output_check(extraction->source, output));
  if (output_is_reference(output) || output_type(output)->dtype == DTYPE_INVALID) {
    return status_invalid("'%s' is a reference or of an unknown type, and cannot be an argument",
                          output.oper->node->name);
  }
  return STATUS_OK;
}

static Status add_parameter(Extraction *extraction, TF_Output input) {
  const char *key;
  TRY(output_name(extraction->arena, extraction->source, input, &key));
  if (table_get(&extraction->parameters, bytes_of_string(key))) {
    return status_invalid("'%s' is an input twice", key);
  }
  GraphArgument parameter = {.dtype = output_type(input)->dtype};
  TRY(name_argument(extraction, input.oper->node->name, &parameter.name));
  TRY(table_set(extraction->arena, &extraction->parameters, bytes_of_string(key), parameter.name));
  return ARRAY_PUSH(extraction->arena, &extraction->function->parameters, parameter);
}

/* How a function's body refers to an output of one of its nodes. */
static Status name_node_output(Extraction *extraction, TF_Output output, const char **out_name) {
  const TF_Operation *operation = output.oper;
  const GraphFunction *callee = graph_find_function(extraction->source->graph, operation->node->op);
  const OpDefinition *definition = operation->inferred.definition;
  const char *argument = NULL;
  int index = 0;
  if (definition) {
    argument =
        arguments_locate(definition->outputs, operation->inferred.attrs, output.index, &index)
            ->name;
  } else if (callee && callee->declared_attrs.count == 0) {
    argument = callee->results.items[output.index].name;
  } else {
    return status_invalid("the outputs of '%s' (%s) are not known", operation->node->name,
                          operation->node->op);
  }
  return arena_format(extraction->arena, out_name, "%s:%s:%d", operation->node->name, argument,
                      index);
}

static Status name_value(Extraction *extraction, TF_Output output, const char **out_name) {
  bool is_control = output.index == CONTROL_INDEX;
  const char *key;
  if (output.oper && is_control && extraction->is_member[output.oper->node->id]) {
    return arena_format(extraction->arena, out_name, "^%s", output.oper->node->name);
  }
  output.index = is_control ? 0 : output.index;
  TRY(output_name(extraction->arena, extraction->source, output, &key));
  const char *parameter = table_get(&extraction->parameters, bytes_of_string(key));
  if (parameter) {
    return arena_format(extraction->arena, out_name, "%s%s", is_control ? "^" : "", parameter);
  }
  if (!extraction->is_member[output.oper->node->id]) {
    return status_invalid("'%s' is used, but is neither an input nor in the body", key);
  }
  return name_node_output(extraction, output, out_name);
}

static Status add_member(Extraction *extraction, const TF_Operation *operation) {
  GraphNode copy = *operation->node;
  TRY(ARENA_NEW(extraction->arena, &copy.inputs, copy.input_count));
  for (int input = 0; input < copy.input_count; input++) {
    TRY(name_value(extraction, operation->edges[input].source, &copy.inputs[input]));
  }
  const OpDefinition *definition = operation->inferred.definition;
  extraction->function->is_stateful |=
      !definition || definition->effects != PURE || op_takes_function(definition);
  return graph_add_node(extraction->graph, &extraction->function->body, &copy, NULL);
}

static Status add_result(Extraction *extraction, TF_Output output, const char *name) {
  TRY(check_argument(extraction, output));
  GraphArgument result = {.dtype = output_type(output)->dtype};
  if (name) {
    TRY(arena_string(extraction->arena, bytes_of_string(name), &result.name));
  } else {
    TRY(name_argument(extraction, output.oper->node->name, &result.name));
  }
  TRY(name_value(extraction, output, &result.value));
  return ARRAY_PUSH(extraction->arena, &extraction->function->results, result);
}

/* The arguments of TF_GraphToFunction that say what goes in. */
typedef struct {
  int operation_count;
  const TF_Operation *const *operations;
  int input_count;
  const TF_Output *inputs;
  int output_count;
  const TF_Output *outputs;
  const char *const *output_names;
} Outline;

static Status choose_members(Extraction *extraction, const Outline *outline) {
  int count = extraction->source->operations.count;
  bool takes_all = outline->operation_count < 0;
  TRY(ARENA_NEW(extraction->arena, &extraction->is_member, count));
  memset(extraction->is_member, takes_all, (size_t)count);
  for (int index = 0; index < outline->operation_count; index++) {
    const TF_Operation *operation = outline->operations[index];
    if (!operation || operation->owner != extraction->source) {
      return status_invalid("operation %d is not of this graph", index);
    }
    extraction->is_member[operation->node->id] = true;
  }
  for (int index = 0; index < outline->input_count; index++) {
    const TF_Operation *operation = outline->inputs[index].oper;
    TRY(check_argument(extraction, outline->inputs[index]));
    if (takes_all && operation->output_count != 1) {
      return status_invalid("the input '%s' has several outputs, so the body must be listed",
                            operation->node->name);
    }
    extraction->is_member[operation->node->id] &= !takes_all;
  }
  return STATUS_OK;
}

static Status reserve_output_names(Extraction *extraction, const Outline *outline) {
  for (int index = 0; outline->output_names && index < outline->output_count; index++) {
    Bytes name = bytes_of_string(outline->output_names[index]);
    if (table_get(&extraction->taken, name)) {
      return status_invalid("two outputs are called '%s'", name.data);
    }
    TRY(table_set_copy(extraction->arena, &extraction->taken, name, extraction));
  }
  return STATUS_OK;
}

static Status extract(const TF_Graph *source, const char *name, const Outline *outline,
                      TF_Function *made) {
  TRY(graph_add_function(made->graph, name, &made->function));
  Extraction extraction = {source, made->graph, &made->graph->arena, made->function};
  TRY(own_texts_add(&made->graph->arena, &made->own_texts, source->own_texts));
  TRY(choose_members(&extraction, outline));
  TRY(reserve_output_names(&extraction, outline));
  for (int index = 0; index < outline->input_count; index++) {
    TRY(add_parameter(&extraction, outline->inputs[index]));
  }
  for (int id = 0; id < source->operations.count; id++) {
    TRY(extraction.is_member[id] ? add_member(&extraction, source->operations.items[id])
                                 : STATUS_OK);
  }
  for (int index = 0; index < outline->output_count; index++) {
    TRY(add_result(&extraction, outline->outputs[index],
                   outline->output_names ? outline->output_names[index] : NULL));
  }
  return STATUS_OK;
}

static Status append_hash(TF_Function *made) {
  Buffer bytes = {0};
  Status status = function_encode(made->function, &bytes);
  if (!status) {
    unsigned long long hash = hash_bytes(0, bytes.data, bytes.size);
    status = arena_format(&made->graph->arena, &made->function->name, "%s_%016llx",
                          made->function->name, hash);
  }
  buffer_free(&bytes);
  return status;
}

TF_Function *TF_GraphToFunction(const TF_Graph *graph, const char *name, unsigned char appends_hash,
                                int operation_count, const TF_Operation *const *operations,
                                int input_count, const TF_Output *inputs, int output_count,
                                const TF_Output *outputs, const char *const *output_names,
                                const TF_FunctionOptions *options, const char *description,
                                TF_Status *status) {
  (void)options;
  (void)description;
  Outline outline = {operation_count, operations, input_count, inputs,
                     output_count,    outputs,    output_names};
  TF_Function *made = NULL;
  Status result = function_create(&made);
  pthread_mutex_t *lock = (pthread_mutex_t *)&graph->lock;
  pthread_mutex_lock(lock);
  result = result ? result : extract(graph, name, &outline, made);
  pthread_mutex_unlock(lock);
  result = result || !appends_hash ? result : append_hash(made);
  return report_function(status, status_prefix(result, "function '%s'", name), made);
}

/* Reading and writing. */

TF_Function *TF_FunctionImportFunctionDef(const void *proto, size_t length, TF_Status *status) {
  TF_Function *made = NULL;
  Status result = function_create(&made);
  result = result ? result : function_decode((Bytes){proto, length}, made->graph, &made->function);
  return report_function(status, result, made);
}

const char *TF_FunctionName(TF_Function *function) {
  return function->function->name;
}

void TF_FunctionToFunctionDef(TF_Function *function, TF_Buffer *buffer, TF_Status *status) {
  Buffer bytes = {0};
  report_bytes(status, function_encode(function->function, &bytes), &bytes, buffer);
}

static Status set_function_attr(TF_Function *function, const char *name, Bytes proto) {
  Attr attr;
  TRY(attr_decode(proto, &function->graph->arena, name, &attr));
  GraphNode holder = {.attrs = function->function->attrs};
  TRY(graph_set_attr(function->graph, &holder, attr));
  function->function->attrs = holder.attrs;
  return STATUS_OK;
}

void TF_FunctionSetAttrValueProto(TF_Function *function, const char *name, const void *proto,
                                  size_t length, TF_Status *status) {
  report(status, set_function_attr(function, name, (Bytes){proto, length}));
}

void TF_FunctionGetAttrValueProto(TF_Function *function, const char *name, TF_Buffer *buffer,
                                  TF_Status *status) {
  const Attr *attr = attrs_find(function->function->attrs, name);
  Buffer bytes = {0};
  Status result =
      attr ? attr_encode(attr, &bytes)
           : status_invalid("function '%s' has no attribute '%s'", function->function->name, name);
  report_bytes(status, result, &bytes, buffer);
}

/* A graph's library. */

static Status check_same(const GraphFunction *present, const GraphFunction *arriving) {
  Buffer first = {0};
  Buffer second = {0};
  Status status = function_encode(present, &first);
  status = status ? status : function_encode(arriving, &second);
  if (!status && !bytes_equal(buffer_bytes(&first), buffer_bytes(&second))) {
    status = status_invalid("the graph already has another function called '%s'", present->name);
  }
  buffer_free(&first);
  buffer_free(&second);
  return status;
}

Status graph_merge_function(Graph *graph, const GraphFunction *function) {
  GraphFunction *present = graph_find_function(graph, function->name);
  if (!present) {
    return graph_copy_function(graph, function, function->name, NULL);
  }
  TRY(check_same(present, function));
  if (!function->gradient) {
    return STATUS_OK;
  }
  if (present->gradient && strcmp(present->gradient, function->gradient) != 0) {
    return status_invalid("function '%s' already has the gradient '%s'", present->name,
                          present->gradient);
  }
  graph->edit_count += !present->gradient;
  return arena_string(&graph->arena, bytes_of_string(function->gradient), &present->gradient);
}

static Status copy_function(TF_Graph *owner, const TF_Function *function,
                            const TF_Function *gradient) {
  if (!function) {
    return status_invalid("the function is NULL");
  }
  Graph *graph = owner->graph;
  TRY(own_texts_add(&graph->arena, &owner->own_texts, function->own_texts));
  GraphFunction paired = *function->function;
  paired.gradient = gradient ? gradient->function->name : NULL;
  TRY(gradient ? graph_merge_function(graph, gradient->function) : STATUS_OK);
  return graph_merge_function(graph, &paired);
}

void TF_GraphCopyFunction(TF_Graph *graph, const TF_Function *function, const TF_Function *gradient,
                          TF_Status *status) {
  pthread_mutex_lock(&graph->lock);
  report(status, copy_function(graph, function, gradient));
  pthread_mutex_unlock(&graph->lock);
}

int TF_GraphNumFunctions(TF_Graph *graph) {
  pthread_mutex_lock(&graph->lock);
  int count = graph->graph->functions.count;
  pthread_mutex_unlock(&graph->lock);
  return count;
}

static TF_Function *copy_out(const GraphFunction *model, TF_Status *status) {
  GraphFunction alone = *model;
  alone.gradient = NULL;
  TF_Function *made = NULL;
  Status result = function_create(&made);
  result = result ? result : graph_copy_function(made->graph, &alone, alone.name, &made->function);
  return report_function(status, result, made);
}

int TF_GraphGetFunctions(TF_Graph *graph, TF_Function **functions, int most, TF_Status *status) {
  report(status, STATUS_OK);
  int count = 0;
  pthread_mutex_lock(&graph->lock);
  for (; count < most && count < graph->graph->functions.count; count++) {
    functions[count] = copy_out(graph->graph->functions.items[count], status);
    if (!functions[count]) {
      break;
    }
  }
  pthread_mutex_unlock(&graph->lock);
  return count;
}
