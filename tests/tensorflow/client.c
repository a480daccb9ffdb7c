/* Builds and runs small graphs of floats. */
#include "tests/tensorflow/client.h"

#include <math.h>

Client client_open(void) {
  return (Client){TF_NewGraph(), TF_NewStatus()};
}

void client_close(Client *client) {
  TF_DeleteGraph(client->graph); /* A graph may go before its session. */
  if (client->session) {
    TF_DeleteSession(client->session, client->status);
  }
  TF_DeleteStatus(client->status);
}

TF_Tensor *float_tensor(float value) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof value);
  memcpy(TF_TensorData(tensor), &value, sizeof value);
  return tensor;
}

TF_Output finish(Client *client, TF_OperationDescription *description) {
  TF_Operation *operation = TF_FinishOperation(description, client->status);
  assert_succeeded(client);
  return (TF_Output){operation, 0};
}

TF_Output placeholder(Client *client, const char *name) {
  TF_OperationDescription *description = TF_NewOperation(client->graph, "Placeholder", name);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  return finish(client, description);
}

TF_Output constant(Client *client, const char *name, float value) {
  TF_OperationDescription *description = TF_NewOperation(client->graph, "Const", name);
  TF_Tensor *tensor = float_tensor(value);
  TF_SetAttrTensor(description, "value", tensor, client->status);
  TF_DeleteTensor(tensor);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  return finish(client, description);
}

TF_Output unary(Client *client, const char *op, const char *name, TF_Output x) {
  TF_OperationDescription *description = TF_NewOperation(client->graph, op, name);
  TF_AddInput(description, x);
  return finish(client, description);
}

TF_Output binary(Client *client, const char *op, const char *name, TF_Output x, TF_Output y) {
  TF_OperationDescription *description = TF_NewOperation(client->graph, op, name);
  TF_AddInput(description, x);
  TF_AddInput(description, y);
  return finish(client, description);
}

TF_Session *session_of(Client *client) {
  if (!client->session) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    client->session = TF_NewSession(client->graph, options, client->status);
    TF_DeleteSessionOptions(options);
    assert_succeeded(client);
  }
  return client->session;
}

float evaluate(Client *client, TF_Output fetch, TF_Output feed, float value) {
  TF_Tensor *fed = float_tensor(value);
  TF_Tensor *fetched = NULL;
  TF_SessionRun(session_of(client), NULL, &feed, &fed, 1, &fetch, &fetched, 1, NULL, 0, NULL,
                client->status);
  float result = fetched ? *(const float *)TF_TensorData(fetched) : NAN;
  TF_DeleteTensor(fetched);
  TF_DeleteTensor(fed);
  return result;
}

TF_Output output_named(Client *client, const char *name) {
  TF_Operation *operation = TF_GraphOperationByName(client->graph, name);
  assert_non_null(operation);
  return (TF_Output){operation, 0};
}
