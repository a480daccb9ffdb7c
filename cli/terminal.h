/* The command's dealings with the person who runs it: messages, progress and Ctrl-C. */
#ifndef WHORL_CLI_TERMINAL_H
#define WHORL_CLI_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

#include <whorl/whorl.h>

enum { EXIT_DONE = 0, EXIT_FAULT = 1, EXIT_USAGE = 2 };

/* From now on no signal that a user or a full disk causes ends the process by itself. */
void handle_signals(void);

/* Sends a session's output and progress to stderr, and lets Ctrl-C cancel it. NULL detaches it. */
void attach_session(whorl_session *session);

/* Lets the work that follows finish after a first Ctrl-C, so that it leaves no file half done. */
void defer_interrupts(void);

bool was_interrupted(void);

/* Replaces the line of progress, if stderr is a terminal. */
void show_progress(const char *text);

/* Removes the line of progress, if there is one. */
void clear_progress(void);

/* Prints text that may come from a model, so that none of it can steer the terminal. */
void print_harmless(FILE *stream, const char *text);

/* Prints a tensor's type and shape, as in float32[2,3]. */
void print_form(const whorl_tensor *tensor);

/* The same for the sizes alone, in their brackets. */
void print_sizes(const whorl_tensor *tensor, const char *separator);

/* Says what loading a model had to mend. Returns false if it cannot tell. */
bool report_repairs(const whorl_graph *graph);

/* Prints and frees a failure. Returns whether it was success. */
bool succeeded(whorl_status *status);

/* Whether a file could be written at `path`; if not, says why. Asked before the work that fills it.
 */
bool can_write(const char *path);

/* Flushes standard output. Returns 0, or the errno of its first failure. */
int flush_output(void);

/* Zeroed memory, or the end of the process. */
void *allocate_or_exit(size_t count, size_t size);

#endif
