/* whorl compare: two models on the same feeds. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

static const char HELP[] =
    "usage: whorl compare MODEL OTHER [OPTION]...\n"
    "\n"
    "Runs two models on the same feeds, and reports the largest difference in each output of "
    "OTHER.\n"
    "The exit status is 1 if one is past the tolerance. Inputs that are not fed get random "
    "values:\n"
    "floats from -1 to 1, integers from 0 to 2, and a size of 3 where none is declared.\n"
    "\n"
    "Examples:\n"
    "  whorl compare old.pb new.pb --feed steps=100\n"
    "  # A training run and its export, with the options that made the export.\n"
    "  whorl compare run/model.meta served --checkpoint run --input x=IteratorGetNext:0 \\\n"
    "      --output y=logits --set training=false\n"
    "\n"
    "Options:\n"
    "  --feed NAME=VALUE          give an input of both a literal or FILE.npy\n"
    "  --fetch NAME               compare only these tensors\n"
    "  --input, --output, --set   cut MODEL first, as for 'whorl export'\n"
    "  --tolerance T              allow differences of T, times the value where that is above 1\n"
    "                             (default: 1e-4; for 64-bit floats 1e-9, for 16-bit ones 1e-2)\n"
    "  --seed N                   draw other random values\n"
    "  --other-checkpoint PREFIX  restore OTHER's variables from this checkpoint\n"
    "  --threads, --timeout and --memory-limit are as for 'whorl run'.\n";

enum { FREE_SIZE = 3, MOST_AXES = 32, MOST_RANDOM_ELEMENTS = 1 << 28 };

typedef struct {
  const Arguments *arguments;
  const whorl_graph *graphs[2];
  whorl_step *steps[2];
  unsigned short random[3];
  bool has_drawn;
} Comparison;

static bool is_float(int32_t type) {
  return strstr(whorl_type_name(type), "float") != NULL;
}

static bool is_complex(int32_t type) {
  return type == WHORL_COMPLEX64 || type == WHORL_COMPLEX128;
}

/* What either model declares of an input. Returns false if neither tells its type. */
static bool find_input_type(const Comparison *comparison, const char *name, int32_t *type,
                            int32_t *rank, int64_t *sizes) {
  *type = WHORL_NO_TYPE;
  *rank = WHORL_UNKNOWN;
  for (int side = 0; side < 2; side++) {
    int32_t own_type, own_rank;
    int64_t own[MOST_AXES];
    whorl_status_free(whorl_graph_tensor_type(comparison->graphs[side], name, &own_type, &own_rank,
                                              own, MOST_AXES));
    for (int axis = 0; axis < own_rank && axis < MOST_AXES; axis++) {
      sizes[axis] = own[axis] != WHORL_UNKNOWN || axis >= *rank ? own[axis] : sizes[axis];
    }
    *rank = own_type != WHORL_NO_TYPE && own_rank != WHORL_UNKNOWN ? own_rank : *rank;
    *type = own_type != WHORL_NO_TYPE ? own_type : *type;
  }
  *rank = *rank == WHORL_UNKNOWN ? 0 : *rank;
  return *type != WHORL_NO_TYPE && *rank <= MOST_AXES;
}

/* Writes random elements as a literal, which the library then gives any type. */
static void print_random(Comparison *comparison, FILE *stream, int32_t type, int64_t count) {
  fputc('[', stream);
  for (int64_t i = 0; i < count; i++) {
    double draw = erand48(comparison->random);
    fputs(i > 0 ? "," : "", stream);
    if (type == WHORL_BOOL) {
      fputs(draw < 0.5 ? "false" : "true", stream);
    } else if (is_complex(type)) {
      fprintf(stream, "%.6f%+.6fj", 2 * draw - 1, 2 * erand48(comparison->random) - 1);
    } else {
      fprintf(stream, "%.6g", is_float(type) ? 2 * draw - 1 : floor(FREE_SIZE * draw));
    }
  }
  fputc(']', stream);
}

/* Takes over the tensor, which is NULL after a failure. */
static bool feed_both(const Comparison *comparison, const char *name, whorl_tensor *tensor) {
  for (int side = 0; tensor && side < 2; side++) {
    whorl_step_feed(comparison->steps[side], name, tensor);
  }
  whorl_tensor_free(tensor);
  return tensor != NULL;
}

/* An input that no random value suits stays unfed, and the run asks for it if it is needed. */
static bool feed_random(Comparison *comparison, const char *name) {
  int32_t type, rank;
  int64_t sizes[MOST_AXES];
  bool is_known = find_input_type(comparison, name, &type, &rank, sizes);
  double count = 1;
  for (int axis = 0; is_known && axis < rank; axis++) {
    sizes[axis] = sizes[axis] == WHORL_UNKNOWN ? FREE_SIZE : sizes[axis];
    count *= (double)sizes[axis];
  }
  char *literal = NULL;
  size_t length;
  FILE *stream = is_known && type != WHORL_STRING && count <= MOST_RANDOM_ELEMENTS
                     ? open_memstream(&literal, &length)
                     : NULL;
  if (!stream) {
    return true;
  }
  comparison->has_drawn = true;
  print_random(comparison, stream, type, (int64_t)count);
  fclose(stream);
  whorl_tensor *flat, *tensor = NULL;
  if (succeeded(whorl_tensor_parse(type, literal, &flat))) {
    succeeded(whorl_tensor_create(type, rank, sizes, whorl_tensor_data(flat), &tensor));
  }
  whorl_tensor_free(flat);
  free(literal);
  return feed_both(comparison, name, tensor);
}

static bool is_fed(const Arguments *arguments, const char *name) {
  bool is_found = false;
  size_t size = strlen(name);
  for (int i = 0; i < arguments->count; i++) {
    const char *text = arguments->items[i].text;
    is_found |= arguments->items[i].option == OPTION_FEED && strncmp(text, name, size) == 0 &&
                (!text[size] || strcmp(text + size, ":0") == 0);
  }
  return is_found;
}

static bool feed_inputs(Comparison *comparison) {
  const Arguments *arguments = comparison->arguments;
  whorl_tensor *names;
  bool done = succeeded(whorl_graph_list(comparison->graphs[1], WHORL_LIST_INPUTS, &names));
  for (int64_t i = 0; done && i < whorl_tensor_count(names); i++) {
    const char *name = whorl_tensor_string(names, i, NULL);
    done = is_fed(arguments, name) || feed_random(comparison, name);
  }
  whorl_tensor_free(names);
  for (int i = 0; done && i < arguments->count; i++) {
    const Argument *feed = &arguments->items[i];
    done = feed->option != OPTION_FEED ||
           feed_both(comparison, feed->text, read_value(feed, comparison->graphs[1]));
  }
  return done;
}

/* A complex element counts as two. */
static double component(const whorl_tensor *tensor, int64_t index) {
  int32_t type = whorl_tensor_type(tensor);
  if (type == WHORL_COMPLEX64) {
    return ((const float *)whorl_tensor_data(tensor))[index];
  }
  return type == WHORL_COMPLEX128 ? ((const double *)whorl_tensor_data(tensor))[index]
                                  : whorl_tensor_real(tensor, index);
}

/* Infinite if what must be equal is not. Two NaNs agree. */
static double difference_at(const whorl_tensor *a, const whorl_tensor *b, int64_t index) {
  int32_t type = whorl_tensor_type(a);
  if (type == WHORL_STRING) {
    int64_t length, other_length;
    const char *text = whorl_tensor_string(a, index, &length);
    const char *other = whorl_tensor_string(b, index, &other_length);
    return length == other_length && memcmp(text, other, (size_t)length) == 0 ? 0 : INFINITY;
  }
  if (!is_float(type) && !is_complex(type)) {
    return whorl_tensor_integer(a, index) == whorl_tensor_integer(b, index) ? 0 : INFINITY;
  }
  double x = component(a, index);
  double y = component(b, index);
  if (x == y || (isnan(x) && isnan(y))) {
    return 0;
  }
  return isfinite(x) && isfinite(y) ? fabs(x - y) / fmax(1, fmax(fabs(x), fabs(y))) : INFINITY;
}

static bool have_one_form(const whorl_tensor *a, const whorl_tensor *b) {
  bool are_alike =
      whorl_tensor_type(a) == whorl_tensor_type(b) && whorl_tensor_rank(a) == whorl_tensor_rank(b);
  for (int32_t axis = 0; are_alike && axis < whorl_tensor_rank(a); axis++) {
    are_alike = whorl_tensor_size(a, axis) == whorl_tensor_size(b, axis);
  }
  return are_alike;
}

static double usual_tolerance(int32_t type) {
  if (type == WHORL_FLOAT64 || type == WHORL_COMPLEX128) {
    return 1e-9;
  }
  return type == WHORL_FLOAT32 || type == WHORL_COMPLEX64 ? 1e-4 : 1e-2;
}

static bool report_output(const Comparison *comparison, const char *name, int32_t index) {
  const whorl_tensor *a = whorl_step_result(comparison->steps[0], index);
  const whorl_tensor *b = whorl_step_result(comparison->steps[1], index);
  print_harmless(stdout, name);
  fputs(": ", stdout);
  print_form(a);
  if (!have_one_form(a, b)) {
    fputs(" against ", stdout);
    print_form(b);
    puts(": DIFFERS");
    return false;
  }
  int32_t type = whorl_tensor_type(a);
  int parts = is_complex(type) ? 2 : 1;
  double tolerance = option_number(comparison->arguments, OPTION_TOLERANCE, usual_tolerance(type));
  double largest = 0;
  int64_t worst = 0, past = 0;
  for (int64_t i = 0; i < whorl_tensor_count(a) * parts; i++) {
    double difference = difference_at(a, b, i);
    past += difference > tolerance;
    worst = difference > largest ? i : worst;
    largest = fmax(largest, difference);
  }
  if (largest == 0) {
    puts(", equal");
  } else if (type == WHORL_STRING) {
    printf(", first at element %lld: DIFFERS in %lld\n", (long long)worst, (long long)past);
  } else {
    printf(", furthest apart at element %lld, %.9g against %.9g: ", (long long)(worst / parts),
           component(a, worst), component(b, worst));
    printf(past > 0 ? "DIFFERS in %lld\n" : "agrees\n", (long long)past);
  }
  return past == 0;
}

static bool run_side(const Comparison *comparison, int side) {
  bool done = run_step(comparison->steps[side]);
  if (!done) {
    fprintf(stderr, "  while running '%s'%s\n",
            side == 0 ? comparison->arguments->model : comparison->arguments->other_model,
            comparison->has_drawn ? " on random inputs" : "");
  }
  return done;
}

static bool compare_outputs(const Comparison *comparison, Texts names) {
  if (names.count == 0) {
    fputs("whorl: say what to compare, with --fetch\n", stderr);
    return false;
  }
  for (int i = 0; i < 2 * names.count; i++) {
    whorl_step_fetch(comparison->steps[i % 2], names.items[i / 2]);
  }
  if (!run_side(comparison, 0) || !run_side(comparison, 1)) {
    return false;
  }
  bool agree = true;
  for (int i = 0; i < names.count; i++) {
    agree &= report_output(comparison, names.items[i], i);
  }
  return agree;
}

static bool compare_steps(Comparison *comparison) {
  Texts names = option_texts(comparison->arguments, OPTION_FETCH);
  whorl_tensor *outputs = NULL;
  bool done = names.count > 0 ||
              succeeded(whorl_graph_list(comparison->graphs[1], WHORL_LIST_OUTPUTS, &outputs));
  if (outputs) {
    free(names.items);
    names.items = allocate_or_exit((size_t)whorl_tensor_count(outputs), sizeof *names.items);
    for (; names.count < whorl_tensor_count(outputs); names.count++) {
      names.items[names.count] = whorl_tensor_string(outputs, names.count, NULL);
    }
  }
  done = done && feed_inputs(comparison) && compare_outputs(comparison, names);
  free(names.items);
  whorl_tensor_free(outputs);
  return done;
}

static bool compare_graphs(const Arguments *arguments, const whorl_graph *graph,
                           const whorl_graph *other) {
  uint32_t seed = (uint32_t)option_number(arguments, OPTION_SEED, 0);
  Comparison comparison = {arguments,
                           {graph, other},
                           .random = {0x330e, (unsigned short)seed, (unsigned short)(seed >> 16)}};
  whorl_session *sessions[2];
  for (int side = 0; side < 2; side++) {
    sessions[side] = open_session(arguments, comparison.graphs[side]);
    comparison.steps[side] = whorl_step_create(sessions[side]);
  }
  bool agree = compare_steps(&comparison);
  for (int side = 0; side < 2; side++) {
    whorl_step_free(comparison.steps[side]);
    close_session(sessions[side]);
  }
  return agree;
}

/* A model that has no signatures, such as a frozen graph, has the keys as its names. */
static bool follow_signature(const Arguments *arguments, whorl_graph *other) {
  const char *key = option_text(arguments, OPTION_SIGNATURE, NULL);
  whorl_tensor *keys;
  bool done = succeeded(whorl_graph_list(other, WHORL_LIST_SIGNATURES, &keys));
  if (key && whorl_tensor_count(keys) > 0 && !succeeded(whorl_graph_use_signature(other, key))) {
    fprintf(stderr, "  in '%s'\n", arguments->other_model);
    done = false;
  }
  whorl_tensor_free(keys);
  return done;
}

static bool compare(const Arguments *arguments, whorl_graph *graph) {
  whorl_graph *other = NULL;
  whorl_graph *cut = cut_graph(arguments, graph);
  bool done =
      cut &&
      succeeded(whorl_graph_load(arguments->other_model, NULL,
                                 option_text(arguments, OPTION_OTHER_CHECKPOINT, NULL), &other));
  done = done && follow_signature(arguments, other) && report_repairs(other) &&
         compare_graphs(arguments, cut, other);
  whorl_graph_free(cut);
  whorl_graph_free(other);
  return done;
}

const Command COMPARE_COMMAND = {
    .name = "compare",
    .summary = "run two models on the same feeds, and report how their outputs differ",
    .help = HELP,
    .options = ONLY(OPTION_FEED) | ONLY(OPTION_FETCH) | ONLY(OPTION_INPUT) | ONLY(OPTION_RESULT) |
               ONLY(OPTION_SET) | ONLY(OPTION_TOLERANCE) | ONLY(OPTION_SEED) |
               ONLY(OPTION_OTHER_CHECKPOINT) | SESSION_OPTIONS,
    .takes_two_models = true,
    .perform = compare,
};
