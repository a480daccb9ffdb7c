/* protobuf-c made safe for a stranger's bytes, and handy for building messages in an arena. */
#ifndef WHORL_COMPAT_FILES_PROTO_MESSAGE_H
#define WHORL_COMPAT_FILES_PROTO_MESSAGE_H

#include <stdalign.h>

#include "functions/support/arena.h"
#include "functions/support/wire.h"
#include "tensorflow.pb-c.h"

enum { MAX_MESSAGE_DEPTH = 100 }; /* As in TensorFlow. */

/* The fields of the large messages, which are walked and never unpacked whole. */
enum {
  GRAPH_NODE = 1,
  GRAPH_LIBRARY = 2,
  GRAPH_VERSIONS = 4,
  LIBRARY_FUNCTION = 1,
  LIBRARY_GRADIENT = 2,
  FUNCTION_SIGNATURE = 1,
  FUNCTION_NODE = 3,
  SIGNATURE_NAME = 1,
  NODE_OP = 2,
  META_INFO = 1,
  META_GRAPH = 2,
  META_SAVER = 3,
  META_COLLECTION = 4,
  META_SIGNATURE = 5,
  META_ASSET = 6,
  META_OBJECTS = 7,
  OBJECTS_NODE = 1,
  OBJECT_VARIABLE = 7,
  VARIABLE_TRAINABLE = 3,
  VARIABLE_NAME = 6,
  VARIABLE_DEF_NAME = 1,
  INFO_TAG = 4,
  COLLECTION_BYTES_LIST = 2,
  COLLECTION_ANY_LIST = 5,
  SAVED_SCHEMA_VERSION = 1,
  SAVED_META_GRAPH = 2,
  ENTRY_KEY = 1,
  ENTRY_VALUE = 2,
};

typedef ProtobufCMessageDescriptor Descriptor;

/* Holds one unpacked message at a time. Most fit its own room, and so never reach the heap.
 * Zeroed is empty and ready. */
typedef struct {
  Arena overflow;
  size_t room_used;
  size_t budget;
  bool over_budget;
  bool out_of_memory;
  alignas(max_align_t) char room[8192];
} Unpacker;

void unpacker_free(Unpacker *unpacker);

/* Points `*out_message` at the message in `bytes`, which lives until the next call. Any of its
 * sub-messages may be NULL. Refuses bytes that nest too deep or swell too much. */
MUST_CHECK Status message_unpack(Unpacker *unpacker, const Descriptor *descriptor, Bytes bytes,
                                 void *out_message);

/* Fails unless `rest`, which is what a loop over a message's fields left, is empty. */
MUST_CHECK Status message_check_end(Bytes rest, const Descriptor *descriptor);

/* Points `*out_message` at an empty message, or `*out_messages` at `count` pointers to such. */
MUST_CHECK Status message_new(Arena *arena, const Descriptor *descriptor, void *out_message);
MUST_CHECK Status message_new_list(Arena *arena, const Descriptor *descriptor, size_t count,
                                   void *out_messages);

/* Appends the binary form. */
MUST_CHECK Status message_pack(const ProtobufCMessage *message, Buffer *buffer);

static inline Bytes bytes_of_field(ProtobufCBinaryData field) {
  return (Bytes){field.data ? (const char *)field.data : "", field.len};
}

/* Messages that are built only to be written borrow their content, and nothing changes it. */
static inline ProtobufCBinaryData field_of_bytes(Bytes bytes) {
  return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

static inline char *field_of_string(const char *string) {
  return (char *)(string ? string : protobuf_c_empty_string);
}

#endif
