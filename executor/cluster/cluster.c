/* Each exchange begins with a roll call, in which all processes say what they are about to do.
 *
 * MPI itself would hang, or mix up bytes, if they disagreed. After the roll call each knows what
 * all know, so they go on together or fail together. Leaving is such a call too, which is how one
 * process's failure reaches those that wait for it. */
#include "executor/cluster/cluster.h"

#include <sched.h>
#include <stdlib.h>

#include "executor/shared_library.h"
#include "functions/support/host/deadline.h"

enum { LARGEST_MESSAGE = 1 << 30 }; /* In bytes. MPI counts in an int. */

typedef enum { ACT_LEAVE, ACT_REDUCE, ACT_BROADCAST, ACT_GATHER } Act;

typedef struct {
  uint64_t key;
  Act act;
  Merge merge;
  DType dtype;   /* DTYPE_INVALID from one that takes whatever is sent. */
  bool sends;    /* Whether its elements go to the others as they are. */
  int64_t bytes; /* Of those elements. */
  Shape shape;
} Intent;

struct Cluster {
  Object object;
  Place place;
  Link *link;          /* NULL if it is alone or has left. */
  bool is_deserted;    /* All know that one has left. */
  bool is_out_of_step; /* It gave up an exchange that the others are still in. */
  Intent *intents;     /* By rank. */
};

static struct { API_MEMBER(whorl_transport_1) } api;

static SharedLibrary module = {"Whorl's MPI module, which is built where MPI is installed",
                               WHORL_MPI_PATH, (const Symbol[]){API_SYMBOL(whorl_transport_1){0}}};

static const Place ALONE = {.size = 1, .local_size = 1, .cpu_sharers = 1};

static Status mpi_status(const char *failure) {
  return failure ? status_error(CODE_UNAVAILABLE, "MPI failed: %s", failure) : STATUS_OK;
}

static void cluster_destroy(Object *object) {
  memory_free(((Cluster *)object)->intents);
  memory_free(object);
}

static const ObjectClass cluster_class = {"cluster", cluster_destroy};

/* Open MPI's and MPICH's launchers give the size. A PMIx server, as in Slurm, tells only MPI. */
static bool was_launched_with_others(void) {
  const char *size = getenv("OMPI_COMM_WORLD_SIZE");
  size = size ? size : getenv("PMI_SIZE");
  return size ? strtol(size, NULL, 10) > 1 : getenv("PMIX_RANK") != NULL;
}

static Status connect_cluster(Cluster *cluster, const void *communicator) {
  TRY(shared_library_load(&module));
  TRY(mpi_status(api.whorl_transport_1()->open(communicator, &cluster->link, &cluster->place)));
  Status status = HEAP_NEW(&cluster->intents, cluster->place.size);
  cluster->is_out_of_step = status != STATUS_OK;
  return status;
}

Status cluster_open(const void *communicator, Cluster **out_cluster) {
  Cluster *cluster;
  TRY(HEAP_NEW(&cluster, 1));
  object_init(&cluster->object, &cluster_class);
  cluster->place = ALONE;
  Status status = communicator || was_launched_with_others()
                      ? connect_cluster(cluster, communicator)
                      : STATUS_OK;
  if (status) {
    cluster_leave(cluster);
    return status;
  }
  *out_cluster = cluster;
  return STATUS_OK;
}

Place cluster_place(const Cluster *cluster) {
  return cluster ? cluster->place : ALONE;
}

static Status await_roll_call(Exchange exchange) {
  double start = deadline_clock();
  for (;;) {
    bool is_done;
    TRY(mpi_status(api.whorl_transport_1()->test_roll_call(exchange.cluster->link, &is_done)));
    if (is_done) {
      return STATUS_OK;
    }
    if (deadline_has_passed(deadline_current())) {
      return deadline_check(deadline_current(), STATUS_OK);
    }
    if (exchange.timeout > 0 && deadline_clock() - start > exchange.timeout) {
      return status_error(CODE_DEADLINE_EXCEEDED, "the other processes did not come within %g s",
                          exchange.timeout);
    }
    sched_yield();
  }
}

static Status require_agreement(const Intent *first, const Intent *other, int rank) {
  if (other->act != first->act || other->key != first->key || other->merge != first->merge) {
    return status_error(CODE_FAILED_PRECONDITION,
                        "process %d is in another exchange than process 0; all must run the same "
                        "collective ops in the same order",
                        rank);
  }
  return STATUS_OK;
}

static Status call_roll(Exchange exchange, Intent own) {
  Cluster *cluster = exchange.cluster;
  if (!cluster->link || cluster->is_deserted || cluster->is_out_of_step) {
    return status_error(CODE_UNAVAILABLE, "the cluster has broken up");
  }
  own.key = exchange.key;
  cluster->intents[cluster->place.rank] = own;
  cluster->is_out_of_step = true;
  TRY(mpi_status(
      api.whorl_transport_1()->begin_roll_call(cluster->link, cluster->intents, sizeof own)));
  TRY(await_roll_call(exchange));
  cluster->is_out_of_step = false;
  for (int rank = 0; rank < cluster->place.size; rank++) {
    if (cluster->intents[rank].act == ACT_LEAVE) {
      cluster->is_deserted = true;
      return status_error(CODE_UNAVAILABLE,
                          "process %d has failed or ended, while %d still needs it", rank,
                          cluster->place.rank);
    }
  }
  for (int rank = 1; rank < cluster->place.size; rank++) {
    TRY(require_agreement(&cluster->intents[0], &cluster->intents[rank], rank));
  }
  return STATUS_OK;
}

void cluster_leave(Cluster *cluster) {
  if (cluster->link) {
    status_free(call_roll((Exchange){cluster}, (Intent){.act = ACT_LEAVE}));
    api.whorl_transport_1()->close(cluster->link, cluster->is_out_of_step);
    cluster->link = NULL;
  }
  object_release(&cluster->object);
}

/* Fails unless all that gave a form gave that of process `model`, from `first_axis` on. */
static Status require_one_form(const Cluster *cluster, int model, int first_axis) {
  const Intent *wanted = &cluster->intents[model];
  for (int rank = 0; rank < cluster->place.size; rank++) {
    const Intent *other = &cluster->intents[rank];
    Shape shape = other->shape;
    memcpy(shape.dims, wanted->shape.dims, (size_t)first_axis * sizeof *shape.dims);
    if (other->dtype && (other->dtype != wanted->dtype || !shape_equal(&shape, &wanted->shape))) {
      return status_invalid("process %d has %s%s, but process %d has %s%s", model,
                            dtype_name(wanted->dtype), shape_text(&wanted->shape).text, rank,
                            dtype_name(other->dtype), shape_text(&other->shape).text);
    }
  }
  return STATUS_OK;
}

static int at_most(int64_t count, int64_t most) {
  return (int)(count < most ? count : most);
}

Status cluster_reduce(Exchange exchange, Merge merge, Tensor *tensor) {
  Cluster *cluster = exchange.cluster;
  if (cluster_place(cluster).size == 1) {
    return STATUS_OK;
  }
  TRY(call_roll(exchange, (Intent){0, ACT_REDUCE, merge, tensor->dtype, .shape = tensor->shape}));
  TRY(require_one_form(cluster, 0, 0));
  cluster->is_out_of_step = true;
  int64_t most = LARGEST_MESSAGE / tensor->element_size;
  for (int64_t done = 0; done < tensor->count; done += most) {
    TRY(mpi_status(api.whorl_transport_1()->reduce(cluster->link, tensor_at(tensor, done),
                                                   at_most(tensor->count - done, most),
                                                   tensor->dtype, merge)));
  }
  cluster->is_out_of_step = false;
  return STATUS_OK;
}

static Status broadcast_bytes(Cluster *cluster, void *bytes, int64_t size, int root) {
  for (int64_t done = 0; done < size; done += LARGEST_MESSAGE) {
    TRY(mpi_status(api.whorl_transport_1()->broadcast(
        cluster->link, (char *)bytes + done, at_most(size - done, LARGEST_MESSAGE), root)));
  }
  return STATUS_OK;
}

/* Strings travel each after its length. */
static Status describe(Act act, bool sends, const Tensor *tensor, Intent *out_intent) {
  *out_intent = (Intent){.act = act, .sends = sends};
  if (!tensor) {
    return STATUS_OK;
  }
  if (dtype_is_boxed(tensor->dtype) && tensor->dtype != DTYPE_STRING) {
    return status_invalid("a %s cannot go to another process", dtype_name(tensor->dtype));
  }
  out_intent->dtype = tensor->dtype;
  out_intent->shape = tensor->shape;
  out_intent->bytes = (int64_t)tensor_byte_size(tensor);
  for (int64_t i = 0; tensor->dtype == DTYPE_STRING && i < tensor->count; i++) {
    out_intent->bytes += (int64_t)string_bytes(tensor_object(tensor, i)).size;
  }
  return STATUS_OK;
}

static Status pass_strings(Cluster *cluster, int root, char *message, Tensor *joined,
                           int64_t first) {
  _Static_assert(sizeof(size_t) == sizeof(Object *), "a length takes the room of an element");
  const Intent *intent = &cluster->intents[root];
  int64_t end = first + shape_count(&intent->shape);
  bool is_own = root == cluster->place.rank;
  char *next = message;
  for (int64_t i = first; is_own && i < end; i++) {
    Bytes text = string_bytes(tensor_object(joined, i));
    next = mempcpy(mempcpy(next, &text.size, sizeof text.size), text.data, text.size);
  }
  TRY(broadcast_bytes(cluster, message, intent->bytes, root));
  for (int64_t i = first; !is_own && i < end; i++) {
    Bytes text = {next + sizeof text.size};
    memcpy(&text.size, next, sizeof text.size);
    TRY(tensor_set_string(joined, i, text));
    next += sizeof text.size + text.size;
  }
  return STATUS_OK;
}

static Status pass_part(Cluster *cluster, int root, Tensor *joined, int64_t first) {
  int64_t bytes = cluster->intents[root].bytes;
  if (joined->dtype != DTYPE_STRING) {
    return broadcast_bytes(cluster, tensor_at(joined, first), bytes, root);
  }
  char *message;
  TRY(HEAP_NEW(&message, bytes + 1));
  Status status = pass_strings(cluster, root, message, joined, first);
  memory_free(message);
  return status;
}

/* Makes a tensor of the elements of all that send, in the order of their ranks. */
static Status join_sent(Cluster *cluster, const Tensor *own, DType dtype, const Shape *shape,
                        Tensor **out_tensor) {
  cluster->is_out_of_step = true;
  Tensor *joined;
  TRY(tensor_create(dtype, shape, &joined));
  Status status = STATUS_OK;
  int64_t first = 0;
  for (int rank = 0; rank < cluster->place.size && !status; rank++) {
    if (own && rank == cluster->place.rank && cluster->intents[rank].sends) {
      tensor_copy_elements(joined, first, own, 0, own->count);
    }
    if (cluster->intents[rank].sends) {
      status = pass_part(cluster, rank, joined, first);
      first += shape_count(&cluster->intents[rank].shape);
    }
  }
  if (status) {
    tensor_release(joined);
    return status;
  }
  cluster->is_out_of_step = false;
  *out_tensor = joined;
  return STATUS_OK;
}

static Status refuse_senders(int count) {
  return status_invalid("a broadcast needs one process that sends, but has %d", count);
}

Status cluster_broadcast(Exchange exchange, bool sends, Tensor *tensor, Tensor **out_tensor) {
  Cluster *cluster = exchange.cluster;
  if (cluster_place(cluster).size == 1) {
    *out_tensor = sends ? tensor_retain(tensor) : NULL;
    return sends ? STATUS_OK : refuse_senders(0);
  }
  Intent own;
  TRY(describe(ACT_BROADCAST, sends, tensor, &own));
  TRY(call_roll(exchange, own));
  int root = 0;
  int senders = 0;
  for (int rank = 0; rank < cluster->place.size; rank++) {
    root = cluster->intents[rank].sends ? rank : root;
    senders += cluster->intents[rank].sends;
  }
  TRY(senders == 1 ? require_one_form(cluster, root, 0) : refuse_senders(senders));
  const Intent *sent = &cluster->intents[root];
  return join_sent(cluster, tensor, sent->dtype, &sent->shape, out_tensor);
}

Status cluster_gather(Exchange exchange, Tensor *tensor, Tensor **out_tensor) {
  Cluster *cluster = exchange.cluster;
  if (cluster_place(cluster).size == 1) {
    *out_tensor = tensor_retain(tensor);
    return STATUS_OK;
  }
  Intent own;
  TRY(describe(ACT_GATHER, true, tensor, &own));
  TRY(call_roll(exchange, own));
  TRY(require_one_form(cluster, 0, 1));
  Shape shape = tensor->shape;
  shape.dims[0] = 0;
  for (int rank = 0; rank < cluster->place.size; rank++) {
    shape.dims[0] += cluster->intents[rank].shape.dims[0];
  }
  return join_sent(cluster, tensor, tensor->dtype, &shape, out_tensor);
}
