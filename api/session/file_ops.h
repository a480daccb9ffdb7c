/* Carries out the ops on files for a session's Host, as far as its sandbox allows. */
#ifndef WHORL_API_SESSION_FILE_OPS_H
#define WHORL_API_SESSION_FILE_OPS_H

#include "api/session/sandbox.h"
#include "functions/ir/ir.h"

/* Host.use_files. */
MUST_CHECK Status run_file_op(Sandbox *sandbox, const Node *node, Tensor *const *inputs,
                              Tensor **outputs);

#endif
