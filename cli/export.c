/* whorl export: any model as a SavedModel of TensorFlow 2. */
#include <stdlib.h>

#include "command.h"

static const char HELP[] =
    "usage: whorl export MODEL [SIGNATURE [--then SIGNATURE]...] -o DIR\n"
    "\n"
    "Writes a SavedModel that TensorFlow 2 loads, serves and trains. With no --input and no\n"
    "--output, it has the model's own signatures. 'whorl show' suggests the options.\n"
    "\n"
    "Examples:\n"
    "  # Cut the input pipeline away, and drop what only training needs.\n"
    "  whorl export run/model.meta --checkpoint run --input x=IteratorGetNext:0 \\\n"
    "      --output y=logits --set training=false -o served\n"
    "  # Add a second signature, which takes a step of training.\n"
    "  whorl export net.meta --checkpoint . --output y \\\n"
    "      --then --name train --output loss --target train_op -o served\n"
    "\n"
    "A SIGNATURE is any number of these. 'KEY=' may be left out.\n"
    "  --input KEY=NAME   take a tensor as an input, and cut off all that computed it\n"
    "                     (default: the placeholders that are needed)\n"
    "  --output KEY=NAME  give a tensor\n"
    "  --set NAME=VALUE   fix a tensor to a literal or FILE.npy, and drop the arms that this rules "
    "out\n"
    "  --target NAME      run a node for its effects in each call\n"
    "  --name KEY         call the signature so (default: serving_default)\n";

/* With nothing but --set, that applies to each of the model's own signatures. */
static bool keeps_own_signatures(const Arguments *arguments) {
  return !has_option(arguments, OPTION_INPUT) && !has_option(arguments, OPTION_RESULT) &&
         !has_option(arguments, OPTION_TARGET) && !has_option(arguments, OPTION_NAME) &&
         !has_option(arguments, OPTION_THEN);
}

static bool export(const Arguments *arguments, whorl_graph *graph) {
  whorl_tensor *own = NULL;
  bool done = !keeps_own_signatures(arguments) ||
              succeeded(whorl_graph_list(graph, WHORL_LIST_SIGNATURES, &own));
  int32_t own_count = (int32_t)whorl_tensor_count(own);
  whorl_signature **signatures =
      allocate_or_exit((size_t)arguments->count + (size_t)own_count, sizeof(whorl_signature *));
  int32_t count = 0;
  for (; done && count < own_count; count++) {
    signatures[count] = make_signature(arguments, graph, whorl_tensor_string(own, count, NULL));
    done = signatures[count] != NULL;
  }
  for (int first = 0; done && own_count == 0 && first <= arguments->count; count++) {
    Arguments words = step_at(arguments, first);
    signatures[count] = make_signature(&words, graph, option_text(&words, OPTION_NAME, NULL));
    done = signatures[count] != NULL;
    first += words.count + 1;
  }
  whorl_session *session = open_session(arguments, graph);
  done = done && succeeded(whorl_session_export(
                     session, option_text(arguments, OPTION_OUTPUT, NULL), signatures, count));
  close_session(session);
  while (count > 0) {
    whorl_signature_free(signatures[--count]);
  }
  free(signatures);
  whorl_tensor_free(own);
  return done;
}

const Command EXPORT_COMMAND = {
    .name = "export",
    .summary = "write a model, or a part of it, as a SavedModel of TensorFlow 2",
    .help = HELP,
    .options = ONLY(OPTION_INPUT) | ONLY(OPTION_RESULT) | ONLY(OPTION_SET) | ONLY(OPTION_TARGET) |
               ONLY(OPTION_NAME) | ONLY(OPTION_THEN) | ONLY(OPTION_ALLOW_READ) |
               ONLY(OPTION_OUTPUT),
    .required = ONLY(OPTION_OUTPUT),
    .perform = export,
};
