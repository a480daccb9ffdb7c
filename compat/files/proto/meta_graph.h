/* MetaGraphs, and the choice among those of a SavedModel. */
#ifndef WHORL_COMPAT_FILES_PROTO_META_GRAPH_H
#define WHORL_COMPAT_FILES_PROTO_META_GRAPH_H

#include "compat/files/model.h"

/* The MetaGraphDef, within a binary SavedModel, that the options' tags pick. */
MUST_CHECK Status meta_graph_choose(Bytes saved_model, const ModelOptions *options,
                                    Bytes *out_meta_graph);

/* Reads a binary MetaGraphDef into a model that has its folder, if any, and an empty graph. */
MUST_CHECK Status meta_graph_fill(Model *model, Bytes meta_graph);

/* trainable.c: notes whether a variable may be trained; and the same for each that a binary
 * SavedObjectGraph describes, once the graph has its final variables. */
MUST_CHECK Status model_set_trainable(Model *model, Bytes variable, bool is_trainable);
MUST_CHECK Status model_read_trainable(Model *model, Bytes objects);

#endif
