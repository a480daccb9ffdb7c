/* From a model to a new graph that holds only TensorFlow's own ops. */
#ifndef WHORL_API_SESSION_CONVERT_H
#define WHORL_API_SESSION_CONVERT_H

#include "api/session/session.h"

/* The numbers are those of WHORL_FORM_ANY, WHORL_FORM_V1 and WHORL_FORM_V2. */
typedef enum { CONVERT_TO_ANY, CONVERT_TO_V1, CONVERT_TO_V2 } ConvertForm;

typedef struct {
  const Model *model;
  const Signature *signature; /* The one in use, or NULL. */
  ConvertForm form;
  const char *const *keep; /* As the user gave them, so they may be the signature's keys. */
  int keep_count;
  Session *frozen_from; /* A started session whose variables become constants, or NULL. */
} Conversion;

/* Needs the stack that run_isolated gives. */
MUST_CHECK Status convert_model(const Conversion *conversion, Graph **out_graph);

#endif
