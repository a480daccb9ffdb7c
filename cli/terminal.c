/* A first Ctrl-C cancels the run, which then says where it was. With nothing to cancel, and the
 * second time, the process ends at once: with status 1, since it never ends by a signal. */
#include "terminal.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static whorl_session *_Atomic attached_session;
static atomic_bool defers_interrupts;
static atomic_bool interrupted;
static atomic_bool shows_progress;

static void interrupt(int signal_number) {
  (void)signal_number;
  whorl_session *session = atomic_load(&attached_session);
  if (atomic_exchange(&interrupted, true) || !(session || atomic_load(&defers_interrupts))) {
    static const char MESSAGE[] = "whorl: interrupted\n";
    ssize_t written = write(STDERR_FILENO, MESSAGE, sizeof MESSAGE - 1);
    (void)written;
    _exit(EXIT_FAULT);
  }
  whorl_session_cancel(session);
}

void handle_signals(void) {
  static const int STOPS[] = {SIGINT, SIGTERM, SIGHUP};
  struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
  for (size_t i = 0; i < sizeof STOPS / sizeof *STOPS; i++) {
    /* A command that runs in the background or under nohup is meant to ignore them. */
    struct sigaction inherited;
    if (sigaction(STOPS[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
      sigaction(STOPS[i], &action, NULL);
    }
  }
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
}

void defer_interrupts(void) {
  atomic_store(&defers_interrupts, true);
}

bool was_interrupted(void) {
  return atomic_load(&interrupted);
}

void clear_progress(void) {
  if (atomic_exchange(&shows_progress, false)) {
    fputs("\r\033[K", stderr);
  }
}

static void print_output(void *context, const char *text, int64_t length) {
  (void)context;
  clear_progress();
  fwrite(text, 1, (size_t)length, stderr);
}

static void print_progress(void *context, const char *where, int64_t length) {
  (void)context;
  char line[256];
  struct winsize window;
  bool has_width = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  int width = has_width ? window.ws_col - 1 : 79;
  int count = 0;
  for (; count < length && count < width && count < (int)sizeof line; count++) {
    /* Names come from the model, which must not steer the terminal. */
    line[count] = where[count] >= ' ' && where[count] <= '~' ? where[count] : ' ';
  }
  fprintf(stderr, "\r%.*s\033[K", count, line);
  atomic_store(&shows_progress, true);
}

static bool can_show_progress(void) {
  const char *terminal = getenv("TERM");
  return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void show_progress(const char *text) {
  if (can_show_progress()) {
    print_progress(NULL, text, (int64_t)strlen(text));
  }
}

void attach_session(whorl_session *session) {
  whorl_session_set_output(session, print_output, NULL);
  if (can_show_progress()) {
    whorl_session_set_progress(session, print_progress, NULL);
  }
  atomic_store(&attached_session, session);
}

/* The bytes of the control character that starts `text`, or 0. U+0080 to U+009F take two. */
static int control_length(const char *text) {
  if (text[0] == '\302' && (text[1] & 0xe0) == 0x80) {
    return 2;
  }
  return text[0] != '\n' && iscntrl((unsigned char)text[0]);
}

void print_harmless(FILE *stream, const char *text) {
  while (*text) {
    size_t length = 0;
    while (text[length] && control_length(text + length) == 0) {
      length++;
    }
    fwrite(text, 1, length, stream);
    text += length;
    for (int left = *text ? control_length(text) : 0; left > 0; left--) {
      fprintf(stream, "\\%03o", (unsigned char)*text++);
    }
  }
}

void print_sizes(const whorl_tensor *tensor, const char *separator) {
  putchar('[');
  for (int32_t axis = 0; axis < whorl_tensor_rank(tensor); axis++) {
    printf("%s%lld", axis > 0 ? separator : "", (long long)whorl_tensor_size(tensor, axis));
  }
  putchar(']');
}

void print_form(const whorl_tensor *tensor) {
  fputs(whorl_type_name(whorl_tensor_type(tensor)), stdout);
  print_sizes(tensor, ",");
}

bool report_repairs(const whorl_graph *graph) {
  whorl_tensor *notes;
  bool done = succeeded(whorl_graph_list(graph, WHORL_LIST_REPAIRS, &notes));
  for (int64_t i = 0; i < whorl_tensor_count(notes); i++) {
    fputs("whorl: repaired: ", stderr);
    print_harmless(stderr, whorl_tensor_string(notes, i, NULL));
    fputs("\n", stderr);
  }
  whorl_tensor_free(notes);
  return done;
}

bool succeeded(whorl_status *status) {
  clear_progress();
  if (!status) {
    return true;
  }
  flush_output();
  fputs("whorl: ", stderr);
  print_harmless(stderr, whorl_status_message(status));
  fputs("\n", stderr);
  whorl_status_free(status);
  return false;
}

bool can_write(const char *path) {
  char *copy = strcpy(allocate_or_exit(strlen(path), 1), path); /* NOLINT: it was sized to fit */
  struct stat facts;
  /* A link, a pipe or a device needs no new name in the folder. */
  bool is_special = lstat(path, &facts) == 0 && !S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode);
  bool is_possible = is_special || access(dirname(copy), W_OK | X_OK) == 0;
  if (!is_possible) {
    fprintf(stderr, "whorl: cannot write '%s': %s\n", path, strerror(errno));
  }
  free(copy);
  return is_possible;
}

int flush_output(void) {
  static int failure;
  if ((fflush(stdout) != 0 || ferror(stdout)) && failure == 0) {
    failure = errno;
  }
  return failure;
}

void *allocate_or_exit(size_t count, size_t size) {
  void *block = calloc(count + 1, size);
  if (!block) {
    fputs("whorl: out of memory\n", stderr);
    exit(EXIT_FAULT);
  }
  return block;
}
