/* What the importer does about a fault besides naming it: lead to its cause, and look further. */
#ifndef WHORL_COMPAT_IMPORT_DIAGNOSE_H
#define WHORL_COMPAT_IMPORT_DIAGNOSE_H

#include "compat/import/body.h"

/* Notes on a failure where a bound edge got its dtype. `subject` is such as "input 1". */
MUST_CHECK Status explain_edge_dtype(Status status, const char *subject, Edge edge);

/* Blames the vertex for a failure to bind it; or, if that arose inside a function that it calls,
 * notes it as the caller. */
MUST_CHECK Status blame_or_note_caller(Status status, const Body *body, const Vertex *vertex);

/* Returns the outcome of some work on a vertex, unless the request collects problems. Then a
 * failure joins those, and the vertex goes on as an op about which nothing is known. */
MUST_CHECK Status tolerate_vertex(Status status, Body *body, Vertex *vertex);

/* Whether that has happened to the vertex. */
bool vertex_was_tolerated(const Vertex *vertex);

#endif
