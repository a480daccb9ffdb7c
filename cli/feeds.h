/* Where the values of --feed and --feed-bytes come from. */
#ifndef WHORL_CLI_FEEDS_H
#define WHORL_CLI_FEEDS_H

#include "arguments.h"
#include "terminal.h"

/* In either case. */
bool has_extension(const char *path, const char *extension);

/* Gives a step one feed, or reports why its file cannot be read. */
bool add_feed(whorl_step *step, const Argument *feed, const whorl_graph *graph);

/* After a step has failed, points out each of its feeds that gave a file's name as text. */
void note_fed_paths(const Arguments *step, const whorl_graph *graph);

/* The value of NAME=FILE or NAME=LITERAL, for the caller to free; or NULL, after a report. */
whorl_tensor *read_value(const Argument *argument, const whorl_graph *graph);

#endif
