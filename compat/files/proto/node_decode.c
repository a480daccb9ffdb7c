/* A node's own fields are taken straight from the bytes. Its attributes need protobuf-c, but a
 * graph repeats the same few thousands of times, so each is unpacked once and its value shared. */
#include "compat/files/proto/node_decode.h"

#include "compat/files/proto/attr_message.h"

/* A longer attribute is most likely a weight, which would be hashed in vain. */
enum { LONGEST_KNOWN_ATTR = 2048 };

static Status unpack_attr(NodeReader *reader, Unpacker *unpacker, Bytes bytes, Attr *out_attr) {
  Pb__AttrEntry *entry = NULL;
  TRY(message_unpack(unpacker, &pb__attr_entry__descriptor, bytes, &entry));
  return attr_from_message(&reader->graph->arena, entry->key, entry->value, out_attr);
}

static Status read_attr(NodeReader *reader, Unpacker *unpacker, Bytes bytes) {
  bool is_short = bytes.size <= LONGEST_KNOWN_ATTR;
  Attr *attr = is_short ? table_get(&reader->known_attrs, bytes) : NULL;
  if (!attr) {
    TRY(ARENA_NEW(&reader->scratch, &attr, 1));
    TRY(unpack_attr(reader, unpacker, bytes, attr));
    if (is_short) {
      TRY(table_set(&reader->scratch, &reader->known_attrs, bytes, attr));
    }
  }
  return ARRAY_PUSH(&reader->scratch, &reader->attrs, *attr);
}

static Status read_field(NodeReader *reader, Unpacker *unpacker, GraphNode *node,
                         const WireField *field) {
  Arena *arena = &reader->graph->arena;
  const char *input = NULL;
  switch (field->number) {
  case NODE_NAME:
    return arena_string(arena, field->bytes, &node->name);
  case NODE_OP:
    return arena_string(arena, field->bytes, &node->op);
  case NODE_DEVICE:
    return arena_string(arena, field->bytes, &node->device);
  case NODE_INPUT:
    TRY(arena_string(arena, field->bytes, &input));
    return ARRAY_PUSH(&reader->scratch, &reader->inputs, input);
  case NODE_ATTR:
    return read_attr(reader, unpacker, field->bytes);
  default:
    return STATUS_OK;
  }
}

Status node_decode(NodeReader *reader, Unpacker *unpacker, GraphBody *body, Bytes bytes) {
  Arena *arena = &reader->graph->arena;
  GraphNode *node = NULL;
  TRY(ARENA_NEW(arena, &node, 1));
  node->name = node->op = node->device = "";
  reader->inputs.count = reader->attrs.count = 0;
  Bytes rest = bytes;
  for (WireField field; wire_take_field(&rest, &field); bytes = rest) {
    if (field.number <= NODE_ATTR && field.type != WIRE_BYTES) {
      break;
    }
    TRY(read_field(reader, unpacker, node, &field));
  }
  TRY(message_check_end(bytes, &pb__node_def__descriptor));
  node->input_count = reader->inputs.count;
  TRY(ARENA_COPY(arena, &node->inputs, reader->inputs.items, node->input_count));
  TRY(attrs_put_in_order(arena, (Attrs){reader->attrs.items, reader->attrs.count}, &node->attrs));
  return graph_adopt_node(reader->graph, body, node);
}

void node_reader_free(NodeReader *reader) {
  arena_free(&reader->scratch);
}
