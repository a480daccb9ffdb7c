/* whorl convert: between the two forms of control flow. */
#include <string.h>

#include "command.h"

static const char HELP[] =
    "usage: whorl convert MODEL --to v1|v2 [OPTION]... -o OUT\n"
    "\n"
    "Writes a model as a GraphDef in one form of control flow: as text if OUT ends in .pbtxt.\n"
    "\n"
    "Examples:\n"
    "  # Turn Enter, Merge and Switch into While and If.\n"
    "  whorl convert old.pb --to v2 -o new.pb\n"
    "  # Make one file for an old runtime, with the weights in it.\n"
    "  whorl convert my_model/ --to v1 --freeze --keep scores -o frozen.pb\n"
    "  # Cut the input pipeline away, and drop what only training needs.\n"
    "  whorl convert run.meta --to v2 --input x=IteratorGetNext --set training=false \\\n"
    "      --keep y=logits -o net.pb\n"
    "\n"
    "Options:\n"
    "  --to v1           use Enter, Merge, Switch, NextIteration and Exit, and inline calls\n"
    "  --to v2           use While, If and Case, with a library of functions\n"
    "  --keep NAME       keep only what these names need (default: all outside loops and "
    "branches)\n"
    "  --keep KEY=NAME   the same, and call it KEY\n"
    "  --input KEY=NAME  put a placeholder called KEY in the place of a tensor or a variable\n"
    "  --set NAME=VALUE  fix a tensor to a literal or FILE.npy, and drop the arms that this rules "
    "out\n"
    "  --freeze          turn the restored variables into constants\n"
    "  -o OUT            the file to write\n";

static int32_t wanted_form(const Arguments *arguments) {
  const char *form = option_text(arguments, OPTION_TO, "");
  if (strcmp(form, "v1") == 0) {
    return WHORL_FORM_V1;
  }
  return strcmp(form, "v2") == 0 ? WHORL_FORM_V2 : WHORL_FORM_ANY;
}

static bool accepts(const Arguments *arguments) {
  if (wanted_form(arguments) == WHORL_FORM_ANY) {
    complain(arguments, "--to takes v1 or v2");
    return false;
  }
  return true;
}

static bool convert(const Arguments *arguments, whorl_graph *graph) {
  return write_converted(arguments, graph, wanted_form(arguments));
}

const Command CONVERT_COMMAND = {
    .name = "convert",
    .summary = "write a model with v1 or with v2 control flow",
    .help = HELP,
    .options = ONLY(OPTION_TO) | ONLY(OPTION_KEEP) | ONLY(OPTION_INPUT) | ONLY(OPTION_SET) |
               ONLY(OPTION_FREEZE) | ONLY(OPTION_OUTPUT),
    .required = ONLY(OPTION_TO) | ONLY(OPTION_OUTPUT),
    .accepts = accepts,
    .perform = convert,
};
