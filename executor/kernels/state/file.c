/* The ops on files. The host does the work, and decides whether to allow it. */
#include "executor/kernel.h"

static Status run_on_host(KernelCall *call) {
  const Host *host = call->state ? state_host(call->state) : NULL;
  if (!host || !host->use_files) {
    return status_error(CODE_PERMISSION_DENIED, "no file may be used here");
  }
  return host->use_files(host->context, call->node, call->inputs, call->outputs);
}

const Kernel file_kernels[] = {
    {OP_Restore, run_on_host},
    {OP_RestoreSlice, run_on_host},
    {OP_RestoreV2, run_on_host},
    {OP_ReadFile, run_on_host},
    {OP_ReadRecords, run_on_host},
    {OP_MatchingFiles, run_on_host},
    {OP_WriteFile, run_on_host},
    {OP_Save, run_on_host},
    {OP_SaveSlices, run_on_host},
    {OP_SaveV2, run_on_host},
    {OP_MergeV2Checkpoints, run_on_host},
    {0},
};
