/* Converts a model. */
#include "api/convert.h"

Status convert_model(const Conversion *conversion, Graph **out_graph) {
  if (conversion->form != CONVERT_TO_ANY || conversion->frozen_from || conversion->keep_count > 0) {
    return status_error(CODE_UNIMPLEMENTED, "conversion is not implemented");
  }
  *out_graph = graph_retain(conversion->model->graph);
  return STATUS_OK;
}
