/* Prints the results of a step, or writes them to files. */
#include "results.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "feeds.h"

enum { MOST_ELEMENTS_ON_TERMINAL = 1000 };

static bool print_for_people(const char *name, const whorl_tensor *tensor) {
  char *text;
  int64_t most = isatty(STDOUT_FILENO) ? MOST_ELEMENTS_ON_TERMINAL : -1;
  if (!succeeded(whorl_tensor_format(tensor, most, &text))) {
    return false;
  }
  print_harmless(stdout, name);
  fputs(": ", stdout);
  print_form(tensor);
  printf(" = %s\n", text);
  whorl_text_free(text);
  return true;
}

static bool print_json(const char *name, const whorl_tensor *tensor) {
  whorl_tensor *label;
  char *key = NULL;
  char *value = NULL;
  bool done = succeeded(whorl_tensor_create_strings(0, NULL, &name, NULL, &label)) &&
              succeeded(whorl_tensor_format_json(label, &key)) &&
              succeeded(whorl_tensor_format_json(tensor, &value));
  if (done) {
    printf("{\"name\": %s, \"type\": \"%s\", \"shape\": ", key,
           whorl_type_name(whorl_tensor_type(tensor)));
    print_sizes(tensor, ", ");
    printf(", \"value\": %s}\n", value);
  }
  whorl_tensor_free(label);
  whorl_text_free(key);
  whorl_text_free(value);
  return done;
}

bool print_result(const char *name, const whorl_tensor *tensor, bool as_json) {
  bool done = as_json ? print_json(name, tensor) : print_for_people(name, tensor);
  flush_output();
  return done;
}

/* Writes all fetches that name the same archive as `fetches[first]`, unless an earlier one did. */
static bool write_archive(const whorl_step *step, const Argument *fetches, int count, int first) {
  const whorl_tensor **tensors = allocate_or_exit((size_t)count, sizeof *tensors);
  const char **keys = allocate_or_exit((size_t)count, sizeof *keys);
  int members = 0;
  bool is_written = false;
  for (int i = 0; i < count; i++) {
    if (fetches[i].rest && strcmp(fetches[i].rest, fetches[first].rest) == 0) {
      is_written |= i < first;
      tensors[members] = whorl_step_result(step, i);
      keys[members++] = fetches[i].text;
    }
  }
  bool done =
      is_written || succeeded(whorl_tensors_save(tensors, keys, members, fetches[first].rest));
  free(tensors);
  free(keys);
  return done;
}

bool deliver_results(const whorl_step *step, const Arguments *words, bool as_json) {
  Argument *fetches = allocate_or_exit((size_t)words->count, sizeof *fetches);
  int count = 0;
  for (int i = 0; i < words->count; i++) {
    if (words->items[i].option == OPTION_FETCH) {
      fetches[count++] = words->items[i];
    }
  }
  bool done = true;
  for (int i = 0; done && i < count; i++) {
    const char *path = fetches[i].rest;
    if (path && !has_extension(path, ".npz") && has_option(words, OPTION_EACH)) {
      continue; /* It was written as it came. */
    }
    done = !path ? print_result(fetches[i].text, whorl_step_result(step, i), as_json)
           : has_extension(path, ".npz")
               ? write_archive(step, fetches, count, i)
               : succeeded(whorl_tensor_save(whorl_step_result(step, i), path));
  }
  free(fetches);
  return done;
}
