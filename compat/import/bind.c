/* Checks each vertex against its op, and gives it full attributes and typed outputs.
 *
 * Vertices are bound in order, because a name such as "node:output:1" means a position only once
 * the producer's attributes are known. A back edge is typed by its Merge and checked afterwards.
 * An op that Whorl lacks gets an output for each that is used, typed by whoever uses it. */
#include <stdio.h>

#include "compat/import/diagnose.h"
#include "functions/graph/summary.h"

enum { MOST_UNKNOWN_OUTPUTS = 1 << 14 };

/* The order of an unknown op's named outputs is unknown too, so each use gets one of its own. */
static Status find_unknown_output(Body *body, Vertex *producer, TensorName name,
                                  OutputRange *span) {
  *span = (OutputRange){name.output.size > 0 ? producer->outputs.count : name.index, 1};
  if (name.output.size == 0 && name.index >= MOST_UNKNOWN_OUTPUTS) {
    span->count = 0;
    return STATUS_OK;
  }
  while (producer->outputs.count <= span->first) {
    TRY(ARRAY_PUSH(&body->arena, &producer->outputs, (Port){0}));
  }
  return STATUS_OK;
}

/* Finds the outputs that `name` means. There are none if it is out of range. */
static Status find_outputs(Body *body, Vertex *producer, TensorName name, OutputRange *span) {
  *span = (OutputRange){0, producer->outputs.count};
  if (producer->op == OP_Unknown) {
    return find_unknown_output(body, producer, name, span);
  }
  if (producer->kind == VERTEX_PARAMETER && !body->function) {
    return STATUS_OK;
  }
  if (name.output.size > 0 && producer->op != OP_NextIteration) {
    TRY(graph_output_range(&body->arena, body->importer->graph, producer->source->op,
                           producer->attrs, name.output, span));
  }
  bool means_all = name.output.size > 0 || producer->kind == VERTEX_PARAMETER;
  if (name.has_index || !means_all) {
    *span = (OutputRange){span->first + name.index, name.index < span->count ? 1 : 0};
  }
  return STATUS_OK;
}

static Status resolve_inputs(Body *body, Vertex *vertex) {
  EdgeArray edges = {0};
  for (int position = 0; position < vertex->input_names.count; position++) {
    const char *text = vertex->input_names.items[position];
    Vertex *producer = vertex->inputs.items[position].vertex;
    TensorName name = tensor_name_parse(text);
    OutputRange span;
    TRY(find_outputs(body, producer, name, &span));
    if (span.count == 0 && producer->kind != VERTEX_PARAMETER) {
      int count = producer->outputs.count;
      return status_invalid("there is no tensor '%s': '%s' has %d output%s", text,
                            producer->origin->name, count, count == 1 ? "" : "s");
    }
    for (int index = span.first; index < span.first + span.count; index++) {
      TRY(ARRAY_PUSH(&body->arena, &edges, vertex_output(producer, index)));
    }
  }
  vertex->inputs = edges;
  return STATUS_OK;
}

/* A variable is read where it is consumed, unless the consumer says otherwise. */
static void read_references(Vertex *vertex) {
  for (int position = 0; position < vertex->inputs.count; position++) {
    Edge *input = &vertex->inputs.items[position];
    input->is_read = edge_port(*input)->carrier == CARRIES_REFERENCE;
  }
}

/* Whether output 0 is input 0, so that it carries a handle or a reference on. */
static bool hands_on(const Vertex *vertex) {
  return vertex->op == OP_Identity || (vertex_is_primitive(vertex) && vertex->inputs.count > 0);
}

/* The vertex that gives a value to the chain of those that hand it on to `edge`. */
static Vertex *chain_start(Edge edge) {
  while (hands_on(edge.vertex) && edge.vertex->op != OP_Merge) {
    edge = edge.vertex->inputs.items[0];
  }
  return edge.vertex;
}

/* The oldest gradients of nested loops keep a TensorArray's handle on a stack of strings. Only the
 * use of what is popped tells so, and then the stack and the way from it become handles too. */
static Status claim_popped_handle(Body *body, Edge edge) {
  Vertex *pop = chain_start(edge);
  if (pop->op != OP_StackPop || edge_port(edge)->dtype != DTYPE_STRING ||
      chain_start(pop->inputs.items[0])->op != OP_Stack) {
    return STATUS_OK;
  }
  for (; edge.vertex != pop; edge = edge.vertex->inputs.items[0]) {
    for (int index = 0; index < edge.vertex->outputs.count; index++) {
      edge.vertex->outputs.items[index].carrier = CARRIES_HANDLE;
    }
  }
  pop->outputs.items[0].carrier = CARRIES_HANDLE;
  return vertex_set_attrs(body, chain_start(pop->inputs.items[0]),
                          ATTRS(attr_type("elem_type", DTYPE_RESOURCE)));
}

static Status bind_input(Body *body, Vertex *vertex, int position) {
  Arguments arguments = op_definition(vertex->op)->inputs;
  int index;
  const ArgumentDefinition *argument = arguments_locate(arguments, vertex->attrs, position, &index);
  Edge *input = &vertex->inputs.items[position];
  Port *port = edge_port(*input);
  bool wants_handle = position == 0 && op_has_string_handle(vertex->op) &&
                      arguments_dtype(arguments, vertex->attrs, 0) == DTYPE_STRING;
  if (input->vertex->op == OP_Unknown) {
    port->dtype = arguments_dtype(arguments, vertex->attrs, position);
    if (argument->is_reference || wants_handle) {
      port->carrier = wants_handle ? CARRIES_HANDLE : CARRIES_REFERENCE;
    }
  }
  if (wants_handle && port->carrier == CARRIES_VALUE) {
    TRY(claim_popped_handle(body, *input));
  }
  const char *producer = input->vertex->origin->name;
  if (wants_handle && port->carrier != CARRIES_HANDLE) {
    return status_invalid("'%s' is no handle of a TensorArray, a stack or a table", producer);
  }
  if (!wants_handle && argument->is_reference && port->carrier != CARRIES_REFERENCE) {
    return status_invalid("its input '%s' must be a variable, but '%s' gives a plain tensor",
                          argument->name, producer);
  }
  bool is_forwarded = vertex->forwards_references && (position == 0 || vertex->op == OP_Merge);
  if (argument->is_reference || is_forwarded) {
    input->is_read = false;
  }
  return STATUS_OK;
}

/* A Merge that joins references and plain tensors reads the references. */
static Carrier forwarded_carrier(Vertex *vertex) {
  Carrier carrier = CARRIES_REFERENCE;
  int count = vertex->op == OP_Merge ? vertex->inputs.count : 1;
  for (int position = 0; position < count; position++) {
    Edge input = vertex->inputs.items[position];
    Carrier given = input.is_read ? CARRIES_VALUE : edge_port(input)->carrier;
    if (input.vertex->op != OP_NextIteration && given != CARRIES_REFERENCE) {
      carrier = given;
    }
  }
  if (carrier != CARRIES_REFERENCE) {
    read_references(vertex);
  }
  return carrier;
}

static Status bind_outputs(Body *body, Vertex *vertex) {
  Arguments arguments = op_definition(vertex->op)->outputs;
  int count = arguments_length(arguments, vertex->attrs);
  TRY(ARENA_NEW(&body->arena, &vertex->outputs.items, count));
  vertex->outputs.count = vertex->outputs.capacity = count;
  Carrier forwarded = hands_on(vertex) ? forwarded_carrier(vertex) : CARRIES_VALUE;
  for (int position = 0; position < count; position++) {
    Port *port = &vertex->outputs.items[position];
    int index;
    const ArgumentDefinition *argument =
        arguments_locate(arguments, vertex->attrs, position, &index);
    port->dtype = arguments_dtype(arguments, vertex->attrs, position);
    if (argument->dtype == DTYPE_STRING && op_has_string_handle(vertex->op)) {
      port->carrier = CARRIES_HANDLE;
    } else if (argument->is_reference) {
      port->carrier = CARRIES_REFERENCE;
    } else if (argument->type_attr >= 0) {
      port->carrier = forwarded;
    }
  }
  return STATUS_OK;
}

static Status input_dtypes(Body *body, const Vertex *vertex, DType **out_dtypes) {
  TRY(ARENA_NEW(&body->arena, out_dtypes, (size_t)vertex->inputs.count + 1));
  for (int position = 0; position < vertex->inputs.count; position++) {
    (*out_dtypes)[position] = edge_port(vertex->inputs.items[position])->dtype;
  }
  return STATUS_OK;
}

static Status note_mistyped(Status status, const Vertex *vertex, Attrs given, const DType *dtypes) {
  int position = op_mistyped_input(op_definition(vertex->op), given, dtypes, vertex->inputs.count);
  if (position < 0) {
    return status;
  }
  char subject[32];
  snprintf(subject, sizeof subject, "input %d", position);
  status = explain_edge_dtype(status, subject, vertex->inputs.items[position]);
  return status_note(status, "change the type there, or convert the value with a Cast");
}

static Status bind_known(Body *body, Vertex *vertex, Attrs given) {
  DType *dtypes;
  TRY(input_dtypes(body, vertex, &dtypes));
  Status status = op_bind(&body->arena, op_definition(vertex->op), given, dtypes,
                          vertex->inputs.count, &vertex->attrs);
  if (status) {
    return note_mistyped(status, vertex, given, dtypes);
  }
  if (vertex->op == OP_Merge && vertex->inputs.count == 0) {
    return status_invalid("it has no inputs");
  }
  for (int position = 0; position < vertex->inputs.count; position++) {
    TRY(bind_input(body, vertex, position));
  }
  TRY(bind_outputs(body, vertex));
  return bind_callees(body, vertex);
}

static int list_length(Attrs attrs, const char *name) {
  const Attr *attr = attrs_find(attrs, name);
  return attr && attr->is_list ? attr->count : 0;
}

/* A converted graph gives a reference variable's name to a read of it. */
static bool reads_its_namesake(const Vertex *vertex) {
  if (vertex->op != OP_ReadVariableOp) {
    return false;
  }
  const Vertex *handle = vertex->inputs.items[0].vertex;
  return handle->op == OP_VarHandleOp &&
         strcmp(variable_shared_name(handle), vertex->origin->name) == 0;
}

/* Points a `wrt` that means a variable at its handle, and gives the type of its gradient. */
static DType bind_wrt(Edge *input) {
  input->is_read = false;
  if (reads_its_namesake(input->vertex)) {
    *input = input->vertex->inputs.items[0];
  }
  bool is_handle = input->vertex->op == OP_VarHandleOp;
  return is_handle ? attrs_type(input->vertex->attrs, "dtype") : edge_port(*input)->dtype;
}

/* Only the lengths of the lists of types are trusted, since references are retyped here. A gradient
 * has an output for each `wrt`, and any other request as many for each `of`. */
static Status bind_request(Body *body, Vertex *vertex, Attrs given) {
  int of_count = list_length(given, "Tof");
  int wrt_count = list_length(given, "Twrt");
  int seed_count = vertex->inputs.count - of_count - wrt_count;
  bool is_gradient = vertex->op == OP_Gradient;
  if (seed_count != 0 && seed_count != (is_gradient ? of_count : wrt_count)) {
    return status_invalid("%d inputs do not make %d of, %d wrt and a seed for each or none",
                          vertex->inputs.count, of_count, wrt_count);
  }
  int output_count = is_gradient ? wrt_count : of_count > 0 ? list_length(given, "Tout") : 0;
  DType *dtypes, *results;
  TRY(input_dtypes(body, vertex, &dtypes));
  TRY(ARENA_NEW(&body->arena, &results, wrt_count + output_count));
  const Attr *stated = attrs_find(given, "Tout");
  bool is_stated = list_length(given, "Tout") == wrt_count && stated && stated->kind == ATTR_TYPE;
  for (int index = 0; index < wrt_count; index++) {
    Edge *input = &vertex->inputs.items[of_count + index];
    results[index] = bind_wrt(input);
    if (results[index] == DTYPE_RESOURCE && is_stated) {
      results[index] = stated->dtypes[index];
    }
    dtypes[of_count + index] = port_dtype(edge_port(*input));
  }
  for (int index = 0; !is_gradient && index < output_count; index++) {
    results[index] = dtypes[(int64_t)index * of_count / output_count];
  }
  const Attr lists[] = {attr_types("Tof", dtypes, of_count),
                        attr_types("Twrt", dtypes + of_count, wrt_count),
                        attr_types("Tseeds", dtypes + of_count + wrt_count, seed_count),
                        attr_types("Tout", results, output_count)};
  ARRAY_OF(Attr) attrs = {0};
  for (int index = 0; index < COUNT_OF(lists) + given.count; index++) {
    const Attr *attr =
        index < COUNT_OF(lists) ? &lists[index] : &given.items[index - COUNT_OF(lists)];
    if (!attrs_find((Attrs){attrs.items, attrs.count}, attr->name)) {
      TRY(ARRAY_PUSH(&body->arena, &attrs, *attr));
    }
  }
  TRY(op_bind(&body->arena, op_definition(vertex->op), (Attrs){attrs.items, attrs.count}, dtypes,
              vertex->inputs.count, &vertex->attrs));
  body->importer->needs_gradients = true;
  return bind_outputs(body, vertex);
}

static Status bind_vertex(Body *body, Vertex *vertex) {
  TRY(resolve_inputs(body, vertex));
  read_references(vertex);
  if (vertex->kind != VERTEX_OP || vertex_was_tolerated(vertex)) {
    return STATUS_OK;
  }
  Attrs given = vertex->source->attrs;
  if (body->function) {
    TRY(attrs_substitute(&body->arena, given, body->arguments, &given));
  }
  if (op_has(vertex->op, TRANSFORMS)) {
    return bind_request(body, vertex, given);
  }
  if (vertex->op != OP_Unknown) {
    return bind_known(body, vertex, given);
  }
  const GraphFunction *function = graph_find_function(body->importer->graph, vertex->source->op);
  return function ? bind_named_call(body, vertex, function, given) : STATUS_OK;
}

/* Makes each back edge deliver what its Merge holds. */
static Status bind_back_edges(Vertex *merge) {
  const Port *held = &merge->outputs.items[0];
  for (int position = 0; position < merge->inputs.count; position++) {
    Edge *input = &merge->inputs.items[position];
    Port *given = edge_port(*input);
    if (input->vertex->op == OP_NextIteration && held->carrier == CARRIES_VALUE &&
        given->carrier == CARRIES_REFERENCE) {
      input->vertex->inputs.items[0].is_read = true;
      given->carrier = CARRIES_VALUE;
    }
    DType dtype = input->is_read ? given->dtype : port_dtype(given);
    if (dtype != port_dtype(held)) {
      Status status =
          status_invalid("it holds %s, but '%s' gives it %s", dtype_name(port_dtype(held)),
                         input->vertex->origin->name, dtype_name(dtype));
      return explain_edge_dtype(status, "the next value", *input);
    }
  }
  return STATUS_OK;
}

Status body_bind(Body *body) {
  for (int position = 0; position < body->order.count; position++) {
    Vertex *vertex = body->order.items[position];
    if (vertex->op == OP_NextIteration) {
      TRY(ARRAY_PUSH(&body->arena, &vertex->outputs, (Port){0}));
    }
  }
  for (int position = 0; position < body->order.count; position++) {
    Vertex *vertex = body->order.items[position];
    TRY(tolerate_vertex(blame_or_note_caller(bind_vertex(body, vertex), body, vertex), body,
                        vertex));
  }
  for (int position = 0; position < body->order.count; position++) {
    Vertex *vertex = body->order.items[position];
    if (vertex->op == OP_Merge) {
      TRY(vertex_blame(bind_back_edges(vertex), vertex));
    }
  }
  return STATUS_OK;
}
