/* Partial runs. Each part is an ordinary run, which also fetches what later parts need of the
 * operations that it runs. Those parts are fed that, and are told which operations have finished.
 *
 * What lies inside a TensorFlow 1 loop or branch cannot be fetched, so a later part that needs
 * another result of one runs it again. */
#include "api/tensorflow/handles.h"
#include "compat/datasets.h"

typedef struct {
  Tensor *value; /* NULL until it has been fed or computed. */
  bool is_feed;
  bool is_awaited; /* It is a fetch that has not been fetched. */
} Slot;

typedef struct {
  TF_Operation *operation;
  Slot *slots; /* By output, after one that stands for running it as a target. */
  int depth;   /* Above 0 if its outputs lie in a loop or a branch. */
  int next_edge;
  int search; /* The latest that found it. */
  int part;   /* The one that runs it, or 0. */
} Member;

typedef ARRAY_OF(Member *) Members;
typedef ARRAY_OF(TF_Output) Outputs;

/* A handle points to `name`, since bindings print it. */
typedef struct {
  char name[sizeof "partial run"];
  Arena arena;
  const TF_Session *session;
  Table members; /* By operation. */
  Outputs known; /* Those that have a value. */
  Outputs finished;
  Outputs wanted; /* The fetches and the targets. */
  int search_count;
} PartialRun;

static Status find_member(PartialRun *run, TF_Operation *operation, Member **out_member) {
  *out_member = table_get(&run->members, KEY_OF(operation));
  if (*out_member) {
    return STATUS_OK;
  }
  TRY(ARENA_NEW(&run->arena, out_member, 1));
  (*out_member)->operation = operation;
  TRY(ARENA_NEW(&run->arena, &(*out_member)->slots, (size_t)operation->output_count + 1));
  return table_set_copy(&run->arena, &run->members, KEY_OF(operation), *out_member);
}

static Status find_slot(PartialRun *run, TF_Output output, Slot **out_slot) {
  const TF_Graph *graph = run->session->graph;
  if (!output.oper || output.oper->owner != graph || output.index < CONTROL_INDEX ||
      output.index >= output.oper->output_count) {
    return status_invalid("a partial run names something that is not of the session's graph");
  }
  Member *member;
  TRY(find_member(run, output.oper, &member));
  *out_slot = &member->slots[output.index + 1];
  return STATUS_OK;
}

/* The fetches, and then the targets. */
static TF_Output wanted_at(const Ports *ports, int index) {
  return index < ports->fetch_count
             ? ports->fetches[index]
             : (TF_Output){(TF_Operation *)ports->targets[index - ports->fetch_count],
                           CONTROL_INDEX};
}

static Status set_up(PartialRun *run, const Ports *ports) {
  Slot *slot = NULL;
  for (int index = 0; index < ports->feed_count; index++) {
    TRY(output_check(run->session->graph, ports->feeds[index]));
    TRY(find_slot(run, ports->feeds[index], &slot));
    slot->is_feed = true;
  }
  for (int index = 0; index < ports->fetch_count + ports->target_count; index++) {
    TRY(find_slot(run, wanted_at(ports, index), &slot));
    TRY(ARRAY_PUSH(&run->arena, &run->wanted, wanted_at(ports, index)));
    slot->is_awaited = true;
  }
  return STATUS_OK;
}

void TF_SessionPRunSetup(TF_Session *session, const TF_Output *feeds, int feed_count,
                         const TF_Output *fetches, int fetch_count,
                         const TF_Operation *const *targets, int target_count, const char **handle,
                         TF_Status *status) {
  PartialRun *run;
  *handle = NULL;
  if (!report(status, HEAP_NEW(&run, 1))) {
    return;
  }
  *run = (PartialRun){"partial run", .session = session};
  Ports ports = {feeds, feed_count, fetches, fetch_count, targets, target_count};
  if (report(status, set_up(run, &ports))) {
    *handle = run->name;
  } else {
    TF_DeletePRunHandle(run->name);
  }
}

void TF_DeletePRunHandle(const char *handle) {
  if (handle) {
    arena_free(&((PartialRun *)handle)->arena);
    memory_free((PartialRun *)handle);
  }
}

/* Searching. */

static Op op_of(const TF_Operation *operation) {
  const OpDefinition *definition = operation->inferred.definition;
  return definition ? op_modern(definition->op) : OP_Unknown;
}

/* A loop's Enter and its Switch each lead one level in, and its Exit leads out of both. */
static void find_depth(const PartialRun *run, Member *member) {
  const TF_Operation *operation = member->operation;
  bool has_back_edge = false;
  member->depth = 0;
  for (int input = 0; input < operation->node->input_count; input++) {
    const TF_Operation *source = operation->edges[input].source.oper;
    const Member *need = table_get(&run->members, KEY_OF(source));
    if (need && op_of(source) == OP_NextIteration) {
      has_back_edge = true;
    } else if (need && need->depth > member->depth) {
      member->depth = need->depth;
    }
  }
  Op op = op_of(operation);
  member->depth += op == OP_Enter || op == OP_Switch || op == OP__SwitchN;
  member->depth -= op == OP_Exit ? 2 : op == OP_Merge && !has_back_edge;
}

/* What a search goes on with, and finds. */
typedef struct {
  Arena *arena;
  int number;
  int part; /* Unless 0, the search stops at what this part runs, and lists that in `border`. */
  Members path;
  Members found;
  Outputs border;
} Search;

static bool can_be_kept(const Member *member, TF_Output output) {
  const TF_Operation *operation = member->operation;
  return member->depth <= 0 &&
         (output.index == CONTROL_INDEX ||
          (operation->input_count > 0 && !output_is_reference(output) &&
           !(op_uses_dataset(op_of(operation)) && output_type(output)->dtype == DTYPE_VARIANT)));
}

static Status reach(PartialRun *run, Search *search, TF_Output output) {
  Slot *slot = NULL;
  Member *member;
  TRY(find_slot(run, output, &slot));
  TRY(find_member(run, output.oper, &member));
  if (slot->is_feed && !slot->value && !search->part) {
    return status_invalid("this part needs '%s', which has not been fed yet",
                          output.oper->node->name);
  }
  if (slot->value || slot->is_feed) {
    return STATUS_OK;
  }
  if (search->part && member->part == search->part) {
    /* Rather than run again, a write to a variable gives the value that it left. */
    bool is_write = output_is_reference(output) && output.oper->input_count > 1;
    if (can_be_kept(member, output) || (is_write && member->depth <= 0)) {
      return ARRAY_PUSH(search->arena, &search->border, output);
    }
  }
  if (member->search == search->number) {
    return STATUS_OK;
  }
  member->search = search->number;
  member->next_edge = 0;
  return ARRAY_PUSH(search->arena, &search->path, member);
}

/* Finds what `output` needs and has not got, each after its own needs. */
static Status search_from(PartialRun *run, Search *search, TF_Output output) {
  TRY(reach(run, search, output));
  while (search->path.count > 0) {
    Member *member = search->path.items[search->path.count - 1];
    if (member->next_edge < member->operation->node->input_count) {
      TRY(reach(run, search, member->operation->edges[member->next_edge++].source));
    } else {
      find_depth(run, member);
      search->path.count--;
      TRY(ARRAY_PUSH(search->arena, &search->found, member));
    }
  }
  return STATUS_OK;
}

/* Lists what the part will compute and a later one needs. */
static Status find_border(PartialRun *run, Arena *arena, const Ports *ports, Outputs *out_border) {
  Search now = {arena, ++run->search_count};
  for (int index = 0; index < ports->fetch_count + ports->target_count; index++) {
    Slot *slot = NULL;
    TF_Output output = wanted_at(ports, index);
    TRY(find_slot(run, output, &slot));
    if (!slot->is_awaited) {
      return status_invalid("'%s' was not set up to be fetched or run, or has been already",
                            output.oper->node->name);
    }
    slot->is_awaited = false;
    TRY(search_from(run, &now, output));
  }
  for (int index = 0; index < now.found.count; index++) {
    now.found.items[index]->part = now.number;
  }
  Search later = {arena, ++run->search_count, now.number};
  for (int index = 0; index < run->wanted.count; index++) {
    Slot *slot = NULL;
    TRY(find_slot(run, run->wanted.items[index], &slot));
    TRY(slot->is_awaited ? search_from(run, &later, run->wanted.items[index]) : STATUS_OK);
  }
  *out_border = later.border;
  return STATUS_OK;
}

/* Running a part. */

/* Takes over `value`. */
static Status remember(PartialRun *run, TF_Output output, Tensor *value) {
  Slot *slot = NULL;
  TRY(arena_adopt_tensor(&run->arena, value));
  TRY(find_slot(run, output, &slot));
  if (!slot->value) {
    TRY(ARRAY_PUSH(&run->arena, output.index == CONTROL_INDEX ? &run->finished : &run->known,
                   output));
    slot->value = value;
  }
  return STATUS_OK;
}

static Status take_feeds(PartialRun *run, const Ports *ports, TF_Tensor *const *values) {
  for (int index = 0; index < ports->feed_count; index++) {
    Slot *slot = NULL;
    Tensor *value;
    TRY(find_slot(run, ports->feeds[index], &slot));
    if (!slot->is_feed || slot->value) {
      return status_invalid("'%s' was not set up to be fed, or has been already",
                            ports->feeds[index].oper->node->name);
    }
    TRY(tensor_keep(values[index], &value));
    TRY(remember(run, ports->feeds[index], value));
  }
  return STATUS_OK;
}

static Status add_feeds(PartialRun *run, Arena *arena, Ports *ports, Tensor ***out_values) {
  TF_Output *feeds;
  ports->finished_count = run->finished.count;
  ports->feed_count = run->known.count + run->finished.count;
  TRY(ARENA_NEW(arena, &feeds, ports->feed_count));
  TRY(ARENA_NEW(arena, out_values, ports->feed_count));
  for (int index = 0; index < ports->feed_count; index++) {
    Slot *slot = NULL;
    feeds[index] = index < run->known.count ? run->known.items[index]
                                            : run->finished.items[index - run->known.count];
    TRY(find_slot(run, feeds[index], &slot));
    (*out_values)[index] = slot->value;
  }
  ports->feeds = feeds;
  return STATUS_OK;
}

static Status add_fetches(Arena *arena, Outputs border, Ports *ports) {
  Outputs fetches = {0};
  for (int index = 0; index < ports->fetch_count; index++) {
    TRY(ARRAY_PUSH(arena, &fetches, ports->fetches[index]));
  }
  for (int index = 0; index < border.count; index++) {
    TRY(border.items[index].index == CONTROL_INDEX
            ? STATUS_OK
            : ARRAY_PUSH(arena, &fetches, border.items[index]));
  }
  ports->fetches = fetches.items;
  ports->fetch_count = fetches.count;
  return STATUS_OK;
}

/* Takes over the fetched values, which are those of the border's tensors in order. */
static Status remember_border(PartialRun *run, Outputs border, Tensor **fetched) {
  Status status = STATUS_OK;
  for (int index = 0; index < border.count; index++) {
    Tensor *value = NULL;
    if (border.items[index].index == CONTROL_INDEX) {
      status_keep_first(&status, tensor_create_scalar(DTYPE_BOOL, 1, &value));
    } else {
      value = *fetched++;
    }
    status_keep_first(&status, value ? remember(run, border.items[index], value) : STATUS_OK);
  }
  return status;
}

static Status run_part(TF_Session *session, PartialRun *run, Arena *arena, const Ports *asked,
                       TF_Tensor *const *values, TF_Tensor **results) {
  if (!run || run->session != session) {
    return status_invalid("the handle is of no partial run of this session");
  }
  TRY(take_feeds(run, asked, values));
  Outputs border = {0};
  pthread_mutex_lock(&session->graph->lock);
  Status status = find_border(run, arena, asked, &border);
  pthread_mutex_unlock(&session->graph->lock);
  TRY(status);
  Ports ports = *asked;
  Tensor **fed;
  Tensor **fetched;
  TRY(add_feeds(run, arena, &ports, &fed));
  TRY(add_fetches(arena, border, &ports));
  TRY(ARENA_NEW(arena, &fetched, ports.fetch_count));
  TRY(session_run_ports(session, arena, &ports, fed, fetched));
  status = remember_border(run, border, fetched + asked->fetch_count);
  for (int index = 0; status && index < asked->fetch_count; index++) {
    tensor_release(fetched[index]);
  }
  return status ? status : hand_over_all(fetched, asked->fetch_count, results);
}

void TF_SessionPRun(TF_Session *session, const char *handle, const TF_Output *feeds,
                    TF_Tensor *const *values, int feed_count, const TF_Output *fetches,
                    TF_Tensor **results, int fetch_count, const TF_Operation *const *targets,
                    int target_count, TF_Status *status) {
  for (int index = 0; index < fetch_count; index++) {
    results[index] = NULL;
  }
  Ports ports = {feeds, feed_count, fetches, fetch_count, targets, target_count};
  Arena arena = {0};
  report(status, run_part(session, (PartialRun *)handle, &arena, &ports, values, results));
  arena_free(&arena);
}
