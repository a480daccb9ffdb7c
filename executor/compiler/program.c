/* Compiles a program, one procedure at a time. */
#include "executor/compiler/compiler.h"
#include "executor/native/tier.h"
#include "executor/threads/parallel.h"

enum { SPARE_NODES = 100000 };

Procedure *procedure_for(Compiler *compiler, const Function *function) {
  Procedure **procedure = &compiler->procedures[function->id];
  Program *program = compiler->program;
  if (!*procedure && compiler_check(compiler, ARENA_NEW(&program->arena, procedure, 1))) {
    (*procedure)->function = function;
    compiler_check(compiler, ARRAY_PUSH(&program->arena, &program->procedures, *procedure));
  }
  return *procedure;
}

static Place parameter_place(Compiler *compiler, const Type *type) {
  if (compiler->procedure->borrows_inputs && !is_unboxed(type)) {
    return (Place){new_register(compiler, DTYPE_INVALID), type->dtype};
  }
  return new_place(compiler, type);
}

static void compile_procedure(Compiler *compiler, Procedure *procedure) {
  const Function *function = procedure->function;
  compiler->procedure = procedure;
  compiler->location = (Location){0};
  procedure->parameters = compiler_keep(compiler, function->parameter_count, sizeof(int32_t));
  procedure->results = compiler_keep(compiler, function->result_count, sizeof(int32_t));
  Place *operands = compiler_scratch(compiler, function->parameter_count, sizeof *operands);
  Place *targets = compiler_scratch(compiler, function->result_count, sizeof *targets);
  if (!targets) {
    return;
  }
  new_register(compiler, DTYPE_INVALID); /* NO_REGISTER */
  for (int i = 0; i < function->parameter_count; i++) {
    operands[i] = parameter_place(compiler, value_type(function_parameter(function, i)));
    procedure->parameters[i] = operands[i].index;
  }
  for (int i = 0; i < function->result_count; i++) {
    targets[i] = new_place(compiler, function_result_type(function, i));
    procedure->results[i] = targets[i].index;
  }
  compile_block(compiler, function, operands, targets);
  emit_code(compiler, (Instruction){DO_RETURN});
}

static Status compile_all(Compiler *compiler, Function *root) {
  Arena *scratch = &compiler->scratch;
  TRY(call_graph_build(scratch, root, &compiler->calls));
  TRY(costs_estimate(scratch, root, &compiler->costs));
  TRY(ARENA_NEW(scratch, &compiler->usages, compiler->calls.id_limit));
  TRY(ARENA_NEW(scratch, &compiler->procedures, compiler->calls.id_limit));
  TRY(ARENA_NEW(scratch, &compiler->is_open, compiler->calls.id_limit));
  procedure_for(compiler, root);
  for (int i = 0; i < compiler->program->procedures.count && !compiler->status; i++) {
    compile_procedure(compiler, compiler->program->procedures.items[i]);
  }
  return compiler->status;
}

static Status build_program(Program *program, Function *root, const CompileOptions *options) {
  Compiler compiler = {program, .is_observed = options->observed, .as_written = options->as_written,
                       .spare_nodes = SPARE_NODES};
  Status status = compile_all(&compiler, root);
  arena_free(&compiler.scratch);
  TRY(status);
  return native_tier_start(program, options->native);
}

int compile_threads(const CompileOptions *options) {
  int threads = options->threads > 0 ? options->threads : parallel_default_threads();
  return threads < MOST_THREADS ? threads : MOST_THREADS;
}

Status program_compile(Function *root, State *state, const CompileOptions *options,
                       Program **out_program) {
  Program *program;
  TRY(HEAP_NEW(&program, 1));
  program->state = state;
  program->threads = compile_threads(options);
  Status status = build_program(program, root, options);
  if (status) {
    program_free(program);
    return status;
  }
  *out_program = program;
  return STATUS_OK;
}

void program_free(Program *program) {
  if (program) {
    arena_free(&program->arena);
    memory_free(program);
  }
}
