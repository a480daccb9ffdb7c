/* Finds the tree of datasets behind a handle, and the types of their elements. */
#include "compat/datasets/dataset.h"

enum { MOST_STAGES = 100 };

const DatasetKind *dataset_kind(Op op) {
  static const DatasetKind *const kinds[OP_COUNT] = {
      [OP_TensorDataset] = &tensor_kind,
      [OP_TensorSliceDataset] = &slices_kind,
      [OP_RangeDataset] = &range_kind,
      [OP_TextLineDataset] = &records_kind,
      [OP_TFRecordDataset] = &records_kind,
      [OP_TFRecordDatasetV2] = &records_kind,
      [OP_MapDataset] = &map_kind,
      [OP_ParallelMapDataset] = &map_kind,
      [OP_ParallelMapDatasetV2] = &map_kind,
      [OP_FilterDataset] = &filter_kind,
      [OP_TakeWhileDataset] = &take_while_kind,
      [OP_ScanDataset] = &scan_kind,
      [OP_FlatMapDataset] = &flat_map_kind,
      [OP_BatchDataset] = &batch_kind,
      [OP_BatchDatasetV2] = &batch_kind,
      [OP_ParallelBatchDataset] = &batch_kind,
      [OP_PaddedBatchDataset] = &padded_batch_kind,
      [OP_PaddedBatchDatasetV2] = &padded_batch_kind,
      [OP_UnbatchDataset] = &unbatch_kind,
      [OP_ZipDataset] = &zip_kind,
      [OP_ConcatenateDataset] = &concatenate_kind,
      [OP_TakeDataset] = &take_kind,
      [OP_SkipDataset] = &skip_kind,
      [OP_RepeatDataset] = &repeat_kind,
      [OP_ShardDataset] = &shard_kind,
      [OP_ShuffleDataset] = &shuffle_kind,
      [OP_ShuffleDatasetV3] = &shuffle_kind,
      [OP_PrefetchDataset] = &same_kind,
      [OP_CacheDataset] = &cache_kind,
      [OP_CacheDatasetV2] = &cache_kind,
      [OP_OptionsDataset] = &same_kind,
      [OP_RewriteDataset] = &same_kind,
      [OP_ModelDataset] = &same_kind,
      [OP_OptimizeDataset] = &same_kind,
      [OP_OptimizeDatasetV2] = &same_kind,
      [OP_FinalizeDataset] = &same_kind,
      [OP_MaxIntraOpParallelismDataset] = &same_kind,
      [OP_PrivateThreadPoolDataset] = &same_kind,
  };
  return kinds[op];
}

int dataset_input_count(const Node *node) {
  int count = dataset_kind(node->op)->input_count;
  return count == EVERY_INPUT ? node->input_count : count;
}

Status require_components(const Dataset *dataset, const DType *dtypes, int count) {
  DTypeList own = dataset->components;
  if (own.count != count) {
    return status_invalid("the elements of '%s' have %d components, not %d",
                          dataset->node->origin->name, own.count, count);
  }
  for (int i = 0; i < count; i++) {
    if (own.items[i] != dtypes[i]) {
      return status_invalid("component %d of the elements of '%s' is %s, not %s", i,
                            dataset->node->origin->name, dtype_name(own.items[i]),
                            dtype_name(dtypes[i]));
    }
  }
  return STATUS_OK;
}

static Status add_components(Dataset *dataset, const DType *dtypes, int count) {
  for (int i = 0; i < count; i++) {
    TRY(ARRAY_PUSH(dataset->lowerer->scratch, &dataset->components, dtypes[i]));
  }
  return dataset->components.count <= MOST_VARIABLES / 4
             ? STATUS_OK
             : status_invalid("its elements have more than %d components", MOST_VARIABLES / 4);
}

/* A zip has the components of all its parts. Other kinds have those of their last part, unless a
 * function or the node itself makes the elements. */
static Status find_components(Dataset *dataset) {
  const DatasetKind *kind = dataset->kind;
  const Attr *stated = attrs_find(dataset->node->attrs, "output_types");
  stated = stated ? stated : attrs_find(dataset->node->attrs, "Toutput_types");
  if (kind == &records_kind) {
    return add_components(dataset, &(DType){DTYPE_STRING}, 1);
  }
  if (kind == &range_kind && stated->count != 1) {
    return status_invalid("a range has one component, not %d", stated->count);
  }
  if (dataset->parts.count == 0 || kind == &map_kind || kind == &scan_kind) {
    return add_components(dataset, stated->dtypes, stated->count);
  }
  for (int i = dataset->parts.count - 1; kind != &zip_kind && i >= 0; i--) {
    DTypeList part = dataset->parts.items[i]->components;
    if (i == dataset->parts.count - 1) {
      TRY(add_components(dataset, part.items, part.count));
    } else if (kind != &flat_map_kind) {
      TRY(require_components(dataset->parts.items[i], dataset->components.items,
                             dataset->components.count));
    }
  }
  for (int i = 0; kind == &zip_kind && i < dataset->parts.count; i++) {
    DTypeList part = dataset->parts.items[i]->components;
    TRY(add_components(dataset, part.items, part.count));
  }
  bool is_as_stated = kind == &padded_batch_kind;
  return is_as_stated ? require_components(dataset, stated->dtypes, stated->count) : STATUS_OK;
}

static Status create_dataset(Lowerer *lowerer, const DatasetKind *kind, const Node *node,
                             Dataset **out_dataset) {
  if (lowerer->depth > MOST_STAGES || lowerer->budget-- <= 0) {
    return status_error(CODE_UNIMPLEMENTED,
                        "its dataset has too many stages, or is built on itself by a loop");
  }
  TRY(ARENA_NEW(lowerer->scratch, out_dataset, 1));
  **out_dataset = (Dataset){lowerer, kind, node};
  return ARENA_NEW(lowerer->scratch, &(*out_dataset)->arguments, (size_t)node->input_count + 1);
}

static Status plan_makers(Lowerer *lowerer, const Node *user, NodeList makers,
                          Dataset **out_dataset) {
  if (makers.count <= 1) {
    return makers.count == 1 ? plan_maker(lowerer, makers.items[0], out_dataset)
                             : status_invalid("nothing makes its dataset");
  }
  TRY(create_dataset(lowerer, &choice_kind, user, out_dataset));
  for (int i = 0; i < makers.count; i++) {
    Dataset *option;
    TRY(plan_maker(lowerer, makers.items[i], &option));
    TRY(ARRAY_PUSH(lowerer->scratch, &(*out_dataset)->parts, option));
  }
  return find_components(*out_dataset);
}

Status plan_value(Lowerer *lowerer, const Node *user, Value value, Dataset **out_dataset) {
  NodeList makers = {0};
  TRY(trace_value(lowerer, value, &makers));
  return plan_makers(lowerer, user, makers, out_dataset);
}

static Status plan_parts(Lowerer *lowerer, Dataset *dataset) {
  const Node *node = dataset->node;
  Dataset *part;
  dataset->input_count = dataset_input_count(node);
  for (int i = 0; i < dataset->input_count; i++) {
    TRY(plan_value(lowerer, node, node->inputs[i], &part));
    TRY(ARRAY_PUSH(lowerer->scratch, &dataset->parts, part));
  }
  if (dataset->kind != &flat_map_kind) {
    return STATUS_OK;
  }
  NodeList makers = {0};
  TRY(trace_result(lowerer, node->callees[0], &makers));
  TRY(plan_makers(lowerer, node, makers, &part));
  return ARRAY_PUSH(lowerer->scratch, &dataset->parts, part);
}

static Status refuse_maker(const Node *maker) {
  if (maker->op == OP_Unknown) {
    return node_blame(status_error(CODE_UNIMPLEMENTED, "Whorl lacks this op"), maker);
  }
  return status_error(CODE_UNIMPLEMENTED,
                      "its dataset comes from '%s', and Whorl cannot follow a dataset that is fed, "
                      "stored, or an element of another",
                      maker->origin->name);
}

/* Whether two passes may give other elements, or have effects. */
static bool passes_differ(const Dataset *dataset) {
  const Node *node = dataset->node;
  bool differ =
      dataset->kind == &shuffle_kind && attrs_bool(node->attrs, "reshuffle_each_iteration");
  for (int k = 0; k < node->callee_count; k++) {
    differ |= node->callees[k]->effects != PURE;
  }
  for (int i = 0; i < dataset->parts.count; i++) {
    differ |= passes_differ(dataset->parts.items[i]);
  }
  return differ;
}

Status plan_maker(Lowerer *lowerer, const Node *maker, Dataset **out_dataset) {
  if (!dataset_kind(maker->op)) {
    return refuse_maker(maker);
  }
  TRY(create_dataset(lowerer, dataset_kind(maker->op), maker, out_dataset));
  lowerer->depth++;
  TRY(plan_parts(lowerer, *out_dataset));
  lowerer->depth--;
  if ((*out_dataset)->kind == &cache_kind && passes_differ(*out_dataset)) {
    (*out_dataset)->kind = &keeping_cache_kind;
  }
  return node_blame(find_components(*out_dataset), maker);
}
