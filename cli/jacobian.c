/* whorl jacobian: writes a model with its Jacobian added. */
#include <stdlib.h>
#include <string.h>

#include "command.h"

static const char HELP[] =
    "usage: whorl jacobian MODEL --of NAME... --wrt NAME... [OPTION]... -o OUT\n"
    "\n"
    "Writes the model with a node jacobian/i/j for each --of and each --wrt, counted from 0: the\n"
    "derivative of each element of the one by each element of the other. Its shape is that of the\n"
    "--of and then that of the --wrt. All of it comes from one batched sweep.\n"
    "\n"
    "Examples:\n"
    "  # How each residual depends on each parameter.\n"
    "  whorl jacobian fit.pb --of residuals --wrt theta -o slopes.pb\n"
    "  whorl run slopes.pb --feed theta=[1,2] --fetch jacobian/0/0\n"
    "  # A Hessian is the Jacobian of a gradient.\n"
    "  whorl grad fit.pb --of loss --wrt theta -o first.pb\n"
    "  whorl jacobian first.pb --of grad/0 --wrt theta --name hessian -o second.pb\n"
    "\n"
    "Options:\n"
    "  --of NAME      a floating tensor to differentiate\n"
    "  --wrt NAME     a floating tensor outside any loop, or a variable\n"
    "  --mode MODE    forward or reverse (default: forward, unless --of has fewer elements)\n"
    "  --name PREFIX  call the new nodes PREFIX/0/0 and so on (default: jacobian)\n"
    "  --keep NAME    keep only what these names need (default: all outside loops and branches)\n"
    "  --freeze       turn the restored variables into constants\n"
    "  -o OUT         the file to write: as text if it ends in .pbtxt\n";

static int32_t wanted_mode(const Arguments *arguments) {
  const char *mode = option_text(arguments, OPTION_MODE, "");
  return strcmp(mode, "forward") == 0   ? WHORL_MODE_FORWARD
         : strcmp(mode, "reverse") == 0 ? WHORL_MODE_REVERSE
                                        : WHORL_MODE_CHEAPER;
}

static bool has_known_mode(const Arguments *arguments) {
  if (has_option(arguments, OPTION_MODE) && wanted_mode(arguments) == WHORL_MODE_CHEAPER) {
    complain(arguments, "--mode takes forward or reverse");
    return false;
  }
  return true;
}

static bool jacobian(const Arguments *arguments, whorl_graph *graph) {
  Texts of = option_texts(arguments, OPTION_OF);
  Texts wrt = option_texts(arguments, OPTION_WRT);
  whorl_status *status =
      whorl_graph_add_jacobians(graph, option_text(arguments, OPTION_NAME, "jacobian"), of.items,
                                of.count, wrt.items, wrt.count, wanted_mode(arguments));
  free(of.items);
  free(wrt.items);
  return succeeded(status) && write_converted(arguments, graph, WHORL_FORM_ANY);
}

const Command JACOBIAN_COMMAND = {
    .name = "jacobian",
    .summary = "write a model with its Jacobian, or with its Hessian",
    .help = HELP,
    .options = ONLY(OPTION_OF) | ONLY(OPTION_WRT) | ONLY(OPTION_MODE) | ONLY(OPTION_NAME) |
               ONLY(OPTION_KEEP) | ONLY(OPTION_FREEZE) | ONLY(OPTION_OUTPUT),
    .required = ONLY(OPTION_OF) | ONLY(OPTION_WRT) | ONLY(OPTION_OUTPUT),
    .accepts = has_known_mode,
    .perform = jacobian,
};
