/* Reads what a MetaGraph says besides its graph: signatures, the saver, the init op and assets.
 *
 * Most of the rest is large and of use only to Python (the op list, the object graph, nearly all
 * collections), so the message is walked, and only the wanted fields are unpacked. */
#include "compat/files/proto/meta_graph.h"

#include <stdlib.h>

#include "compat/files/content.h"
#include "compat/files/proto/tensor_message.h"
#include "compat/files/saved_model.h"

#define TRAIN_SIGNATURE "__saved_model_train_op"

static bool take_tag(Bytes *info, Bytes *out_tag) {
  for (WireField field; wire_take_field(info, &field);) {
    if (wire_field_is(&field, INFO_TAG)) {
      *out_tag = field.bytes;
      return true;
    }
  }
  return false;
}

static bool has_tag(Bytes info, const char *wanted) {
  for (Bytes tag; take_tag(&info, &tag);) {
    if (bytes_equal_string(tag, wanted)) {
      return true;
    }
  }
  return false;
}

static bool has_exactly(Bytes info, const char *const *tags, int count) {
  for (int i = 0; i < count; i++) {
    if (!has_tag(info, tags[i])) {
      return false;
    }
  }
  for (Bytes tag; take_tag(&info, &tag);) {
    bool is_wanted = false;
    for (int i = 0; i < count; i++) {
      is_wanted |= bytes_equal_string(tag, tags[i]);
    }
    if (!is_wanted) {
      return false;
    }
  }
  return true;
}

static Status refuse_tags(Bytes saved_model, const char *const *tags, int count) {
  Buffer text = {0};
  buffer_append_string(&text, "no graph has the tags '");
  for (int i = 0; i < count; i++) {
    buffer_format(&text, "%s%s", i > 0 ? "," : "", tags[i]);
  }
  const char *lead = "'; the choices are '";
  for (WireField field; wire_take_field(&saved_model, &field);) {
    if (wire_field_is(&field, SAVED_META_GRAPH)) {
      Bytes info = wire_find(field.bytes, META_INFO);
      const char *separator = "";
      buffer_append_string(&text, lead);
      for (Bytes tag; take_tag(&info, &tag); separator = ",") {
        buffer_append_string(&text, separator);
        buffer_append_escaped(&text, tag);
      }
      lead = "' and '";
    }
  }
  Status status = text.failed ? status_out_of_memory()
                              : status_error(CODE_NOT_FOUND, "%s'", buffer_string(&text));
  buffer_free(&text);
  return status;
}

Status meta_graph_choose(Bytes saved_model, const ModelOptions *options, Bytes *out_meta_graph) {
  static const char *const serve[] = {"serve"};
  const char *const *tags = options->tag_count > 0 ? options->tags : serve;
  int tag_count = options->tag_count > 0 ? options->tag_count : 1;
  int graph_count = 0;
  Bytes untagged = {NULL, 0};
  Bytes rest = saved_model;
  for (WireField field; wire_take_field(&rest, &field);) {
    if (wire_field_is(&field, SAVED_META_GRAPH)) {
      Bytes info = wire_find(field.bytes, META_INFO);
      *out_meta_graph = field.bytes;
      graph_count++;
      if (has_exactly(info, tags, tag_count)) {
        return STATUS_OK;
      }
      untagged = has_exactly(info, NULL, 0) ? field.bytes : untagged;
    }
  }
  TRY(message_check_end(rest, &pb__saved_model__descriptor));
  if (graph_count == 0) {
    return status_invalid("the SavedModel holds no graph");
  }
  *out_meta_graph = untagged.data ? untagged : *out_meta_graph;
  bool has_default = (graph_count == 1 || untagged.data) && options->tag_count == 0;
  return has_default ? STATUS_OK : refuse_tags(saved_model, tags, tag_count);
}

typedef struct {
  Model *model;
  Arena *arena;
  bool lists_assets;       /* In its own field, which outranks the older collection. */
  const char *signed_init; /* The init op, by the three ways to name it, newest first. */
  const char *main_op;
  const char *legacy_init;
  Unpacker unpacker;
} Reader;

static Status copy_string(Reader *reader, const char *string, const char **out_string) {
  return arena_string(reader->arena, bytes_of_string(string), out_string);
}

/* The node of a tensor's name, or NULL if the graph has none. */
static const char *node_of(const Reader *reader, const char *name) {
  const GraphNode *node =
      graph_find_node(&reader->model->graph->body, tensor_name_parse(name).node);
  return node ? node->name : NULL;
}

/* Tools that strip a graph leave the name behind, and the rest of the model may not need it. */
static Status find_init_op(Reader *reader, const char *name, const char **out_node) {
  *out_node = node_of(reader, name);
  if (*out_node) {
    return STATUS_OK;
  }
  const char *note;
  TRY(arena_format(reader->arena, &note, "the init op '%s' is not in the graph, and is left out",
                   name));
  return ARRAY_PUSH(reader->arena, &reader->model->repairs, note);
}

/* Orders signatures, or their tensors: both start with a key. */
static int compare_keys(const void *left, const void *right) {
  return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static Status read_tensors(Reader *reader, Pb__TensorInfoEntry *const *entries, size_t count,
                           SignatureTensors *out_tensors) {
  SignatureTensor *tensors = NULL;
  TRY(ARENA_NEW(reader->arena, &tensors, count));
  for (size_t i = 0; i < count; i++) {
    const Pb__TensorInfo *info = entries[i]->value;
    TRY(copy_string(reader, entries[i]->key, &tensors[i].key));
    TRY(copy_string(reader, info ? info->name : "", &tensors[i].name));
    tensors[i].dtype = info ? (DType)(info->dtype % DTYPE_REFERENCE_OFFSET) : DTYPE_INVALID;
    tensors[i].shape = SHAPE_UNKNOWN;
    if (info && info->tensor_shape) {
      TRY(shape_from_message(info->tensor_shape, &tensors[i].shape));
    }
  }
  if (count > 0) {
    qsort(tensors, count, sizeof *tensors, compare_keys);
  }
  *out_tensors = (SignatureTensors){tensors, (int)count};
  return STATUS_OK;
}

static Status read_signature(Reader *reader, Bytes bytes) {
  Pb__SignatureEntry *entry = NULL;
  TRY(message_unpack(&reader->unpacker, &pb__signature_entry__descriptor, bytes, &entry));
  const Pb__SignatureDef *message = entry->value;
  if (!message || strcmp(entry->key, TRAIN_SIGNATURE) == 0) {
    return STATUS_OK;
  }
  Signature signature = {0};
  TRY(copy_string(reader, entry->key, &signature.key));
  TRY(copy_string(reader, message->method_name, &signature.method));
  TRY(read_tensors(reader, message->inputs, message->n_inputs, &signature.inputs));
  TRY(read_tensors(reader, message->outputs, message->n_outputs, &signature.outputs));
  if (strcmp(signature.key, INIT_SIGNATURE) != 0) {
    return ARRAY_PUSH(reader->arena, &reader->model->signatures, signature);
  }
  const SignatureTensor *init = signature_find(signature.outputs, INIT_SIGNATURE);
  return init ? find_init_op(reader, init->name, &reader->signed_init) : STATUS_OK;
}

static Status read_saver(Reader *reader, Bytes bytes) {
  Pb__SaverDef *saver = NULL;
  TRY(message_unpack(&reader->unpacker, &pb__saver_def__descriptor, bytes, &saver));
  if (!node_of(reader, saver->filename_tensor_name) || !node_of(reader, saver->restore_op_name)) {
    return STATUS_OK;
  }
  reader->model->restore_op = node_of(reader, saver->restore_op_name);
  return copy_string(reader, saver->filename_tensor_name, &reader->model->restore_feed);
}

static Status read_asset(Reader *reader, Bytes bytes) {
  Pb__AssetFileDef *message = NULL;
  TRY(message_unpack(&reader->unpacker, &pb__asset_file_def__descriptor, bytes, &message));
  if (!message->tensor_info || !node_of(reader, message->tensor_info->name)) {
    return STATUS_OK;
  }
  const char *folder = reader->model->folder ? reader->model->folder : ".";
  Asset asset;
  TRY(copy_string(reader, message->tensor_info->name, &asset.tensor));
  TRY(arena_format(reader->arena, &asset.path, "%s/assets/%s", folder, message->filename));
  return ARRAY_PUSH(reader->arena, &reader->model->assets, asset);
}

static Status read_asset_collection(Reader *reader, Bytes collection) {
  Bytes items = wire_find(collection, COLLECTION_ANY_LIST);
  for (WireField item; wire_take_field(&items, &item);) {
    TRY(read_asset(reader, wire_find(item.bytes, ENTRY_VALUE)));
  }
  return STATUS_OK;
}

static Status read_init_collection(Reader *reader, Bytes collection, const char **out_node) {
  Pb__CollectionDef *message = NULL;
  TRY(message_unpack(&reader->unpacker, &pb__collection_def__descriptor, collection, &message));
  return message->node_list && message->node_list->n_value > 0
             ? find_init_op(reader, message->node_list->value[0], out_node)
             : STATUS_OK;
}

static Status read_trainable_collection(Reader *reader, Bytes collection) {
  Bytes items = wire_find(collection, COLLECTION_BYTES_LIST);
  for (WireField item; wire_take_field(&items, &item);) {
    Bytes name = wire_find(item.bytes, VARIABLE_DEF_NAME);
    const char *colon = name.data ? memchr(name.data, ':', name.size) : NULL;
    TRY(colon ? model_set_trainable(reader->model, (Bytes){name.data, (size_t)(colon - name.data)},
                                    true)
              : STATUS_OK);
    reader->model->lists_trainable = true;
  }
  return STATUS_OK;
}

static Status read_collection(Reader *reader, Bytes entry) {
  Bytes key = wire_find(entry, ENTRY_KEY);
  Bytes collection = wire_find(entry, ENTRY_VALUE);
  if (bytes_equal_string(key, "saved_model_main_op")) {
    return read_init_collection(reader, collection, &reader->main_op);
  }
  if (bytes_equal_string(key, "legacy_init_op")) {
    return read_init_collection(reader, collection, &reader->legacy_init);
  }
  if (bytes_equal_string(key, "trainable_variables")) {
    return read_trainable_collection(reader, collection);
  }
  if (bytes_equal_string(key, "saved_model_assets") && !reader->lists_assets) {
    return read_asset_collection(reader, collection);
  }
  return STATUS_OK;
}

static Status read_fields(Reader *reader, Bytes rest) {
  for (WireField field; wire_take_field(&rest, &field);) {
    if (wire_field_is(&field, META_SAVER)) {
      TRY(read_saver(reader, field.bytes));
    } else if (wire_field_is(&field, META_COLLECTION)) {
      TRY(read_collection(reader, field.bytes));
    } else if (wire_field_is(&field, META_SIGNATURE)) {
      TRY(read_signature(reader, field.bytes));
    } else if (wire_field_is(&field, META_ASSET)) {
      TRY(read_asset(reader, field.bytes));
    } else if (wire_field_is(&field, META_OBJECTS)) {
      reader->model->has_objects = true;
    }
  }
  return message_check_end(rest, &pb__meta_graph_def__descriptor);
}

Status meta_graph_fill(Model *model, Bytes meta_graph) {
  TRY(graph_fill(model->graph, wire_find(meta_graph, META_GRAPH)));
  Reader reader = {model, &model->graph->arena, wire_find(meta_graph, META_ASSET).data != NULL};
  Status status = read_fields(&reader, meta_graph);
  unpacker_free(&reader.unpacker);
  const char *collected_init = reader.main_op ? reader.main_op : reader.legacy_init;
  model->init_op = reader.signed_init ? reader.signed_init : collected_init;
  if (model->signatures.count > 0) {
    qsort(model->signatures.items, (size_t)model->signatures.count, sizeof(Signature),
          compare_keys);
  }
  return status;
}
