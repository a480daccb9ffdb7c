/* Requests: the internal nodes that ask for a transformation of the function that holds them.
 * Their ops have the trait TRANSFORMS, and autodiff/expand.c replaces them. */
#ifndef WHORL_FUNCTIONS_BUILD_REQUEST_H
#define WHORL_FUNCTIONS_BUILD_REQUEST_H

#include "functions/build/rewriter.h"

/* The three runs of a request's inputs. The op's row says what the seeds are. */
typedef struct {
  Values of;
  Values wrt;
  Values seeds;
} RequestInputs;

RequestInputs request_inputs(const Node *request);

/* A request with one output of each of `dtypes`, and with its options at their defaults. */
Node *build_request(Builder *builder, Op op, RequestInputs inputs, const DType *dtypes,
                    int output_count);

/* A seed in the shape of `like`, or of the variable whose handle that is. */
Value build_fitted_seed(Builder *builder, Value seed, Value like);

/* Begins a new version of the function that holds `request`, with copies of the nodes before that.
 * Returns false after a failure. */
bool request_begin(Rewriter *rewriter, Builder *builder, const Node *request, Arena *scratch);

/* Maps `request` to `answers`, one for each output, and copies the nodes that follow it. The
 * rewriter's function then takes the place of the one that held the request. `answers` may be NULL
 * after a failure, which this hands over. */
MUST_CHECK Status request_answer(Rewriter *rewriter, const Node *request, const Value *answers);

#endif
