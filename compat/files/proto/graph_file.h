/* Graphs and their parts, to and from TensorFlow's protocol buffers.
 *
 * Decoding trusts nothing in the bytes and keeps no reference to them. Encoding appends to a
 * buffer, and gives the same bytes for the same graph. The parts are always binary. */
#ifndef WHORL_COMPAT_FILES_PROTO_GRAPH_FILE_H
#define WHORL_COMPAT_FILES_PROTO_GRAPH_FILE_H

#include "functions/graph/graph.h"
#include "functions/ops/op.h"

typedef enum { ENCODING_BINARY, ENCODING_TEXT } Encoding;

/* A new graph from a GraphDef, binary or text. No bytes at all are an empty graph. */
MUST_CHECK Status graph_decode(Bytes bytes, Graph **out_graph);
MUST_CHECK Status graph_encode(const Graph *graph, Encoding encoding, Buffer *buffer);

/* Writes a GraphDef whole or not at all: as text if `path` ends in ".pbtxt", else binary. */
MUST_CHECK Status graph_write(const Graph *graph, const char *path);

/* A FunctionDef. Decoding adds it to `graph`, and fails if its name is taken. */
MUST_CHECK Status function_decode(Bytes bytes, Graph *graph, GraphFunction **out_function);
MUST_CHECK Status function_encode(const GraphFunction *function, Buffer *buffer);

/* A NodeDef. */
MUST_CHECK Status node_encode(const GraphNode *node, Buffer *buffer);

/* An AttrValue. The result and a copy of `name` live in `arena`. */
MUST_CHECK Status attr_decode(Bytes bytes, Arena *arena, const char *name, Attr *out_attr);
MUST_CHECK Status attr_encode(const Attr *attr, Buffer *buffer);

/* A TensorShapeProto. */
MUST_CHECK Status shape_decode(Bytes bytes, Shape *out_shape);
MUST_CHECK Status shape_encode(const Shape *shape, Buffer *buffer);

/* The graph's VersionDef. */
MUST_CHECK Status versions_encode(const Graph *graph, Buffer *buffer);

/* An OpDef, for a row of the op table or for a function. */
MUST_CHECK Status op_encode(const OpDefinition *definition, Buffer *buffer);
MUST_CHECK Status function_signature_encode(const GraphFunction *function, Buffer *buffer);

/* An OpList of every op in the table but Whorl's own. */
MUST_CHECK Status op_list_encode(Buffer *buffer);

#endif
