/* whorl vmap: writes a model with a batched form of some of its tensors added. */
#include <stdlib.h>

#include "command.h"

static const char HELP[] =
    "usage: whorl vmap MODEL --over NAME... --of NAME... [OPTION]... -o OUT\n"
    "\n"
    "Writes the model with a placeholder vmap/in/0, vmap/in/1... for each --over, which takes "
    "many\n"
    "values of that tensor along a new first axis, and a node vmap/0, vmap/1... for each --of: "
    "its\n"
    "value for each row, stacked. Loops may take a different number of trips for each row. An op\n"
    "that cannot be batched becomes a map over the rows, which 'whorl show' points out.\n"
    "\n"
    "Examples:\n"
    "  # One gradient for each example.\n"
    "  whorl grad model.pb --of loss --wrt weights -o first.pb\n"
    "  whorl vmap first.pb --over x --over label --of grad/0 -o each.pb\n"
    "  whorl run each.pb --feed vmap/in/0=xs.npy --feed vmap/in/1=labels.npy --fetch vmap/0\n"
    "\n"
    "Options:\n"
    "  --over NAME    a tensor outside any loop that differs from row to row\n"
    "  --of NAME      a tensor to compute for each row\n"
    "  --name PREFIX  call the new nodes PREFIX/in/0, PREFIX/0 and so on (default: vmap)\n"
    "  --keep NAME    keep only what these names need (default: all outside loops and branches)\n"
    "  --freeze       turn the restored variables into constants\n"
    "  -o OUT         the file to write: as text if it ends in .pbtxt\n";

static bool vmap(const Arguments *arguments, whorl_graph *graph) {
  Texts of = option_texts(arguments, OPTION_OF);
  Texts over = option_texts(arguments, OPTION_OVER);
  whorl_status *status = whorl_graph_add_vmap(graph, option_text(arguments, OPTION_NAME, "vmap"),
                                              of.items, of.count, over.items, NULL, over.count);
  free(of.items);
  free(over.items);
  return succeeded(status) && write_converted(arguments, graph, WHORL_FORM_ANY);
}

const Command VMAP_COMMAND = {
    .name = "vmap",
    .summary = "write a model that computes for many inputs at once",
    .help = HELP,
    .options = ONLY(OPTION_OF) | ONLY(OPTION_OVER) | ONLY(OPTION_NAME) | ONLY(OPTION_KEEP) |
               ONLY(OPTION_FREEZE) | ONLY(OPTION_OUTPUT),
    .required = ONLY(OPTION_OF) | ONLY(OPTION_OVER) | ONLY(OPTION_OUTPUT),
    .perform = vmap,
};
