/* Failures. If memory runs out while one is being described, what was said so far is kept. */
#include "functions/support/status.h"

#include <string.h>

#include "functions/support/buffer.h"

struct Failure {
  StatusCode code;
  Buffer message;
  Buffer nodes; /* The names of those that it mentions, each with its NUL. */
  bool concerns_shapes;
  bool has_notes;
};

static char out_of_memory_text[] = "out of memory";
static struct Failure out_of_memory = {CODE_RESOURCE_EXHAUSTED, {.data = out_of_memory_text}};

Status status_out_of_memory(void) {
  return &out_of_memory;
}

static Status create_failure(StatusCode code, const char *format, va_list arguments) {
  Status status = memory_allocate_zeroed(1, sizeof *status);
  if (!status) {
    return &out_of_memory;
  }
  status->code = code;
  buffer_format_list(&status->message, format, arguments);
  if (status->message.failed) {
    status_free(status);
    return &out_of_memory;
  }
  return status;
}

Status status_error(StatusCode code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Status status = create_failure(code, format, arguments);
  va_end(arguments);
  return status;
}

Status status_invalid(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Status status = create_failure(CODE_INVALID_ARGUMENT, format, arguments);
  va_end(arguments);
  return status;
}

/* The shared failure cannot change, so context goes on a copy of it. */
static bool make_writable(Status *status) {
  if (*status == &out_of_memory) {
    *status = status_copy(*status);
  }
  return *status != STATUS_OK && *status != &out_of_memory;
}

Status status_note(Status status, const char *format, ...) {
  if (!make_writable(&status)) {
    return status;
  }
  va_list arguments;
  va_start(arguments, format);
  status->has_notes = true;
  buffer_append_string(&status->message, "\n  ");
  buffer_format_list(&status->message, format, arguments);
  va_end(arguments);
  return status;
}

Status status_prefix(Status status, const char *format, ...) {
  if (!make_writable(&status)) {
    return status;
  }
  Buffer message = {0};
  va_list arguments;
  va_start(arguments, format);
  buffer_format_list(&message, format, arguments);
  va_end(arguments);
  buffer_format(&message, ": %s", status_message(status));
  if (message.failed) {
    buffer_free(&message);
  } else {
    buffer_free(&status->message);
    status->message = message;
  }
  return status;
}

Status status_about_shapes(Status status) {
  if (status_code(status) == CODE_INVALID_ARGUMENT) {
    status->concerns_shapes = true;
  }
  return status;
}

Status status_mention(Status status, const char *name) {
  if (status && status != &out_of_memory) {
    buffer_format(&status->nodes, "%.*s%c", (int)strcspn(name, ":"), name, '\0');
  }
  return status;
}

bool status_keep_first(Status *first, Status status) {
  if (*first) {
    status_free(status);
  } else {
    *first = status;
  }
  return !*first;
}

Status status_copy(Status status) {
  Status copy = status ? status_error(status->code, "%s", status_message(status)) : STATUS_OK;
  if (copy && copy != &out_of_memory) {
    buffer_append(&copy->nodes, status->nodes.data, status->nodes.size);
    copy->concerns_shapes = status->concerns_shapes;
    copy->has_notes = status->has_notes;
  }
  return copy;
}

bool status_concerns_shapes(Status status) {
  return status && status->concerns_shapes;
}

bool status_has_notes(Status status) {
  return status && status->has_notes;
}

bool status_mentions(Status status, const char *name) {
  Bytes node = {name, strcspn(name, ":")};
  for (size_t at = 0; status && at < status->nodes.size;
       at += strlen(status->nodes.data + at) + 1) {
    if (bytes_equal_string(node, status->nodes.data + at)) {
      return true;
    }
  }
  return false;
}

StatusCode status_code(Status status) {
  return status ? status->code : CODE_OK;
}

const char *status_message(Status status) {
  return status ? buffer_string(&status->message) : "";
}

void status_free(Status status) {
  if (status && status != &out_of_memory) {
    buffer_free(&status->message);
    buffer_free(&status->nodes);
    memory_free(status);
  }
}
