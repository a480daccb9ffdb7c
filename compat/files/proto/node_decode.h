/* Reads NodeDefs, which make up nearly all of a graph's file. */
#ifndef WHORL_COMPAT_FILES_PROTO_NODE_DECODE_H
#define WHORL_COMPAT_FILES_PROTO_NODE_DECODE_H

#include "compat/files/proto/message.h"
#include "functions/graph/graph.h"

/* Serves one graph. With `graph` set and the rest zeroed it is ready. */
typedef struct {
  Graph *graph;
  Arena scratch;
  Table known_attrs; /* The bytes of a map entry -> the Attr that was made of them. */
  /* Those of the node in hand. */
  ARRAY_OF(const char *) inputs;
  ARRAY_OF(Attr) attrs;
} NodeReader;

/* Adds a node to `body`. `bytes` must live as long as the reader is used. */
MUST_CHECK Status node_decode(NodeReader *reader, Unpacker *unpacker, GraphBody *body, Bytes bytes);

void node_reader_free(NodeReader *reader);

#endif
