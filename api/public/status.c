/* whorl/status.h, and the checks of arguments that all of the public API shares. */
#include "api/public/handles.h"

int32_t whorl_status_code(const whorl_status *status) {
  return (int32_t)status_code((Status)status);
}

const char *whorl_status_message(const whorl_status *status) {
  return status_message((Status)status);
}

void whorl_status_free(whorl_status *status) {
  status_free((Status)status);
}

void whorl_text_free(char *text) {
  memory_free(text);
}

const char *whorl_version(void) {
  return WHORL_VERSION;
}

Status require_argument(const void *argument, const char *what) {
  return argument ? STATUS_OK : status_invalid("%s is NULL", what);
}

Status require_names(const char *const *names, int count, const char *what) {
  if (count < 0 || count > MAX_ARITY) {
    return status_invalid("%s cannot have %d names", what, count);
  }
  for (int i = 0; i < count; i++) {
    if (!names || !names[i]) {
      return status_invalid("name %d of %s is NULL", i, what);
    }
  }
  return STATUS_OK;
}

whorl_status *hand_over_text(Status status, Buffer *buffer, char **out_text) {
  if (!buffer->data) {
    buffer_append(buffer, "", 1);
  }
  if (!status) {
    status = buffer_status(buffer);
  }
  if (status) {
    buffer_free(buffer);
  }
  *out_text = status ? NULL : buffer->data;
  return public_status(status);
}
