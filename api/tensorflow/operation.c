/* Reading an operation's names and edges. Edges and types can change, so those take the lock. */
#include "api/tensorflow/handles.h"
#include "compat/files/proto/graph_file.h"

const char *TF_OperationName(TF_Operation *operation) {
  return operation->node->name;
}

const char *TF_OperationOpType(TF_Operation *operation) {
  return operation->node->op;
}

const char *TF_OperationDevice(TF_Operation *operation) {
  return operation->node->device;
}

void TF_OperationToNodeDef(TF_Operation *operation, TF_Buffer *buffer, TF_Status *status) {
  Buffer bytes = {0};
  pthread_mutex_lock(&operation->owner->lock);
  report_bytes(status, node_encode(operation->node, &bytes), &bytes, buffer);
  pthread_mutex_unlock(&operation->owner->lock);
}

int TF_OperationNumInputs(TF_Operation *operation) {
  return operation->input_count;
}

TF_Output TF_OperationInput(TF_Input input) {
  if (input.index < 0 || input.index >= input.oper->input_count) {
    return (TF_Output){NULL, -1};
  }
  pthread_mutex_lock(&input.oper->owner->lock);
  TF_Output source = input.oper->edges[input.index].source;
  pthread_mutex_unlock(&input.oper->owner->lock);
  return source;
}

void TF_OperationAllInputs(TF_Operation *operation, TF_Output *inputs, int most) {
  for (int index = 0; index < most && index < operation->input_count; index++) {
    inputs[index] = TF_OperationInput((TF_Input){operation, index});
  }
}

int TF_OperationNumOutputs(TF_Operation *operation) {
  pthread_mutex_lock(&operation->owner->lock);
  int count = operation->output_count;
  pthread_mutex_unlock(&operation->owner->lock);
  return count;
}

TF_DataType TF_OperationOutputType(TF_Output output) {
  if (!output.oper) {
    return (TF_DataType)DTYPE_INVALID;
  }
  pthread_mutex_lock(&output.oper->owner->lock);
  DType dtype = output_type(output)->dtype;
  pthread_mutex_unlock(&output.oper->owner->lock);
  return (TF_DataType)(output_is_reference(output) ? dtype + DTYPE_REFERENCE_OFFSET : dtype);
}

TF_DataType TF_OperationInputType(TF_Input input) {
  const Inferred *inferred = &input.oper->inferred;
  const ArgumentDefinition *argument = inferred_argument(inferred, true, input.index);
  if (!argument) {
    return TF_OperationOutputType(TF_OperationInput(input)) % DTYPE_REFERENCE_OFFSET;
  }
  DType dtype = arguments_dtype(inferred->definition->inputs, inferred->attrs, input.index);
  return (TF_DataType)(argument->is_reference ? dtype + DTYPE_REFERENCE_OFFSET : dtype);
}

static int list_length(const TF_Operation *operation, bool is_input, const char *name,
                       TF_Status *status) {
  const OpDefinition *definition = operation->inferred.definition;
  if (definition) {
    Arguments arguments = is_input ? definition->inputs : definition->outputs;
    for (int index = 0; index < arguments.count; index++) {
      if (strcmp(arguments.items[index].name, name) == 0) {
        report(status, STATUS_OK);
        return argument_length(&arguments.items[index], operation->inferred.attrs);
      }
    }
  }
  report(status, status_invalid("'%s' has no %s called '%s'", operation->node->name,
                                is_input ? "input" : "output", name));
  return -1;
}

int TF_OperationInputListLength(TF_Operation *operation, const char *name, TF_Status *status) {
  return list_length(operation, true, name, status);
}

int TF_OperationOutputListLength(TF_Operation *operation, const char *name, TF_Status *status) {
  return list_length(operation, false, name, status);
}

/* Counts the uses of an output, and stores the first `most` in whichever array is given. */
/* The list has the newest first, and callers expect the oldest. */
static int gather_uses(TF_Output output, TF_Input *inputs, TF_Operation **operations, int most) {
  int count = 0;
  pthread_mutex_lock(&output.oper->owner->lock);
  for (const Edge *edge = output.oper->uses; edge; edge = edge->next_use) {
    count += edge->source.index == output.index;
  }
  int position = count;
  for (const Edge *edge = output.oper->uses; edge; edge = edge->next_use) {
    if (edge->source.index != output.index || --position >= most) {
      continue;
    }
    if (inputs) {
      inputs[position] = edge->target;
    } else if (operations) {
      operations[position] = edge->target.oper;
    }
  }
  pthread_mutex_unlock(&output.oper->owner->lock);
  return count;
}

int TF_OperationOutputNumConsumers(TF_Output output) {
  return gather_uses(output, NULL, NULL, 0);
}

int TF_OperationOutputConsumers(TF_Output output, TF_Input *consumers, int most) {
  return gather_uses(output, consumers, NULL, most);
}

int TF_OperationNumControlOutputs(TF_Operation *operation) {
  return gather_uses((TF_Output){operation, CONTROL_INDEX}, NULL, NULL, 0);
}

int TF_OperationGetControlOutputs(TF_Operation *operation, TF_Operation **outputs, int most) {
  return gather_uses((TF_Output){operation, CONTROL_INDEX}, NULL, outputs, most);
}

int TF_OperationNumControlInputs(TF_Operation *operation) {
  return operation->node->input_count - operation->input_count;
}

int TF_OperationGetControlInputs(TF_Operation *operation, TF_Operation **inputs, int most) {
  int count = TF_OperationNumControlInputs(operation);
  for (int index = 0; index < count && index < most; index++) {
    inputs[index] = operation->edges[operation->input_count + index].source.oper;
  }
  return count;
}
