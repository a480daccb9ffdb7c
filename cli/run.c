/* whorl run: steps in order, in one session. */
#include <stdio.h>

#include "batches.h"
#include "feeds.h"
#include "results.h"

static const char HELP[] =
    "usage: whorl run MODEL STEP [--then STEP]... [OPTION]...\n"
    "\n"
    "Runs steps in order. Variables and random streams carry over from one to the next.\n"
    "\n"
    "Examples:\n"
    "  # Feed a literal, and print a result.\n"
    "  whorl run loop.pb --feed steps=100 --feed 'x=[1, 2.5]' --fetch y\n"
    "  # Read and write NumPy arrays, by the keys of a SavedModel's signature.\n"
    "  whorl run my_model/ --feed image=cat.npy --fetch scores=scores.npy\n"
    "  # Initialise, train one step, look at the loss, and keep the variables.\n"
    "  whorl run net.pb --target init --then --target train --then --fetch loss --save ckpt/net\n"
    "  # See which way each branch went.\n"
    "  whorl run search.pb --feed x=0.3 --fetch root --trace\n"
    "\n"
    "A STEP is any number of these. NAME is 'node' or 'node:1'.\n"
    "  --feed NAME=FILE       give a tensor the array in a .npy, .npz, .csv or .tsv file\n"
    "  --feed NAME=LITERAL    or of 3, true, [[1,2],[3,4]] or some text, in the tensor's type\n"
    "  --feed-bytes NAME=FILE give a string tensor the content of a file, such as a JPEG\n"
    "  --fetch NAME           print a tensor\n"
    "  --fetch NAME=FILE      or write it to a .npy, .npz, .csv or .tsv file\n"
    "  --target NAME          run a node for its effects\n"
    "  --watch NAME           print a value each time that it is computed, also inside a loop\n"
    "With no --fetch, --target or --save at all, the model's outputs are printed.\n"
    "\n"
    "Options:\n"
    "  --each NAME=FILE     feed a tensor an array's rows in batches, and join the results\n"
    "  --batch N            take N rows at a time (default: 32)\n"
    "  --threads N          use at most N threads (default: the CPUs available)\n"
    "  --native             compile to machine code at once (default: when a run proves long)\n"
    "  --no-native          never start a C compiler, nor load what one has made\n"
    "  --no-optimize        run each node as it was written, to rule out the optimiser\n"
    "  --timeout SECONDS    stop a step that takes longer, and say where it was\n"
    "  --memory-limit SIZE  stop a step whose tensors need more, such as 500M or 2G\n"
    "  --call-depth N       allow N calls inside one another (default: 100000)\n"
    "  --allow-read DIR     let the model's ops read files in DIR\n"
    "  --allow-write DIR    let the model's ops write files in DIR\n"
    "  --json               print each result as a line of JSON\n"
    "  --check-numerics     stop at the first op that makes a NaN or an infinity\n"
    "  --trace              report the arm that each branch took and the trips of each loop\n"
    "  --profile            report time by node and by loop, and what ran in parallel\n"
    "  --depth N            leave out of the profile what lies in more than N loops\n"
    "  --save PREFIX        write the variables to a checkpoint after the last step\n";

static bool can_deliver(const Arguments *words) {
  for (int i = 0; i < words->count; i++) {
    const Argument *fetch = &words->items[i];
    if (fetch->option == OPTION_FETCH && fetch->rest && !can_write(fetch->rest)) {
      return false;
    }
  }
  return true;
}

static bool print_outputs(whorl_step *step, const whorl_graph *graph, bool as_json) {
  whorl_tensor *names;
  bool done = succeeded(whorl_graph_list(graph, WHORL_LIST_OUTPUTS, &names));
  int32_t count = (int32_t)whorl_tensor_count(names);
  if (done && count == 0) {
    fputs("whorl: say what to run, with --fetch, --target or --signature; 'whorl show' lists the "
          "choices\n",
          stderr);
    done = false;
  }
  for (int32_t i = 0; i < count; i++) {
    whorl_step_fetch(step, whorl_tensor_string(names, i, NULL));
  }
  done = done && run_step(step);
  for (int32_t i = 0; done && i < count; i++) {
    done = print_result(whorl_tensor_string(names, i, NULL), whorl_step_result(step, i), as_json);
  }
  whorl_tensor_free(names);
  return done;
}

static bool run_steps(const Arguments *arguments, const whorl_graph *graph,
                      whorl_session *session) {
  bool says_what = has_option(arguments, OPTION_FETCH) || has_option(arguments, OPTION_TARGET) ||
                   has_option(arguments, OPTION_SAVE);
  bool traces = has_option(arguments, OPTION_TRACE);
  bool profiles = has_option(arguments, OPTION_PROFILE);
  bool as_json = has_option(arguments, OPTION_JSON);
  bool done = true;
  for (int first = 0; done && first <= arguments->count;) {
    Arguments words = step_at(arguments, first);
    whorl_step *step = whorl_step_create(session);
    whorl_step_set_report(step, WHORL_REPORT_TRACE, traces);
    whorl_step_set_report(step, WHORL_REPORT_PROFILE, profiles);
    whorl_step_set_profile_depth(step, chosen_depth(arguments));
    whorl_step_set_check_numerics(step, has_option(arguments, OPTION_CHECK_NUMERICS));
    done = can_deliver(&words) && fill_step(step, &words, graph) &&
           (says_what ? run_step(step) && deliver_results(step, &words, as_json)
                      : print_outputs(step, graph, as_json));
    if (!done) {
      note_fed_paths(&words, graph);
    }
    whorl_step_free(step);
    first += words.count + 1;
  }
  return done;
}

static bool run(const Arguments *arguments, whorl_graph *graph) {
  whorl_session *session = open_session(arguments, graph);
  const char *prefix = option_text(arguments, OPTION_SAVE, NULL);
  bool has_rows = has_option(arguments, OPTION_EACH);
  whorl_cluster *cluster = NULL;
  bool done = (!(has_rows || whorl_graph_communicates(graph)) || join_cluster(session, &cluster)) &&
              succeeded(whorl_session_start(session)) &&
              (has_rows ? can_deliver(arguments) && run_each(arguments, graph, session, cluster)
                        : run_steps(arguments, graph, session)) &&
              (!prefix || whorl_cluster_rank(cluster) != 0 ||
               succeeded(whorl_session_save(session, prefix)));
  whorl_cluster_free(cluster);
  close_session(session);
  return done;
}

static bool accepts(const Arguments *arguments) {
  bool has_rows = has_option(arguments, OPTION_EACH);
  if (!has_rows && has_option(arguments, OPTION_BATCH)) {
    complain(arguments, "--batch goes with --each");
  } else if (has_option(arguments, OPTION_DEPTH) && !has_option(arguments, OPTION_PROFILE)) {
    complain(arguments, "--depth goes with --profile");
  } else if (has_rows &&
             (has_option(arguments, OPTION_THEN) || has_option(arguments, OPTION_TRACE) ||
              has_option(arguments, OPTION_PROFILE))) {
    complain(arguments, "--each goes with none of --then, --trace and --profile");
  } else if (has_rows && !has_option(arguments, OPTION_FETCH) &&
             !has_option(arguments, OPTION_TARGET)) {
    complain(arguments, "--each needs a --fetch or a --target");
  } else {
    return true;
  }
  return false;
}

const Command RUN_COMMAND = {
    .name = "run",
    .summary = "feed a model, run it, and print or save the results",
    .help = HELP,
    .options = STEP_OPTIONS | SESSION_OPTIONS | ONLY(OPTION_THEN) | ONLY(OPTION_TRACE) |
               ONLY(OPTION_PROFILE) | ONLY(OPTION_SAVE) | ONLY(OPTION_JSON) | ONLY(OPTION_WATCH) |
               ONLY(OPTION_CHECK_NUMERICS) | ONLY(OPTION_EACH) | ONLY(OPTION_BATCH) |
               ONLY(OPTION_DEPTH),
    .accepts = accepts,
    .perform = run,
};
