/* What a model's file holds, told from its bytes and never from its name. */
#ifndef WHORL_COMPAT_FILES_CONTENT_H
#define WHORL_COMPAT_FILES_CONTENT_H

#include "compat/files/model.h"

/* The binary form of a GraphDef, MetaGraphDef or SavedModel: `bytes` themselves, or what their text
 * says, in `storage`. Fails, saying what it is, on a file of another well-known format. */
MUST_CHECK Status content_to_binary(Bytes bytes, Buffer *storage, Bytes *out_binary);

/* Which of the three messages it is. Anything doubtful counts as a GraphDef. */
ModelKind content_kind(Bytes binary);

/* Reads a binary GraphDef into an empty graph. */
MUST_CHECK Status graph_fill(Graph *graph, Bytes binary);

#endif
