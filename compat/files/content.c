/* Tells text from binary, and one kind of model from another. Protocol buffers carry no mark of
 * their type, so this looks for fields that only one of the candidates can have. */
#include "compat/files/content.h"

#include "compat/files/text/text_format.h"
#include "functions/support/utf8.h"

/* A binary model has a control character, the tag of a second field, right after its first name. */
enum { TEXT_SAMPLE = 4096 };

typedef struct {
  size_t offset;
  const char *magic;
  const char *description;
} ForeignFormat;

static const ForeignFormat foreign_formats[] = {
    {0, "\x89HDF", "an HDF5 file; export the Keras model as a SavedModel"},
    {0, "PK\x03\x04", "a zip archive; unpack it, or export the Keras model as a SavedModel"},
    {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
    {0, "\x93NUMPY", "a NumPy array, not a model"},
    {4, "TFL3", "a TensorFlow Lite model; use the model that it was converted from"},
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the real file with 'git lfs pull'"},
    {0, "model_checkpoint_path", "a list of checkpoints, which hold values but no graph"},
};

static bool holds_at(Bytes bytes, size_t offset, const char *magic) {
  size_t size = strlen(magic);
  return bytes.size >= offset + size && memcmp(bytes.data + offset, magic, size) == 0;
}

static bool looks_like_text(Bytes bytes) {
  for (size_t i = 0; i < bytes.size && i < TEXT_SAMPLE; i++) {
    unsigned char c = (unsigned char)bytes.data[i];
    if (c < ' ' && (c < '\t' || c > '\r')) {
      return false;
    }
  }
  return true;
}

static Status parse_model(Bytes text, Buffer *binary) {
  const Descriptor *const candidates[] = {
      &pb__graph_def__descriptor, &pb__meta_graph_def__descriptor, &pb__saved_model__descriptor};
  return text_parse(text, candidates, COUNT_OF(candidates), binary);
}

/* Windows' shells write UTF-16 when output is redirected to a file. */
static Status parse_utf16_model(Bytes bytes, Buffer *binary) {
  Buffer text = {0};
  Status status = utf8_append_utf16(&text, bytes);
  if (!status) {
    status = parse_model(buffer_bytes(&text), binary);
  }
  buffer_free(&text);
  return status;
}

Status content_to_binary(Bytes bytes, Buffer *storage, Bytes *out_binary) {
  for (int i = 0; i < COUNT_OF(foreign_formats); i++) {
    if (holds_at(bytes, foreign_formats[i].offset, foreign_formats[i].magic)) {
      return status_invalid("this is %s", foreign_formats[i].description);
    }
  }
  if (holds_at(bytes, 0, "\xff\xfe") || holds_at(bytes, 0, "\xfe\xff")) {
    TRY(parse_utf16_model(bytes, storage));
  } else if (bytes.size > 0 && looks_like_text(bytes)) {
    TRY(parse_model(bytes, storage));
  } else {
    *out_binary = bytes;
    return STATUS_OK;
  }
  *out_binary = buffer_bytes(storage);
  return STATUS_OK;
}

/* Where a MetaGraph has its graph, a GraphDef has its library, which holds neither of these. */
static bool is_meta_graph(Bytes binary) {
  Bytes graph = wire_find(binary, META_GRAPH);
  return wire_find(graph, GRAPH_VERSIONS).data ||
         wire_find(wire_find(graph, GRAPH_NODE), NODE_OP).data;
}

ModelKind content_kind(Bytes binary) {
  Bytes rest = binary;
  WireField first;
  if (!wire_take_field(&rest, &first)) {
    return MODEL_GRAPH;
  }
  /* TensorFlow Hub's modules give no version, and begin with their first MetaGraph. */
  if ((first.number == SAVED_SCHEMA_VERSION && first.type == WIRE_VARINT) ||
      (wire_field_is(&first, SAVED_META_GRAPH) && is_meta_graph(first.bytes))) {
    return MODEL_SAVED;
  }
  return is_meta_graph(binary) ? MODEL_META_GRAPH : MODEL_GRAPH;
}
