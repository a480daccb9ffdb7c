/* protobuf-c made safe for a stranger's bytes, and handy for building messages in an arena. */
#ifndef WHORL_COMPAT_FILES_PROTO_MESSAGE_H
#define WHORL_COMPAT_FILES_PROTO_MESSAGE_H

#include <stdalign.h>

#include "compat/files/proto/fields.h"
#include "functions/support/arena.h"
#include "functions/support/wire.h"
#include "tensorflow.pb-c.h"

enum { MAX_MESSAGE_DEPTH = 100 }; /* As in TensorFlow. */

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
