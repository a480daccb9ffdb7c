/* Feeds a graph about which a test knows nothing. */
#ifndef WHORL_TESTS_SUPPORT_ANY_FEEDS_H
#define WHORL_TESTS_SUPPORT_ANY_FEEDS_H

#include "whorl/whorl.h"

/* Feeds each input: a scalar gets 3 or true, so that loops go round, and anything else zeros. */
whorl_status *feed_all_inputs(const whorl_graph *graph, whorl_step *step);

/* The first of `names` that is a tensor of floats, or NULL. */
const char *first_of_floats(const whorl_graph *graph, const whorl_tensor *names);

#endif
