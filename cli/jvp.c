/* whorl jvp: writes a model with its derivative along a direction added. */
#include <stdlib.h>

#include "command.h"

static const char HELP[] =
    "usage: whorl jvp MODEL --of NAME... --wrt NAME... [OPTION]... -o OUT\n"
    "\n"
    "Writes the model with a placeholder jvp/in/0, jvp/in/1... for each --wrt, and a node jvp/0,\n"
    "jvp/1... for each --of: how fast that tensor changes as the --wrt tensors move in the\n"
    "direction that is fed. This is forward mode, so a loop keeps nothing of its iterations.\n"
    "\n"
    "Examples:\n"
    "  # How a whole trajectory depends on one rate.\n"
    "  whorl jvp loop.pb --of path --wrt k -o tangent.pb\n"
    "  whorl run tangent.pb --feed k=0.5 --feed jvp/in/0=1 --fetch path --fetch jvp/0\n"
    "  # The product of a Hessian and a vector is the tangent of a gradient.\n"
    "  whorl grad loop.pb --of loss --wrt x -o first.pb\n"
    "  whorl jvp first.pb --of grad/0 --wrt x -o product.pb\n"
    "\n"
    "Options:\n"
    "  --of NAME      a tensor to differentiate\n"
    "  --wrt NAME     a floating tensor outside any loop, or a variable\n"
    "  --name PREFIX  call the new nodes PREFIX/in/0, PREFIX/0 and so on (default: jvp)\n"
    "  --keep NAME    keep only what these names need (default: all outside loops and branches)\n"
    "  --freeze       turn the restored variables into constants\n"
    "  -o OUT         the file to write: as text if it ends in .pbtxt\n";

static bool jvp(const Arguments *arguments, whorl_graph *graph) {
  Texts of = option_texts(arguments, OPTION_OF);
  Texts wrt = option_texts(arguments, OPTION_WRT);
  whorl_status *status = whorl_graph_add_tangents(graph, option_text(arguments, OPTION_NAME, "jvp"),
                                                  of.items, of.count, wrt.items, NULL, wrt.count);
  free(of.items);
  free(wrt.items);
  return succeeded(status) && write_converted(arguments, graph, WHORL_FORM_ANY);
}

const Command JVP_COMMAND = {
    .name = "jvp",
    .summary = "write a model with its derivative along a direction, by forward mode",
    .help = HELP,
    .options = ONLY(OPTION_OF) | ONLY(OPTION_WRT) | ONLY(OPTION_NAME) | ONLY(OPTION_KEEP) |
               ONLY(OPTION_FREEZE) | ONLY(OPTION_OUTPUT),
    .required = ONLY(OPTION_OF) | ONLY(OPTION_WRT) | ONLY(OPTION_OUTPUT),
    .perform = jvp,
};
