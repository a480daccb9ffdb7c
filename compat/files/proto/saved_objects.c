/* Writes a SavedModel's message and its two object graphs: the one from which Python rebuilds the
 * objects, and the checkpoint's, which has the same shape and gives the keys.
 *
 * Whorl never reads these back whole, so they are written field by field and are not in the .proto.
 * The objects stand in this order: the root, its four containers, the signatures, and the rest. */
#include <stdio.h>

#include "compat/files/proto/graph_file.h"
#include "compat/files/proto/message.h"
#include "compat/files/saved_model.h"

enum { ROOT, SIGNATURE_MAP, VARIABLE_LIST, TRAINABLE_LIST, RESOURCE_LIST, FIRST_SIGNATURE };
enum { TABLE, TABLE_KEYS, TABLE_VALUES, TABLE_CREATOR, TABLE_INITIALIZER, OBJECTS_PER_TABLE };

enum { DEEPEST_FIELD = 16, BUNDLE_SAVER = 2 };

typedef struct {
  const SavedModel *model;
  Buffer *buffer;
  bool is_for_checkpoint;
  Status status;
  size_t marks[DEEPEST_FIELD];
  int depth;
} Encoder;

static void open_field(Encoder *encoder, uint32_t number) {
  encoder->marks[encoder->depth++] = wire_open(encoder->buffer, number);
}

static void close_fields(Encoder *encoder, int count) {
  while (count-- > 0) {
    wire_close(encoder->buffer, encoder->marks[--encoder->depth]);
  }
}

static void put_number(Encoder *encoder, uint32_t number, int value) {
  if (value != 0) {
    wire_put_tag(encoder->buffer, number, WIRE_VARINT);
    wire_put_varint(encoder->buffer, (uint64_t)value);
  }
}

static void put_string(Encoder *encoder, uint32_t number, const char *text) {
  open_field(encoder, number);
  buffer_append_string(encoder->buffer, text);
  close_fields(encoder, 1);
}

static void put_shape(Encoder *encoder, uint32_t number, const Shape *shape) {
  open_field(encoder, number);
  status_keep_first(&encoder->status, shape_encode(shape, encoder->buffer));
  close_fields(encoder, 1);
}

/* Leaves two fields open: an entry of a map, and its value. */
static void open_entry(Encoder *encoder, uint32_t number, const char *key) {
  open_field(encoder, number);
  put_string(encoder, ENTRY_KEY, key);
  open_field(encoder, ENTRY_VALUE);
}

/* Objects */

Status saved_objects_number(SavedModel *model) {
  static const char SUFFIX[] = ".ATTRIBUTES/VARIABLE_VALUE";
  Arena *arena = &model->graph->arena;
  int id = FIRST_SIGNATURE + model->signatures.count;
  for (int i = 0, variables = 0; i < model->objects.count; i++) {
    SavedObject *object = model->objects.items[i];
    object->id = id;
    id += object->kind == SAVED_TABLE ? OBJECTS_PER_TABLE : 1;
    if (object->kind == SAVED_VARIABLE) {
      TRY(arena_format(arena, &object->keys[0], "variables/%d/%s", variables++, SUFFIX));
    }
    for (int k = 0; object->kind == SAVED_TABLE && k < 2; k++) {
      TRY(arena_format(arena, &object->keys[k], "resources/%d/%s/%s", i - variables,
                       k == 0 ? "keys" : "values", SUFFIX));
    }
  }
  for (int i = 0; i < model->gradients.count; i++) {
    model->gradients.items[i].first_id = id;
    id += model->gradients.items[i].captured.count;
  }
  return STATUS_OK;
}

static void put_child(Encoder *encoder, int id, const char *name) {
  open_field(encoder, OBJECT_CHILD);
  put_number(encoder, CHILD_ID, id);
  put_string(encoder, CHILD_NAME, name);
  close_fields(encoder, 1);
}

static void close_container(Encoder *encoder, const char *identifier) {
  if (!encoder->is_for_checkpoint) {
    open_field(encoder, OBJECT_USER);
    put_string(encoder, USER_IDENTIFIER, identifier);
    open_field(encoder, USER_VERSION);
    put_number(encoder, VERSION_PRODUCER, 1);
    put_number(encoder, VERSION_MIN_CONSUMER, 1);
    close_fields(encoder, 2);
  }
  close_fields(encoder, 1);
}

static void put_list(Encoder *encoder, int list) {
  open_field(encoder, OBJECTS_NODE);
  for (int i = 0, count = 0; i < encoder->model->objects.count; i++) {
    const SavedObject *object = encoder->model->objects.items[i];
    if (list == TRAINABLE_LIST ? object->is_trainable
                               : (object->kind == SAVED_VARIABLE) == (list == VARIABLE_LIST)) {
      char position[16];
      snprintf(position, sizeof position, "%d", count++);
      put_child(encoder, object->id, position);
    }
  }
  close_container(encoder, "trackable_list_wrapper");
}

static void put_containers(Encoder *encoder) {
  static const char *const NAMES[] = {NULL, "signatures", "variables", "trainable_variables",
                                      "resources"};
  open_field(encoder, OBJECTS_NODE);
  for (int id = SIGNATURE_MAP; id < FIRST_SIGNATURE; id++) {
    put_child(encoder, id, NAMES[id]);
  }
  close_container(encoder, "_generic_user_object");
  open_field(encoder, OBJECTS_NODE);
  for (int i = 0; i < encoder->model->signatures.count; i++) {
    put_child(encoder, FIRST_SIGNATURE + i, encoder->model->signatures.items[i].signature.key);
  }
  close_container(encoder, "signature_map");
  for (int list = VARIABLE_LIST; list < FIRST_SIGNATURE; list++) {
    put_list(encoder, list);
  }
}

static void put_function(Encoder *encoder, const char *name, SignatureTensors inputs) {
  open_field(encoder, OBJECTS_NODE);
  if (!encoder->is_for_checkpoint) {
    open_field(encoder, OBJECT_FUNCTION);
    put_string(encoder, FUNCTION_NAME, name);
    for (int i = 0; i < inputs.count; i++) {
      put_string(encoder, FUNCTION_KEYWORD, inputs.items[i].key);
    }
    put_number(encoder, FUNCTION_POSITIONALS, inputs.count == 1);
    close_fields(encoder, 1);
  }
  close_fields(encoder, 1);
}

static void put_variable(Encoder *encoder, const SavedObject *object, int part) {
  open_field(encoder, OBJECTS_NODE);
  if (encoder->is_for_checkpoint) {
    open_field(encoder, OBJECT_KEY);
    put_string(encoder, KEY_ROLE, "VARIABLE_VALUE");
    put_string(encoder, KEY_VARIABLE, object->name);
    put_string(encoder, KEY_NAME, object->keys[part]);
  } else {
    open_field(encoder, OBJECT_VARIABLE);
    put_number(encoder, VARIABLE_DTYPE, (int)object->values[part]->dtype);
    put_shape(encoder, VARIABLE_SHAPE,
              object->kind == SAVED_VARIABLE ? &object->type.shape : &SHAPE_UNKNOWN);
    put_number(encoder, VARIABLE_TRAINABLE, object->is_trainable);
    put_string(encoder, VARIABLE_NAME, object->name);
  }
  close_fields(encoder, 2);
}

static void put_table(Encoder *encoder, const SavedObject *table) {
  static const char *const NAMES[] = {NULL, "keys", "values", "_create_resource", "_initialize"};
  open_field(encoder, OBJECTS_NODE);
  for (int part = TABLE_KEYS; part < OBJECTS_PER_TABLE; part++) {
    put_child(encoder, table->id + part, NAMES[part]);
  }
  if (!encoder->is_for_checkpoint) {
    put_string(encoder, OBJECT_RESOURCE, "");
  }
  close_fields(encoder, 1);
  put_variable(encoder, table, 0);
  put_variable(encoder, table, 1);
  put_function(encoder, table->creator, (SignatureTensors){0});
  put_function(encoder, table->initializer, (SignatureTensors){0});
}

static void put_asset(Encoder *encoder, int index) {
  open_field(encoder, OBJECTS_NODE);
  if (!encoder->is_for_checkpoint) {
    open_field(encoder, OBJECT_ASSET);
    put_number(encoder, ASSET_INDEX, index);
    close_fields(encoder, 1);
  }
  close_fields(encoder, 1);
}

static void put_objects(Encoder *encoder) {
  const SavedModel *model = encoder->model;
  put_containers(encoder);
  for (int i = 0; i < model->signatures.count; i++) {
    put_function(encoder, model->signatures.items[i].function,
                 model->signatures.items[i].signature.inputs);
  }
  for (int i = 0, assets = 0; i < model->objects.count; i++) {
    const SavedObject *object = model->objects.items[i];
    if (object->kind == SAVED_VARIABLE) {
      put_variable(encoder, object, 0);
    } else if (object->kind == SAVED_TABLE) {
      put_table(encoder, object);
    } else {
      put_asset(encoder, assets++);
    }
  }
}

Status saved_objects_encode(const SavedModel *model, Buffer *buffer) {
  Encoder encoder = {model, buffer, .is_for_checkpoint = true};
  put_objects(&encoder);
  return encoder.status ? encoder.status : buffer_status(buffer);
}

/* How Python calls each function */

static void put_spec(Encoder *encoder, const SignatureTensor *tensor) {
  open_field(encoder, VALUE_SPEC);
  put_string(encoder, SPEC_NAME, tensor->key);
  put_shape(encoder, SPEC_SHAPE, &tensor->shape);
  put_number(encoder, SPEC_DTYPE, (int)tensor->dtype);
  close_fields(encoder, 1);
}

static void put_specs(Encoder *encoder, SignatureTensors tensors) {
  open_field(encoder, VALUE_DICT);
  for (int i = 0; i < tensors.count; i++) {
    open_entry(encoder, CONTAINER_ITEM, tensors.items[i].key);
    put_spec(encoder, &tensors.items[i]);
    close_fields(encoder, 2);
  }
  close_fields(encoder, 1);
}

/* Its inputs are a pair: no positional arguments, and these keywords. */
static void open_trace(Encoder *encoder, const char *function, SignatureTensors inputs) {
  open_entry(encoder, OBJECTS_FUNCTION, function);
  open_field(encoder, TRACE_INPUTS);
  open_field(encoder, VALUE_TUPLE);
  open_field(encoder, CONTAINER_ITEM);
  put_string(encoder, VALUE_TUPLE, "");
  close_fields(encoder, 1);
  open_field(encoder, CONTAINER_ITEM);
  put_specs(encoder, inputs);
  close_fields(encoder, 3);
}

static void put_table_traces(Encoder *encoder, const SavedObject *table) {
  open_trace(encoder, table->creator, (SignatureTensors){0});
  open_field(encoder, TRACE_OUTPUTS);
  put_spec(encoder, &(SignatureTensor){"handle", .dtype = DTYPE_RESOURCE, .shape = SHAPE_SCALAR});
  close_fields(encoder, 3);
  open_trace(encoder, table->initializer, (SignatureTensors){0});
  put_number(encoder, TRACE_CAPTURE, table->id + TABLE_KEYS);
  put_number(encoder, TRACE_CAPTURE, table->id + TABLE_VALUES);
  put_number(encoder, TRACE_CAPTURE, table->id + TABLE);
  open_field(encoder, TRACE_OUTPUTS);
  put_string(encoder, VALUE_NONE, "");
  close_fields(encoder, 3);
}

/* An item of a list or a tuple: a tensor of any shape, or None. */
static void put_item(Encoder *encoder, const GraphArgument *argument) {
  open_field(encoder, CONTAINER_ITEM);
  if (argument) {
    put_spec(encoder,
             &(SignatureTensor){argument->name, .dtype = argument->dtype, .shape = SHAPE_UNKNOWN});
  } else {
    put_string(encoder, VALUE_NONE, "");
  }
  close_fields(encoder, 1);
}

static void put_captured_tensors(Encoder *encoder, const SavedGradient *gradient) {
  for (int i = 0; i < gradient->captured.count; i++) {
    open_field(encoder, OBJECTS_NODE);
    open_field(encoder, OBJECT_CAPTURED);
    put_string(encoder, CAPTURED_FUNCTION, gradient->holder);
    open_field(encoder, CAPTURED_NAME);
    buffer_format(encoder->buffer, "%s:0", gradient->captured.items[i]);
    close_fields(encoder, 3);
  }
}

/* It takes the gradients by position, and gives None for each of the call's results. */
static void put_gradient_trace(Encoder *encoder, const SavedGradient *gradient) {
  const GraphFunction *function = gradient->function;
  int width = gradient->result_count + function->results.count;
  open_entry(encoder, OBJECTS_FUNCTION, function->name);
  open_field(encoder, TRACE_CAPTURE);
  for (int i = 0; i < gradient->captured.count; i++) {
    wire_put_varint(encoder->buffer, (uint64_t)gradient->first_id + (uint64_t)i);
  }
  close_fields(encoder, 1);
  open_field(encoder, TRACE_INPUTS);
  open_field(encoder, VALUE_TUPLE);
  open_field(encoder, CONTAINER_ITEM);
  open_field(encoder, VALUE_TUPLE);
  for (int i = 0; i < width; i++) {
    put_item(encoder, &function->parameters.items[i]);
  }
  close_fields(encoder, 2);
  open_field(encoder, CONTAINER_ITEM);
  put_specs(encoder, (SignatureTensors){0});
  close_fields(encoder, 3);
  open_field(encoder, TRACE_OUTPUTS);
  open_field(encoder, VALUE_LIST);
  for (int i = 0; i < width; i++) {
    put_item(encoder, i < gradient->result_count
                          ? NULL
                          : &function->results.items[i - gradient->result_count]);
  }
  close_fields(encoder, 4);
}

static void put_traces(Encoder *encoder) {
  const SavedModel *model = encoder->model;
  for (int i = 0; i < model->signatures.count; i++) {
    const SavedSignature *saved = &model->signatures.items[i];
    open_trace(encoder, saved->function, saved->signature.inputs);
    for (int k = 0; k < saved->captures.count; k++) {
      put_number(encoder, TRACE_CAPTURE, saved->captures.items[k]->id);
    }
    open_field(encoder, TRACE_OUTPUTS);
    put_specs(encoder, saved->signature.outputs);
    close_fields(encoder, 3);
  }
  for (int i = 0; i < model->objects.count; i++) {
    if (model->objects.items[i]->kind == SAVED_TABLE) {
      put_table_traces(encoder, model->objects.items[i]);
    }
  }
}

/* The MetaGraph */

static void put_tensors(Encoder *encoder, uint32_t number, SignatureTensors tensors) {
  for (int i = 0; i < tensors.count; i++) {
    open_entry(encoder, number, tensors.items[i].key);
    put_string(encoder, TENSOR_NAME, tensors.items[i].name);
    put_number(encoder, TENSOR_DTYPE, (int)tensors.items[i].dtype);
    put_shape(encoder, TENSOR_SHAPE, &tensors.items[i].shape);
    close_fields(encoder, 2);
  }
}

static void put_signature(Encoder *encoder, const Signature *signature) {
  open_entry(encoder, META_SIGNATURE, signature->key);
  put_tensors(encoder, SIGNATURE_INPUT, signature->inputs);
  put_tensors(encoder, SIGNATURE_OUTPUT, signature->outputs);
  put_string(encoder, SIGNATURE_METHOD,
             signature->method ? signature->method : "tensorflow/serving/predict");
  close_fields(encoder, 2);
}

static void put_start(Encoder *encoder) {
  open_field(encoder, META_SAVER);
  put_string(encoder, SAVER_PREFIX, SAVED_PREFIX ":0");
  put_string(encoder, SAVER_SAVE, SAVED_SAVE ":0");
  put_string(encoder, SAVER_RESTORE, SAVED_RESTORE);
  put_number(encoder, SAVER_VERSION, BUNDLE_SAVER);
  close_fields(encoder, 1);
  SignatureTensor init = {INIT_SIGNATURE, SAVED_INIT, .shape = SHAPE_UNKNOWN};
  put_signature(encoder, &(Signature){INIT_SIGNATURE, "", .outputs = {&init, 1}});
  for (int i = 0; i < encoder->model->objects.count; i++) {
    const SavedObject *object = encoder->model->objects.items[i];
    if (object->kind == SAVED_ASSET) {
      open_field(encoder, META_ASSET);
      put_string(encoder, ASSET_FILE, object->file);
      open_field(encoder, ASSET_TENSOR);
      open_field(encoder, TENSOR_NAME);
      buffer_format(encoder->buffer, "%s:0", object->name);
      close_fields(encoder, 3);
    }
  }
}

Status saved_model_encode(const SavedModel *model, Buffer *buffer) {
  Encoder encoder = {model, buffer};
  put_number(&encoder, SAVED_SCHEMA_VERSION, 1);
  open_field(&encoder, SAVED_META_GRAPH);
  open_field(&encoder, META_INFO);
  put_string(&encoder, INFO_TAG, "serve");
  put_number(&encoder, INFO_STRIPS_DEFAULTS, true);
  close_fields(&encoder, 1);
  open_field(&encoder, META_GRAPH);
  status_keep_first(&encoder.status, graph_encode(model->graph, ENCODING_BINARY, buffer));
  close_fields(&encoder, 1);
  put_start(&encoder);
  for (int i = 0; i < model->signatures.count; i++) {
    put_signature(&encoder, &model->signatures.items[i].signature);
  }
  open_field(&encoder, META_OBJECTS);
  put_objects(&encoder);
  put_traces(&encoder);
  for (int i = 0; i < model->gradients.count; i++) {
    put_captured_tensors(&encoder, &model->gradients.items[i]);
    put_gradient_trace(&encoder, &model->gradients.items[i]);
  }
  close_fields(&encoder, 2);
  return encoder.status ? encoder.status : buffer_status(buffer);
}
