#include "tests/support/threaded.h"

#include "functions/ir/verify.h"

static void keep_printed(void *buffer, Bytes text) {
  buffer_append(buffer, text.data, text.size);
}

static const char *keep_text(Arena *arena, Buffer *buffer) {
  const char *text;
  assert_ok(arena_string(arena, buffer_bytes(buffer), &text));
  buffer_free(buffer);
  return text;
}

Witness witness_run(Sketch *sketch, Function *function, int threads, ReportKind report) {
  Arena *arena = &sketch->library->arena;
  Buffer printed = {0};
  Buffer reported = {0};
  State *state;
  Program *program;
  Witness witness;
  assert_ok(ARENA_NEW(arena, &witness.outputs, function->result_count));
  assert_ok(state_create(&(Host){&printed, keep_printed}, &state));
  assert_ok(
      compile_function(function, state, &(CompileOptions){threads, report != NO_REPORT}, &program));
  RunOptions options = {.trace = report == TRACE_REPORT ? &reported : NULL,
                        .profile = report >= PROFILE_REPORT ? &reported : NULL,
                        .profile_levels = report == SHALLOW_PROFILE_REPORT ? 2 : 0};
  Status status = program_run(program, &options, sketch->inputs, witness.outputs);
  assert_ok(arena_string(arena, bytes_of_string(status_message(status)), &witness.error));
  for (int i = 0; !status && i < function->result_count; i++) {
    assert_ok(arena_adopt_tensor(arena, witness.outputs[i]));
  }
  status_free(status);
  program_free(program);
  state_free(state);
  witness.printed = keep_text(arena, &printed);
  witness.report = keep_text(arena, &reported);
  return witness;
}

Witness witness_any_threads(Sketch *sketch, Function *function) {
  static const int counts[] = {2, 3, 7};
  Witness serial = witness_run(sketch, function, 1, NO_REPORT);
  for (int k = 0; k < COUNT_OF(counts); k++) {
    Witness parallel = witness_run(sketch, function, counts[k], NO_REPORT);
    assert_string_equal(parallel.error, serial.error);
    assert_string_equal(parallel.printed, serial.printed);
    for (int i = 0; !*serial.error && i < function->result_count; i++) {
      assert_true(tensor_equal(parallel.outputs[i], serial.outputs[i]));
    }
  }
  return serial;
}

int count_forks(Function *function, Opcode opcode) {
  State *state;
  Program *program;
  assert_ok(state_create(NULL, &state));
  assert_ok(compile_function(function, state, &(CompileOptions){.threads = 2}, &program));
  assert_ok(verify_program((Function *)program->procedures.items[0]->function));
  int count = 0;
  for (int i = 0; i < program->procedures.count; i++) {
    const Procedure *procedure = program->procedures.items[i];
    for (int position = 0; position < procedure->code.count; position++) {
      count += procedure->code.items[position].opcode == opcode;
    }
  }
  program_free(program);
  state_free(state);
  return count;
}

void name_next_nodes(Builder *builder, const char *name) {
  Origin *origin;
  assert_ok(ARENA_COPY(&builder->library->arena, &origin, &(Origin){name}, 1));
  builder->origin = origin;
}

Value build_churn(Builder *builder, Value x, Value trips) {
  enum { STEPS = 8 };
  const Origin *origin = builder->origin;
  name_next_nodes(builder, "churn");
  Builder parts[2];
  Value counters[2];
  Value y = NO_VALUE;
  for (int i = 0; i < 2; i++) {
    builder_begin_inside(&parts[i], builder, "churn");
    counters[i] = builder_parameter(&parts[i], value_type(trips));
    y = builder_parameter(&parts[i], value_type(x));
  }
  builder_return(&parts[0], VALUES(build_binary(&parts[0], OP_Less, counters[0], trips)));
  for (int step = 0; step < STEPS; step++) {
    y = build_add(&parts[1], build_unary(&parts[1], OP_Tanh, y), x);
  }
  builder_return(&parts[1],
                 VALUES(build_add(&parts[1], counters[1], build_int32(&parts[1], 1)), y));
  Node *loop = build_loop(builder, VALUES(build_int32(builder, 0), x), &parts[0], &parts[1]);
  builder->origin = origin;
  return node_output(loop, 1);
}

Value build_scaled_by(Builder *builder, Value x, Value factor) {
  return build_multiply(builder, x, build_cast(builder, factor, value_dtype(x)));
}

void build_check_below(Builder *builder, const char *name, Value x, int limit) {
  const Origin *origin = builder->origin;
  name_next_nodes(builder, name);
  Value is_below = build_binary(builder, OP_Less, x, build_int32(builder, limit));
  build_node(builder, OP_Assert, VALUES(is_below, x), NO_ATTRS);
  builder->origin = origin;
}

void build_print(Builder *builder, Value x) {
  Value text = build(builder, OP_StringFormat, VALUES(x), NO_ATTRS);
  build_node(builder, OP_PrintV2, VALUES(text), ATTRS(attr_string("end", " ")));
}

void check_contains(const char *text, const char *words, const char *file, int line) {
  if (!strstr(text, words)) {
    print_error("\"%s\" is not in:\n%s\n", words, text);
    _fail(file, line);
  }
}
