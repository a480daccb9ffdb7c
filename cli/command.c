/* What several subcommands do alike. */
#include "command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Of --native and --no-native, the last counts. */
static int32_t native_mode(const Arguments *arguments) {
  for (int i = arguments->count - 1; i >= 0; i--) {
    if (arguments->items[i].option == OPTION_NATIVE) {
      return WHORL_NATIVE_ALWAYS;
    }
    if (arguments->items[i].option == OPTION_NO_NATIVE) {
      return WHORL_NATIVE_NEVER;
    }
  }
  return WHORL_NATIVE_AUTO;
}

static void allow_folders(whorl_session *session, const Arguments *arguments) {
  for (const Argument *item = arguments->items; item < arguments->items + arguments->count;
       item++) {
    int32_t access = item->option == OPTION_ALLOW_READ ? WHORL_FILES_READ : WHORL_FILES_WRITE;
    if ((item->option == OPTION_ALLOW_READ || item->option == OPTION_ALLOW_WRITE) &&
        !succeeded(whorl_session_set_file_access(session, item->text, access))) {
      exit(EXIT_FAULT);
    }
  }
}

int32_t chosen_depth(const Arguments *arguments) {
  double depth = option_number(arguments, OPTION_DEPTH, INT32_MAX);
  return depth < INT32_MAX ? (int32_t)depth : INT32_MAX;
}

whorl_session *open_session(const Arguments *arguments, const whorl_graph *graph) {
  whorl_session *session = whorl_session_create(graph);
  whorl_session_set_threads(session, (int32_t)option_number(arguments, OPTION_THREADS, 0));
  whorl_session_set_native(session, native_mode(arguments));
  whorl_session_set_optimize(session, !has_option(arguments, OPTION_NO_OPTIMIZE));
  whorl_session_set_time_limit(session, option_number(arguments, OPTION_TIMEOUT, 0));
  whorl_session_set_memory_limit(session,
                                 (int64_t)option_number(arguments, OPTION_MEMORY_LIMIT, 0));
  whorl_session_set_call_depth_limit(session,
                                     (int32_t)option_number(arguments, OPTION_CALL_DEPTH, 0));
  allow_folders(session, arguments);
  attach_session(session);
  return session;
}

void close_session(whorl_session *session) {
  defer_interrupts();
  attach_session(NULL);
  whorl_session_free(session);
}

Arguments step_at(const Arguments *arguments, int first) {
  Arguments words = {.items = arguments->items + first};
  while (first + words.count < arguments->count && words.items[words.count].option != OPTION_THEN) {
    words.count++;
  }
  return words;
}

bool fill_step(whorl_step *step, const Arguments *arguments, const whorl_graph *graph) {
  for (int i = 0; i < arguments->count; i++) {
    const Argument *argument = &arguments->items[i];
    if (argument->option == OPTION_FETCH) {
      whorl_step_fetch(step, argument->text);
    } else if (argument->option == OPTION_TARGET) {
      whorl_step_target(step, argument->text);
    } else if (argument->option == OPTION_WATCH) {
      whorl_step_watch(step, argument->text);
    } else if ((argument->option == OPTION_FEED || argument->option == OPTION_FEED_BYTES) &&
               !add_feed(step, argument, graph)) {
      return false;
    }
  }
  return true;
}

/* One --keep with a key makes outputs of them all. */
static bool keeps_by_key(const Arguments *arguments) {
  bool has_key = false;
  for (int i = 0; i < arguments->count; i++) {
    has_key |= arguments->items[i].option == OPTION_KEEP && arguments->items[i].rest;
  }
  return has_key;
}

whorl_signature *make_signature(const Arguments *arguments, const whorl_graph *graph,
                                const char *key) {
  whorl_signature *signature = whorl_signature_create(graph, key);
  for (int i = 0; i < arguments->count; i++) {
    const Argument *argument = &arguments->items[i];
    const char *own_key = argument->rest ? argument->text : NULL;
    const char *name = argument->rest ? argument->rest : argument->text;
    if (argument->option == OPTION_INPUT) {
      whorl_signature_input(signature, own_key, name);
    } else if (argument->option == OPTION_RESULT ||
               (argument->option == OPTION_KEEP && keeps_by_key(arguments))) {
      whorl_signature_output(signature, own_key, name);
    } else if (argument->option == OPTION_TARGET) {
      whorl_signature_target(signature, name);
    } else if (argument->option == OPTION_SET) {
      whorl_tensor *value = read_value(argument, graph);
      if (!value) {
        whorl_signature_free(signature);
        return NULL;
      }
      whorl_signature_set(signature, argument->text, value);
      whorl_tensor_free(value);
    }
  }
  return signature;
}

whorl_graph *cut_graph(const Arguments *arguments, const whorl_graph *graph) {
  whorl_signature *signature = make_signature(arguments, graph, NULL);
  whorl_graph *cut = NULL;
  if (signature) {
    succeeded(whorl_signature_cut(signature, &cut));
  }
  whorl_signature_free(signature);
  return cut;
}

bool run_step(whorl_step *step) {
  if (was_interrupted()) {
    fputs("whorl: interrupted\n", stderr);
    return false;
  }
  whorl_status *status = whorl_step_run(step);
  for (int32_t report = WHORL_REPORT_TRACE; report <= WHORL_REPORT_PROFILE; report++) {
    const char *text = whorl_step_report(step, report);
    if (*text) {
      clear_progress();
      print_harmless(stderr, text);
    }
  }
  return succeeded(status);
}

static whorl_status *convert(const Arguments *arguments, const whorl_graph *graph, int32_t form,
                             Texts keep, whorl_graph **out_graph) {
  if (!has_option(arguments, OPTION_FREEZE)) {
    return whorl_graph_convert(graph, form, keep.items, keep.count, out_graph);
  }
  whorl_session *session = open_session(arguments, graph);
  whorl_status *status = whorl_session_freeze(session, form, keep.items, keep.count, out_graph);
  close_session(session);
  return status;
}

bool write_converted(const Arguments *arguments, const whorl_graph *graph, int32_t form) {
  bool cuts = has_option(arguments, OPTION_INPUT) || has_option(arguments, OPTION_SET) ||
              keeps_by_key(arguments);
  whorl_graph *cut = cuts ? cut_graph(arguments, graph) : NULL;
  if (cuts && !cut) {
    return false;
  }
  Texts keep = option_texts(arguments, OPTION_KEEP);
  keep.count = keeps_by_key(arguments) ? 0 : keep.count;
  whorl_graph *converted;
  whorl_status *status = convert(arguments, cut ? cut : graph, form, keep, &converted);
  whorl_graph_free(cut);
  free(keep.items);
  if (!status) {
    defer_interrupts();
    status = whorl_graph_save(converted, option_text(arguments, OPTION_OUTPUT, NULL));
  }
  whorl_graph_free(converted);
  return succeeded(status);
}

double seconds_elapsed(void) {
  static struct timespec start;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  if (start.tv_sec == 0 && start.tv_nsec == 0) {
    start = now;
  }
  return (double)(now.tv_sec - start.tv_sec) + (double)(now.tv_nsec - start.tv_nsec) * 1e-9;
}
