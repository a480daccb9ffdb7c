/* Keeps the messages of the first problems, each after an empty line. */
#include "functions/support/problems.h"

enum { MOST_LISTED = 25 };

static const char SEPARATOR[] = "\n\n";

void problems_add(Problems *problems, Status status) {
  if (!status) {
    return;
  }
  if (!problems_are_many(problems)) {
    buffer_format(&problems->text, "%s%s", SEPARATOR, status_message(status));
  }
  if (problems->count++ == 0) {
    problems->code = status_code(status);
  }
  status_free(status);
}

bool problems_are_many(const Problems *problems) {
  return problems->count >= MOST_LISTED;
}

Status problems_finish(Problems *problems) {
  if (problems->count > MOST_LISTED) {
    buffer_format(&problems->text, "%sand %d more", SEPARATOR, problems->count - MOST_LISTED);
  }
  const char *text = buffer_string(&problems->text);
  Status status = buffer_status(&problems->text);
  if (!status && problems->count == 1) {
    status = status_error(problems->code, "%s", text + sizeof SEPARATOR - 1);
  } else if (!status && problems->count > 1) {
    status = status_error(problems->code, "there are %d problems%s", problems->count, text);
  }
  buffer_free(&problems->text);
  *problems = (Problems){0};
  return status;
}
