/* Writes the functions that the program calls. One that has not changed is only named. */
#include "compat/export/writer.h"

bool is_unchanged(const Exporter *exporter, const Function *function) {
  const GraphFunction *source = function->source;
  return source && !(summary_of_function(&exporter->summary, source->name)->traits &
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

/* A name that an earlier conversion numbered gets a new number, not one more. */
static int length_without_number(const char *name) {
  const char *mark = strrchr(name, '_');
  bool is_numbered = mark && mark[1 + strspn(mark + 1, "0123456789")] == '\0';
  return (int)(is_numbered ? (size_t)(mark - name) : strlen(name));
}

static Status fresh_function_name(Exporter *exporter, const char *hint, const char **out_name) {
  const char *stem;
  TRY(plain_name(&exporter->scratch, hint, "function", &stem));
  *out_name = stem;
  int length = length_without_number(stem);
  for (int number = exporter->result->functions.count;
       graph_find_function(exporter->source, *out_name) ||
       graph_find_function(exporter->result, *out_name);
       number++) {
    TRY(arena_format(&exporter->scratch, out_name, "%.*s_%d", length, stem, number));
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

static Status declare_arguments(Writer *writer, GraphFunction *written) {
  const Function *function = writer->function;
  Arena *arena = &writer->exporter->result->arena;
  GraphArgument argument;
  for (int i = 0; i < function->parameter_count; i++) {
    const Node *parameter = function->nodes.items[i];
    TRY(declare_argument(writer, parameter->origin->name, parameter->types[0].dtype, &argument));
    TRY(ARRAY_PUSH(arena, &written->parameters, argument));
    writer->tensors[i] = writer->controls[i] = argument.name;
  }
  for (int i = 0; i < function->result_count; i++) {
    const char *hint;
    TRY(arena_format(&writer->exporter->scratch, &hint, "result_%d", i));
    TRY(declare_argument(writer, hint, value_dtype(function->results[i]), &argument));
    TRY(ARRAY_PUSH(arena, &written->results, argument));
  }
  return STATUS_OK;
}

static Status write_function(Exporter *exporter, const Function *function) {
  GraphFunction *written = exporter->written[function->id];
  Arena *arena = &exporter->result->arena;
  Writer writer;
  TRY(writer_begin(&writer, exporter, function, &written->body));
  TRY(declare_arguments(&writer, written));
  plan_identities(&writer);
  for (int id = function->parameter_count; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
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
    TRY(write_function(exporter, exporter->pending.items[i]));
  }
  return STATUS_OK;
}
