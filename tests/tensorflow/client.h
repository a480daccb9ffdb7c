/* Shorthands for tests that use TensorFlow's C API and nothing else, so that the same tests can be
 * built against TensorFlow itself. */
#ifndef WHORL_TESTS_TENSORFLOW_CLIENT_H
#define WHORL_TESTS_TENSORFLOW_CLIENT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "tensorflow/c/c_api.h"

typedef struct {
  TF_Graph *graph;
  TF_Status *status;
  TF_Session *session; /* Opened by the first run. */
} Client;

Client client_open(void);
void client_close(Client *client);

/* A test that is given a client with an empty graph. */
#define CLIENT_TEST(name)                                                                          \
  static void name##_on(Client *client);                                                           \
  static void name(void **state __attribute__((unused))) {                                         \
    Client client = client_open();                                                                 \
    name##_on(&client);                                                                            \
    client_close(&client);                                                                         \
  }                                                                                                \
  static void name##_on(Client *client)

/* Check the outcome of the client's last call. */
#define assert_succeeded(client) assert_string_equal(TF_Message((client)->status), "")
#define assert_code(client, code) assert_int_equal(TF_GetCode((client)->status), (code))

/* A float32 scalar. */
TF_Tensor *float_tensor(float value);

/* Each of these adds an operation, which must be sound, and gives its first output. */
TF_Output finish(Client *client, TF_OperationDescription *description);
TF_Output placeholder(Client *client, const char *name); /* A float32 of unknown shape. */
TF_Output constant(Client *client, const char *name, float value);
TF_Output unary(Client *client, const char *op, const char *name, TF_Output x);
TF_Output binary(Client *client, const char *op, const char *name, TF_Output x, TF_Output y);

/* The client's session. */
TF_Session *session_of(Client *client);

/* Fetches a float32 scalar with `feed` set to `value`. Gives NaN if the run fails. */
float evaluate(Client *client, TF_Output fetch, TF_Output feed, float value);

/* The first output of an operation that must exist. */
TF_Output output_named(Client *client, const char *name);

#endif
