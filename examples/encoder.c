/* Trains a small convolutional encoder to tell rows from columns in noisy images, with Adam and a
 * learning rate that halves every 20 steps. */
#include "example.h"

enum { BATCH = 16, SIDE = 8, FILTERS = 4, CODE = SIDE / 2 * (SIDE / 2) * FILTERS, STEPS = 60 };

static whorl_value weights(whorl_graph *graph, const char *name, int32_t rank,
                           const int64_t *sizes) {
  whorl_value noise = whorl_random_normal(graph, WHORL_FLOAT32, rank, sizes, 1 + rank);
  return whorl_variable(graph, name,
                        whorl_multiply(graph, noise, whorl_scalar_like(graph, noise, 0.2)));
}

static void build(whorl_graph *graph) {
  whorl_value images = whorl_placeholder(graph, "images", WHORL_FLOAT32, 4,
                                         (int64_t[]){WHORL_UNKNOWN, SIDE, SIDE, 1});
  whorl_value labels =
      whorl_placeholder(graph, "labels", WHORL_INT32, 1, (int64_t[]){WHORL_UNKNOWN});
  whorl_value filter = weights(graph, "filter", 4, (int64_t[]){3, 3, 1, FILTERS});
  whorl_value dense = weights(graph, "dense", 2, (int64_t[]){CODE, 2});
  whorl_value steps = whorl_variable(graph, "global_step", whorl_integer(graph, 0));

  whorl_value features = whorl_relu(graph, whorl_conv2d(graph, images, filter, 1, "SAME"));
  whorl_value pooled = whorl_max_pool(graph, features, 2, 2, "VALID");
  whorl_value code = whorl_reshape(graph, pooled, 2, (int64_t[]){-1, CODE});
  whorl_value logits = whorl_matmul(graph, code, dense);
  whorl_value loss = whorl_mean(graph, whorl_cross_entropy(graph, logits, labels), 0);
  whorl_value is_right = whorl_equal(graph, whorl_argmax(graph, logits, 1), labels);
  whorl_name(graph, loss, "loss");
  whorl_name(graph, whorl_mean(graph, whorl_cast(graph, is_right, WHORL_FLOAT32), 0), "accuracy");

  const whorl_value variables[] = {filter, dense};
  whorl_value gradients[2];
  whorl_gradients(graph, &loss, NULL, 1, variables, 2, 0, gradients);

  /* The block makes the rate see the step from before it is counted. */
  whorl_block_begin(graph);
  whorl_value rate = whorl_exponential_decay(graph, 0.02, steps, 20, 0.5, 1);
  whorl_adam(graph, variables, gradients, 2, whorl_name(graph, rate, "rate"), 0.9, 0.999, 1e-8);
  whorl_assign_add(graph, steps, whorl_integer(graph, 1));
  whorl_block_end(graph, "train");
  whorl_initializer(graph, "init");
}

static uint32_t next_random(uint32_t *seed) {
  *seed = *seed * 1664525 + 1013904223;
  return *seed >> 16;
}

/* Each image has one bright row (label 0) or one bright column (label 1). */
static void draw_batch(uint32_t *seed, float images[BATCH][SIDE][SIDE], int32_t labels[BATCH]) {
  for (int i = 0; i < BATCH; i++) {
    labels[i] = i % 2;
    uint32_t bar = next_random(seed) % SIDE;
    for (uint32_t y = 0; y < SIDE; y++) {
      for (uint32_t x = 0; x < SIDE; x++) {
        images[i][y][x] =
            (float)((labels[i] ? x : y) == bar) + (float)(next_random(seed) % 100) / 400;
      }
    }
  }
}

static void feed_memory(whorl_step *step, const char *name, int32_t type, int32_t rank,
                        const void *elements) {
  whorl_tensor *view;
  check(whorl_tensor_borrow(type, rank, (int64_t[]){BATCH, SIDE, SIDE, 1}, elements, &view));
  whorl_step_feed(step, name, view);
  whorl_tensor_free(view);
}

int main(int argc, char **argv) {
  whorl_graph *graph = whorl_graph_create();
  build(graph);

  float images[BATCH][SIDE][SIDE] = {0};
  int32_t labels[BATCH] = {0};
  whorl_session *session = whorl_session_create(graph);
  whorl_step *train = whorl_step_create(session);
  feed_memory(train, "images", WHORL_FLOAT32, 4, images);
  feed_memory(train, "labels", WHORL_INT32, 1, labels);
  int32_t rate = whorl_step_fetch(train, "rate");
  int32_t loss = whorl_step_fetch(train, "loss");
  int32_t accuracy = whorl_step_fetch(train, "accuracy");
  whorl_step_target(train, "train");

  uint32_t seed = 1;
  for (int i = 0; i <= STEPS; i++) {
    draw_batch(&seed, images, labels);
    check(whorl_step_run(train));
    if (i % 20 == 0) {
      printf("step %2d: rate %.4f, loss %.2f, accuracy %.2f\n", i, result(train, rate),
             result(train, loss), result(train, accuracy));
    }
  }

  whorl_step_free(train);
  whorl_session_free(session);
  return finish(graph, argc, argv);
}
