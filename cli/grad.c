/* whorl grad: writes a model with its gradient added. */
#include <stdlib.h>

#include "command.h"

static const char HELP[] =
    "usage: whorl grad MODEL --of NAME... --wrt NAME... [OPTION]... -o OUT\n"
    "\n"
    "Writes the model with the nodes grad/0, grad/1 and so on: for each --wrt, the gradient of "
    "the\n"
    "sum of all elements of the --of tensors. Whorl and TensorFlow both run the file.\n"
    "\n"
    "Examples:\n"
    "  # A gradient with respect to an input and to a variable.\n"
    "  whorl grad loop.pb --of loss --wrt x --wrt weights -o first.pb\n"
    "  whorl run first.pb --feed x=0.5 --fetch loss --fetch grad/0 --fetch grad/1\n"
    "  # The second derivative is the gradient of the gradient.\n"
    "  whorl grad first.pb --of grad/0 --wrt x --name second -o second.pb\n"
    "\n"
    "Options:\n"
    "  --of NAME      a tensor to differentiate\n"
    "  --wrt NAME     a floating tensor outside any loop, or a variable\n"
    "  --name PREFIX  call the new nodes PREFIX/0, PREFIX/1 and so on (default: grad)\n"
    "  --remat K      keep a loop's state only every K iterations, and recompute the rest\n"
    "  --checkpoints N\n"
    "                 let each loop hold at most N states, whatever its trip count\n"
    "  --keep NAME    keep only what these names need (default: all outside loops and branches)\n"
    "  --freeze       turn the restored variables into constants\n"
    "  -o OUT         the file to write: as text if it ends in .pbtxt\n";

static bool accepts(const Arguments *arguments) {
  if (has_option(arguments, OPTION_REMAT) && has_option(arguments, OPTION_CHECKPOINTS)) {
    complain(arguments, "give either --remat or --checkpoints, not both");
    return false;
  }
  return true;
}

static bool grad(const Arguments *arguments, whorl_graph *graph) {
  Texts of = option_texts(arguments, OPTION_OF);
  Texts wrt = option_texts(arguments, OPTION_WRT);
  const char *prefix = option_text(arguments, OPTION_NAME, "grad");
  int32_t remat = (int32_t)option_number(arguments, OPTION_REMAT, 0);
  int32_t checkpoints = (int32_t)option_number(arguments, OPTION_CHECKPOINTS, 0);
  whorl_status *status =
      checkpoints > 0
          ? whorl_graph_add_checkpointed_gradients(graph, prefix, of.items, NULL, of.count,
                                                   wrt.items, wrt.count, checkpoints)
          : whorl_graph_add_gradients(graph, prefix, of.items, NULL, of.count, wrt.items, wrt.count,
                                      remat);
  free(of.items);
  free(wrt.items);
  return succeeded(status) && write_converted(arguments, graph, WHORL_FORM_ANY);
}

const Command GRAD_COMMAND = {
    .name = "grad",
    .summary = "write a model with its gradient, through any loop or branch",
    .help = HELP,
    .options = ONLY(OPTION_OF) | ONLY(OPTION_WRT) | ONLY(OPTION_NAME) | ONLY(OPTION_REMAT) |
               ONLY(OPTION_CHECKPOINTS) | ONLY(OPTION_KEEP) | ONLY(OPTION_FREEZE) |
               ONLY(OPTION_OUTPUT),
    .required = ONLY(OPTION_OF) | ONLY(OPTION_WRT) | ONLY(OPTION_OUTPUT),
    .accepts = accepts,
    .perform = grad,
};
