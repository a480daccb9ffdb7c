/* The collective ops. A group is the session's whole cluster, or one process on its own. */
#include "functions/ops/families/state/collective.h"

#include "executor/cluster/cluster.h"
#include "executor/kernel.h"
#include "functions/ops/expansion.h"

/* `first` is the position of the input group_size, which the two keys follow. */
static Status find_group(const KernelCall *call, int first, Exchange *out_exchange) {
  int64_t numbers[3];
  for (int i = 0; i < 3; i++) {
    if (call->inputs[first + i]->count != 1) {
      return status_invalid("the group's size and the keys must be single numbers");
    }
    numbers[i] = tensor_get_integer(call->inputs[first + i], 0);
  }
  Cluster *cluster = numbers[0] == 1 ? NULL : state_cluster(call->state);
  if (numbers[0] != cluster_place(cluster).size) {
    return status_error(CODE_FAILED_PRECONDITION,
                        "the group has %lld members, but the job has %d; start it with mpirun and "
                        "one process for each",
                        (long long)numbers[0], cluster_place(cluster).size);
  }
  *out_exchange = (Exchange){cluster, hash_bytes(0, numbers, sizeof numbers),
                             attrs_float(call->node->attrs, "timeout_seconds")};
  return STATUS_OK;
}

/* Horovod matches tensors by their nodes' names. */
static Status find_process_set(const KernelCall *call, Exchange *out_exchange) {
  if (attrs_int(call->node->attrs, "process_set_id") != 0) {
    return status_error(CODE_UNIMPLEMENTED, "process_set_id must be 0, the set of all processes");
  }
  const char *name = call->node->origin->name;
  if (attrs_bool(call->node->attrs, "ignore_name_scope") && strrchr(name, '/')) {
    name = strrchr(name, '/') + 1;
  }
  *out_exchange = (Exchange){state_cluster(call->state), hash_bytes(0, name, strlen(name))};
  return STATUS_OK;
}

/* Integers are rounded towards zero. */
static void rescale(Tensor *tensor, double factor, int divisor) {
  for (int64_t i = 0; (factor != 1 || divisor != 1) && i < tensor->count; i++) {
    if (factor == 1 && dtype_is_integer(tensor->dtype)) {
      tensor_set_integer(tensor, i, tensor_get_integer(tensor, i) / divisor);
    } else {
      tensor_set_real(tensor, i, tensor_get_real(tensor, i) * factor / divisor);
    }
  }
}

static Status reduce_in_group(KernelCall *call, Place *out_place) {
  Exchange exchange;
  int merge;
  int divides;
  TRY(find_group(call, 1, &exchange));
  TRY(attrs_choice(call->node->attrs, "merge_op", CHOICES("Add", "Min", "Max", "Mul"), &merge));
  TRY(attrs_choice(call->node->attrs, "final_op", CHOICES("Id", "Div"), &divides));
  TRY(kernel_output_from_input(call, 0, 0));
  TRY(cluster_reduce(exchange, (Merge)merge, call->outputs[0]));
  *out_place = cluster_place(exchange.cluster);
  rescale(call->outputs[0], 1, divides ? out_place->size : 1);
  return STATUS_OK;
}

static Status run_reduce(KernelCall *call) {
  Place place;
  return reduce_in_group(call, &place);
}

static Status run_reduce_scatter(KernelCall *call) {
  Place place;
  TRY(reduce_in_group(call, &place));
  Tensor *whole = call->outputs[0];
  Shape shape = whole->shape;
  if (shape.dims[0] % place.size != 0) {
    return status_invalid("%lld rows cannot be shared evenly among %d processes",
                          (long long)shape.dims[0], place.size);
  }
  shape.dims[0] /= place.size;
  Tensor *part;
  TRY(tensor_view(whole, place.rank * shape_count(&shape), &shape, &part));
  call->outputs[0] = part;
  tensor_release(whole);
  return STATUS_OK;
}

static Status run_gather(KernelCall *call) {
  Exchange exchange;
  TRY(find_group(call, 1, &exchange));
  /* Unlike Horovod's, it takes the same number of rows from each. */
  exchange.key = shape_hash(exchange.key, &call->inputs[0]->shape);
  return cluster_gather(exchange, call->inputs[0], &call->outputs[0]);
}

static Status run_send(KernelCall *call) {
  Exchange exchange;
  TRY(find_group(call, 1, &exchange));
  return cluster_broadcast(exchange, true, call->inputs[0], &call->outputs[0]);
}

static Status run_receive(KernelCall *call) {
  Exchange exchange;
  TRY(find_group(call, 0, &exchange));
  Tensor *form;
  TRY(tensor_create(call->types[0].dtype, &call->types[0].shape, &form));
  Status status = cluster_broadcast(exchange, false, form, &call->outputs[0]);
  tensor_release(form);
  return status;
}

static Status reduce_packed(KernelCall *call, Exchange exchange, Tensor *packed) {
  static const Merge MERGES[] = {
      [HOROVOD_MIN] = MERGE_MIN, [HOROVOD_MAX] = MERGE_MAX, [HOROVOD_PRODUCT] = MERGE_MULTIPLY};
  Attrs attrs = call->node->attrs;
  int64_t kind = attrs_int(attrs, "reduce_op");
  if (kind < 0 || kind >= COUNT_OF(MERGES) || kind == HOROVOD_ADASUM) {
    return status_error(CODE_UNIMPLEMENTED, "reduce_op %lld is not supported", (long long)kind);
  }
  int64_t offset = 0;
  for (int i = 0; i < call->node->input_count; i++) {
    const Tensor *input = call->inputs[i];
    tensor_copy_elements(packed, offset, input, 0, input->count);
    TRY(tensor_view(packed, offset, &input->shape, &call->outputs[i]));
    exchange.key = shape_hash(exchange.key, &input->shape);
    offset += input->count;
  }
  rescale(packed, attrs_float(attrs, "prescale_factor"), 1);
  TRY(cluster_reduce(exchange, MERGES[kind], packed));
  rescale(packed, attrs_float(attrs, "postscale_factor"),
          kind == HOROVOD_AVERAGE ? cluster_place(exchange.cluster).size : 1);
  return STATUS_OK;
}

/* All inputs travel as one message. */
static Status run_allreduce(KernelCall *call) {
  Exchange exchange;
  TRY(find_process_set(call, &exchange));
  int64_t count = 0;
  for (int i = 0; i < call->node->input_count; i++) {
    count += call->inputs[i]->count;
  }
  Tensor *packed;
  DType dtype = call->node->input_count > 0 ? call->inputs[0]->dtype : DTYPE_FLOAT32;
  TRY(tensor_create(dtype, &SHAPE(count), &packed));
  Status status = reduce_packed(call, exchange, packed);
  tensor_release(packed);
  return status;
}

static Status run_allgather(KernelCall *call) {
  Exchange exchange;
  TRY(find_process_set(call, &exchange));
  return cluster_gather(exchange, call->inputs[0], &call->outputs[0]);
}

static Status run_broadcast(KernelCall *call) {
  Exchange exchange;
  TRY(find_process_set(call, &exchange));
  bool sends = cluster_place(exchange.cluster).rank == attrs_int(call->node->attrs, "root_rank");
  return cluster_broadcast(exchange, sends, call->inputs[0], &call->outputs[0]);
}

static Status run_place(KernelCall *call) {
  Exchange exchange;
  TRY(find_process_set(call, &exchange));
  Place place = cluster_place(exchange.cluster);
  Op op = call->node->op;
  int number = op == OP_HorovodSize        ? place.size
               : op == OP_HorovodRank      ? place.rank
               : op == OP_HorovodLocalSize ? place.local_size
                                           : place.local_rank;
  return tensor_create_scalar(DTYPE_INT32, number, &call->outputs[0]);
}

const Kernel collective_kernels[] = {
    {OP_CollectiveReduceV2, run_reduce, .flags = KERNEL_WIDENS_HALVES},
    {OP_CollectiveReduceScatterV2, run_reduce_scatter, .flags = KERNEL_WIDENS_HALVES},
    {OP_CollectiveGatherV2, run_gather},
    {OP_CollectiveBcastSendV2, run_send},
    {OP_CollectiveBcastRecvV2, run_receive},
    {OP_HorovodAllreduce, run_allreduce, .flags = KERNEL_WIDENS_HALVES},
    {OP_HorovodGroupedAllreduce, run_allreduce, .flags = KERNEL_WIDENS_HALVES},
    {OP_HorovodAllgather, run_allgather},
    {OP_HorovodBroadcast, run_broadcast},
    {OP_HorovodSize, run_place},
    {OP_HorovodRank, run_place},
    {OP_HorovodLocalSize, run_place},
    {OP_HorovodLocalRank, run_place},
    {0},
};
