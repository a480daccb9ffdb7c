/* A loop's first iterations get a line for each event. What happens in the others, inner loops
 * included, is only counted, and the counts follow when the loop ends. Once the trace is long, the
 * same holds for all that comes after. So at most one stretch of the run is being counted at a
 * time.
 */
#include "executor/machine/trace.h"

#include <inttypes.h>

#include "executor/machine/machine.h"
#include "functions/support/containers/table.h"

enum { DETAILED_ITERATIONS = 3, MOST_DETAILED_LINES = 200, MOST_COUNTS = 40, DEEPEST_INDENT = 24 };

typedef enum {
  LINE_ITERATION,  /* "iteration `number`" */
  LINE_REMAINDER,  /* "from iteration `number` on", or without a node, "from here on" */
  LINE_ARM,        /* A branch took arm `number`, `times` times. */
  LINE_LOOP,       /* A loop ran `times` times, for `number` iterations. */
  LINE_FAILED_LOOP /* A loop stopped in iteration `number`. */
} LineKind;

typedef struct {
  LineKind kind;
  int depth;
  const Node *node;
  int64_t number;
  int64_t times; /* 0 for a single event, in its place. */
} Line;

typedef struct {
  const Node *node;
  const int64_t *iteration;
  int64_t announced; /* The latest iteration that has a line. */
  Line *line;        /* NULL if the loop is only counted. */
} OpenLoop;

struct Trace {
  Arena *arena;
  bool is_incomplete; /* For lack of memory. */
  Table loop_origins;
  ARRAY_OF(Line *) lines;
  ARRAY_OF(OpenLoop) loops;
  int counting_depth; /* The number of loops that were open when counting began, or -1. */
  Table counts;       /* The lines of this stretch, by CountKey. */
};

typedef struct {
  const Origin *origin;
  int64_t arm; /* -1 for a loop. */
} CountKey;

static bool succeeds(Trace *trace, Status status) {
  trace->is_incomplete |= status != STATUS_OK;
  status_free(status);
  return !trace->is_incomplete;
}

Status trace_create(Arena *arena, const Program *program, Trace **out_trace) {
  Trace *trace;
  TRY(ARENA_NEW(arena, &trace, 1));
  *trace = (Trace){arena, .counting_depth = -1};
  for (int i = 0; i < program->procedures.count; i++) {
    const Procedure *procedure = program->procedures.items[i];
    for (int position = 0; position < procedure->code.count; position++) {
      const Node *node = procedure->locations.items[position].node;
      if (procedure->code.items[position].opcode == DO_LOOP) {
        TRY(table_set(arena, &trace->loop_origins, KEY_OF(node->origin), node));
      }
    }
  }
  *out_trace = trace;
  return STATUS_OK;
}

/* NULL for lack of memory. */
static Line *add_line(Trace *trace, Line line) {
  Line *kept;
  bool is_added = succeeds(trace, ARENA_COPY(trace->arena, &kept, &line, 1)) &&
                  succeeds(trace, ARRAY_PUSH(trace->arena, &trace->lines, kept));
  return is_added ? kept : NULL;
}

/* Adds the heading that the next event needs, if any. Returns whether it is only to be counted. */
static bool prepare_for_event(Trace *trace) {
  if (trace->counting_depth >= 0) {
    return true;
  }
  int depth = trace->loops.count;
  OpenLoop *loop = depth > 0 ? &trace->loops.items[depth - 1] : NULL;
  int64_t iteration = loop ? *loop->iteration : 0;
  if (iteration >= DETAILED_ITERATIONS || trace->lines.count >= MOST_DETAILED_LINES) {
    bool is_whole = loop && iteration != loop->announced;
    add_line(trace, (Line){LINE_REMAINDER, loop ? 2 * depth - 1 : 0, is_whole ? loop->node : NULL,
                           iteration});
    trace->counting_depth = depth;
    trace->counts = (Table){0};
    return true;
  }
  if (loop && iteration != loop->announced) {
    loop->announced = iteration;
    add_line(trace, (Line){LINE_ITERATION, 2 * depth - 1, .number = iteration});
  }
  return false;
}

/* The line that counts an arm or a loop in this stretch, or NULL for lack of memory. */
static Line *count_line(Trace *trace, const Node *node, int arm) {
  CountKey key = {node->origin, arm};
  Line *line = table_get(&trace->counts, KEY_OF(key));
  if (!line) {
    int depth = trace->counting_depth > 0 ? 2 * trace->counting_depth : 1;
    line = add_line(trace,
                    arm < 0 ? (Line){LINE_LOOP, depth, node} : (Line){LINE_ARM, depth, node, arm});
    succeeds(trace, table_set_copy(trace->arena, &trace->counts, KEY_OF(key), line));
  }
  return line;
}

void trace_begin_loop(Trace *trace, const Node *loop, const int64_t *iteration) {
  OpenLoop open = {loop, iteration, -1};
  if (trace->is_incomplete) {
    return;
  }
  if (prepare_for_event(trace)) {
    count_line(trace, loop, -1); /* So that it comes before what is in it. */
  } else {
    open.line = add_line(trace, (Line){LINE_LOOP, 2 * trace->loops.count, loop});
  }
  succeeds(trace, ARRAY_PUSH(trace->arena, &trace->loops, open));
}

void trace_end_loop(Trace *trace, bool has_failed) {
  if (trace->is_incomplete) {
    return;
  }
  const OpenLoop *loop = &trace->loops.items[--trace->loops.count];
  if (loop->line) {
    loop->line->kind = has_failed ? LINE_FAILED_LOOP : LINE_LOOP;
    loop->line->number = *loop->iteration;
    trace->counting_depth = -1;
    return;
  }
  Line *line = count_line(trace, loop->node, -1);
  if (line) {
    line->times++;
    line->number += *loop->iteration;
  }
}

/* A branch under a loop's name is the optimiser's: it guards what was moved out of that loop. */
void trace_take_arm(Trace *trace, const Node *branch, int arm) {
  if (trace->is_incomplete || table_get(&trace->loop_origins, KEY_OF(branch->origin))) {
    return;
  }
  if (!prepare_for_event(trace)) {
    add_line(trace, (Line){LINE_ARM, 2 * trace->loops.count, branch, arm});
    return;
  }
  Line *line = count_line(trace, branch, arm);
  if (line) {
    line->times++;
  }
}

static void print_count(Buffer *buffer, int64_t count, const char *noun) {
  buffer_format(buffer, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void print_event(Buffer *buffer, const Line *line) {
  print_construct(buffer, line->node);
  buffer_append_string(buffer, ": ");
  if (line->kind == LINE_FAILED_LOOP) {
    buffer_format(buffer, "stopped in iteration %" PRId64, line->number);
  } else if (line->kind == LINE_LOOP) {
    print_count(buffer, line->number, "iteration");
  } else if (line->node->op == OP_If) {
    buffer_append_string(buffer, line->number == 0 ? "true" : "false");
  } else {
    buffer_format(buffer, "arm %" PRId64, line->number);
  }
  if (line->times > 0) {
    buffer_append_string(buffer, line->kind == LINE_LOOP ? " in " : ", ");
    print_count(buffer, line->times, line->kind == LINE_LOOP ? "run" : "time");
  }
}

static void print_line(Buffer *buffer, const Line *line) {
  int depth = line->depth < DEEPEST_INDENT ? line->depth : DEEPEST_INDENT;
  buffer_format(buffer, "%*s", 2 * (depth + 1), "");
  if (line->kind == LINE_ITERATION) {
    buffer_format(buffer, "iteration %" PRId64 ":", line->number);
  } else if (line->kind == LINE_REMAINDER && line->node) {
    buffer_format(buffer, "from iteration %" PRId64 " on:", line->number);
  } else if (line->kind == LINE_REMAINDER) {
    buffer_append_string(buffer, "from here on:");
  } else {
    print_event(buffer, line);
  }
  buffer_append_string(buffer, "\n");
}

void trace_print(Buffer *buffer, const Trace *trace) {
  buffer->failed |= trace->is_incomplete;
  buffer_append_string(buffer, trace->lines.count ? "trace:\n" : "trace: no loop or branch ran\n");
  int counts = 0; /* In a row. */
  for (int i = 0; i < trace->lines.count; i++) {
    const Line *line = trace->lines.items[i];
    bool ends_row = i + 1 == trace->lines.count || trace->lines.items[i + 1]->times == 0;
    counts = line->times > 0 ? counts + 1 : 0;
    if (counts <= MOST_COUNTS) {
      print_line(buffer, line);
    } else if (ends_row) {
      buffer_format(buffer, "  and %d more such counts\n", counts - MOST_COUNTS);
    }
  }
}
