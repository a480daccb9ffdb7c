/* Guards protobuf-c, which recurses without limit, allocates whatever the bytes ask for and gives
 * no reason when it fails. The depth is checked on the bytes first, and memory has a budget. */
#include "compat/files/proto/message.h"

#include <string.h>

enum {
  /* Real messages take about ten times their size once unpacked. */
  MOST_SWELLING = 64,
  LEAST_BUDGET = 1 << 20,
  /* A level of nesting costs a tag and a length. */
  LEAST_BYTES_PER_LEVEL = 2,
};

void unpacker_free(Unpacker *unpacker) {
  arena_free(&unpacker->overflow);
}

static void *allocate(void *context, size_t size) {
  Unpacker *unpacker = context;
  size_t padded = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
  if (size > unpacker->budget) {
    unpacker->over_budget = true;
    return NULL;
  }
  unpacker->budget -= size;
  if (padded <= sizeof unpacker->room - unpacker->room_used) {
    unpacker->room_used += padded;
    return unpacker->room + unpacker->room_used - padded;
  }
  void *block = arena_allocate(&unpacker->overflow, size);
  unpacker->out_of_memory |= block == NULL;
  return block;
}

static void keep(void *context, void *block) {
  (void)context;
  (void)block;
}

/* Bytes that cannot be followed fail too, since protobuf-c might read them in some other way. */
static bool nests_within(const Descriptor *descriptor, Bytes bytes, size_t levels) {
  if (bytes.size <= levels * LEAST_BYTES_PER_LEVEL) {
    return true;
  }
  if (levels == 0) {
    return false;
  }
  for (WireField field; wire_take_field(&bytes, &field);) {
    const ProtobufCFieldDescriptor *known =
        protobuf_c_message_descriptor_get_field(descriptor, field.number);
    if (known && known->type == PROTOBUF_C_TYPE_MESSAGE &&
        !nests_within(known->descriptor, field.bytes, levels - 1)) {
      return false;
    }
  }
  return bytes.size == 0;
}

static Status malformed(const Descriptor *descriptor) {
  return status_invalid("a %s is cut short or damaged", descriptor->short_name);
}

Status message_check_end(Bytes rest, const Descriptor *descriptor) {
  return rest.size == 0 ? STATUS_OK : malformed(descriptor);
}

Status message_unpack(Unpacker *unpacker, const Descriptor *descriptor, Bytes bytes,
                      void *out_message) {
  if (bytes.size > INT32_MAX) {
    return status_invalid("a %s is larger than the format's 2 GiB", descriptor->short_name);
  }
  if (!nests_within(descriptor, bytes, MAX_MESSAGE_DEPTH)) {
    return status_invalid("a %s is damaged, or nests more than %d levels deep",
                          descriptor->short_name, MAX_MESSAGE_DEPTH);
  }
  arena_free(&unpacker->overflow);
  unpacker->room_used = 0;
  unpacker->budget = bytes.size * MOST_SWELLING + LEAST_BUDGET;
  unpacker->over_budget = false;
  unpacker->out_of_memory = false;

  ProtobufCAllocator allocator = {allocate, keep, unpacker};
  ProtobufCMessage *message =
      protobuf_c_message_unpack(descriptor, &allocator, bytes.size, (const uint8_t *)bytes.data);
  if (unpacker->out_of_memory) {
    return status_out_of_memory();
  }
  if (unpacker->over_budget) {
    return status_invalid("a %s of %zu bytes would take over %d times that in memory",
                          descriptor->short_name, bytes.size, MOST_SWELLING);
  }
  if (!message) {
    return malformed(descriptor);
  }
  memcpy(out_message, &message, sizeof message);
  return STATUS_OK;
}

Status message_new(Arena *arena, const Descriptor *descriptor, void *out_message) {
  void *message = NULL;
  TRY(arena_new(arena, &message, 1, descriptor->sizeof_message));
  protobuf_c_message_init(descriptor, message);
  memcpy(out_message, &message, sizeof message);
  return STATUS_OK;
}

Status message_new_list(Arena *arena, const Descriptor *descriptor, size_t count,
                        void *out_messages) {
  void **messages = NULL;
  TRY(ARENA_NEW(arena, &messages, count));
  for (size_t i = 0; i < count; i++) {
    TRY(message_new(arena, descriptor, &messages[i]));
  }
  memcpy(out_messages, &messages, sizeof messages);
  return STATUS_OK;
}

typedef struct {
  ProtobufCBuffer base;
  Buffer *buffer;
} Sink;

static void sink_append(ProtobufCBuffer *base, size_t size, const uint8_t *data) {
  if (size > 0) {
    buffer_append(((Sink *)base)->buffer, data, size);
  }
}

Status message_pack(const ProtobufCMessage *message, Buffer *buffer) {
  if (protobuf_c_message_get_packed_size(message) > INT32_MAX) {
    return status_invalid("a %s cannot be larger than 2 GiB", message->descriptor->short_name);
  }
  Sink sink = {{sink_append}, buffer};
  protobuf_c_message_pack_to_buffer(message, &sink.base);
  return buffer_status(buffer);
}
