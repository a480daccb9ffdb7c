/* Reads tensors from a checkpoint, or a whole file. The host does the reading, and decides whether
 * to allow it. */
#include "executor/kernel.h"

enum { PREFIX, NAMES, SLICES };

static Status run_restore(KernelCall *call) {
  const Host *host = call->state ? state_host(call->state) : NULL;
  if (!host || !host->restore) {
    return status_error(CODE_PERMISSION_DENIED, "no checkpoint may be read here");
  }
  Bytes prefix = string_bytes(tensor_object(call->inputs[PREFIX], 0));
  bool has_slices = call->node->input_count > SLICES;
  for (int i = 0; i < call->node->output_count; i++) {
    Bytes name = string_bytes(tensor_object(call->inputs[NAMES], i));
    Bytes slice = string_bytes(has_slices ? tensor_object(call->inputs[SLICES], i) : NULL);
    TRY(host->restore(host->context, prefix, name, slice, call->types[i].dtype, &call->outputs[i]));
  }
  return STATUS_OK;
}

static Status run_read_file(KernelCall *call) {
  const Host *host = call->state ? state_host(call->state) : NULL;
  if (!host || !host->read_file) {
    return status_error(CODE_PERMISSION_DENIED, "no file may be read here");
  }
  Bytes path = string_bytes(tensor_object(call->inputs[0], 0));
  return host->read_file(host->context, path, &call->outputs[0]);
}

const Kernel restore_kernels[] = {
    {OP_Restore, run_restore},
    {OP_RestoreSlice, run_restore},
    {OP_RestoreV2, run_restore},
    {OP_ReadFile, run_read_file},
    {0},
};
