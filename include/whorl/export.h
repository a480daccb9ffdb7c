/* Cutting a model out of a graph, and writing it as a SavedModel.
 *
 * A signature says what goes into a graph and what comes out, each under a key. Its names are those
 * that a step takes. A mistake in setting one up is reported when it is used. */
#ifndef WHORL_EXPORT_H
#define WHORL_EXPORT_H

#include "whorl/session.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct whorl_signature whorl_signature;

/* A signature called `key`; NULL means "serving_default". It builds on the graph's own signature of
 * that key, or else on the one in use: it has the outputs of that one until it is given some, and
 * those of its inputs that it needs. With no such signature it has the graph's outputs. */
whorl_signature *whorl_signature_create(const whorl_graph *graph, const char *key);
void whorl_signature_free(whorl_signature *signature);

/* Makes any tensor outside a loop an input, and cuts off all that computed it. If `key` is NULL, it
 * is made from the name. A variable that is an input is no longer read or written. */
void whorl_signature_input(whorl_signature *signature, const char *key, const char *name);

/* Adds an output. A variable that is also an input stands for the value that it is left with. */
void whorl_signature_output(whorl_signature *signature, const char *key, const char *name);

/* Adds a node that each call runs for its effects, such as a step of training. */
void whorl_signature_target(whorl_signature *signature, const char *name);

/* Fixes a tensor to a value. The arms of branches that this rules out are dropped. */
void whorl_signature_set(whorl_signature *signature, const char *name, const whorl_tensor *value);

/* A new graph that is cut as the signature says, and has it in use. It has the same checkpoint, and
 * converting or freezing it gives the nodes their keys as names. */
whorl_status *whorl_signature_cut(const whorl_signature *signature, whorl_graph **out_graph);

/* Writes a SavedModel of TensorFlow 2, whole or not at all, with the session's variables and
 * tables. With no signatures, it has the graph's own. One that was given no input takes each
 * placeholder that it needs. The folder must be new or empty, or hold nothing but a SavedModel. */
whorl_status *whorl_session_export(whorl_session *session, const char *folder,
                                   whorl_signature *const *signatures, int32_t signature_count);

#ifdef __cplusplus
}
#endif

#endif
