/* Running graphs.
 *
 * A session holds the state of a graph (variables, tables, random streams) and the programs that
 * were compiled from it. A step says what to feed, fetch and run, and holds the results. The first
 * run of a step compiles; later ones, also of an equal step, do not.
 *
 * Any number of threads may use one session at once, each through steps of its own. */
#ifndef WHORL_SESSION_H
#define WHORL_SESSION_H

#include "whorl/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct whorl_session whorl_session;
typedef struct whorl_step whorl_step;

/* The session also sees nodes that are added to the graph later. */
whorl_session *whorl_session_create(const whorl_graph *graph);
void whorl_session_free(whorl_session *session);

/* Settings. Each applies to runs that start later, and 0 restores its default. */

/* The most threads that one run uses. The default is the CPUs that the process may use. */
void whorl_session_set_threads(whorl_session *session, int32_t threads);

/* When to compile programs to machine code with the system's C compiler. Where that cannot be done
 * they are interpreted, with the same results. */
enum {
  WHORL_NATIVE_NEVER = 0,
  WHORL_NATIVE_ALWAYS = 1, /* Before the first run. If it fails, the session's output says why. */
  WHORL_NATIVE_AUTO = 2    /* In the background, once a program has run for long enough to pay. */
};

void whorl_session_set_native(whorl_session *session, int32_t native);

/* Whether to optimise programs, which is the default. With 0, each node runs as it was written,
 * on one thread at a time but for large ops. That is slower, and serves to rule out the optimiser.
 */
void whorl_session_set_optimize(whorl_session *session, int32_t optimize);

/* Limits on one run: its time (with compiling), the bytes of its tensors, and calls inside one
 * another. By default there is none on the first two, and the last is 100,000. */
void whorl_session_set_time_limit(whorl_session *session, double seconds);
void whorl_session_set_memory_limit(whorl_session *session, int64_t bytes);
void whorl_session_set_call_depth_limit(whorl_session *session, int32_t depth);

/* Lets the model's ops read files anywhere in `folder`, write them there, or both. The folder must
 * exist, and each call adds one. By itself a model reads only in its own folder, and writes
 * nothing.
 */
enum { WHORL_FILES_READ = 1, WHORL_FILES_WRITE = 2 };

whorl_status *whorl_session_set_file_access(whorl_session *session, const char *folder,
                                            int32_t access);

typedef void (*whorl_text_callback)(void *context, const char *text, int64_t length);

/* Hands the session's output, such as what Print ops say, to `callback` as it arises. Any thread of
 * a run may call it. Without a callback the output waits for whorl_session_take_output. */
void whorl_session_set_output(whorl_session *session, whorl_text_callback callback, void *context);

/* Tells `callback`, about twice a second and on the thread that runs the step, where a run is. */
void whorl_session_set_progress(whorl_session *session, whorl_text_callback callback,
                                void *context);

/* The output since the last call, of which the session keeps the first mebibyte. */
whorl_status *whorl_session_take_output(whorl_session *session, char **out_text);

/* Restores or initialises the variables and runs the model's init op, unless that has been done.
 * Whatever needs the variables does this by itself. */
whorl_status *whorl_session_start(whorl_session *session);

/* Under WHORL_NATIVE_AUTO, compiles the programs of the steps that have run, however briefly, and
 * waits for that. Later runs of those steps then have their final speed. */
void whorl_session_await_native(whorl_session *session);

/* Makes the runs in progress stop soon with WHORL_CANCELLED. Safe in a signal handler. */
void whorl_session_cancel(whorl_session *session);

/* Read and set a variable, by a name that WHORL_LIST_VARIABLES gives. A new value must have the
 * type and the shape that the variable declares. */
whorl_status *whorl_session_read_variable(whorl_session *session, const char *name,
                                          whorl_tensor **out_value);
whorl_status *whorl_session_assign_variable(whorl_session *session, const char *name,
                                            const whorl_tensor *value);

/* Writes the variables as a checkpoint that TensorFlow reads too, whole or not at all. */
whorl_status *whorl_session_save(whorl_session *session, const char *prefix);

/* Like whorl_graph_convert, but each variable becomes a constant with its value in this session.
 * Fails if what is kept writes to one. */
whorl_status *whorl_session_freeze(whorl_session *session, int32_t form, const char *const *keep,
                                   int32_t keep_count, whorl_graph **out_graph);

/* A step that does nothing yet. A mistake in setting it up is reported when it runs. */
whorl_step *whorl_step_create(whorl_session *session);
void whorl_step_free(whorl_step *step);

/* Gives any tensor outside a loop a value, in place of the one that it was fed before. The step
 * keeps what it needs, so the caller may free `tensor` at once. */
void whorl_step_feed(whorl_step *step, const char *name, const whorl_tensor *tensor);

/* The same for a literal (see whorl_tensor_parse), which takes the type of what it feeds. */
void whorl_step_feed_literal(whorl_step *step, const char *name, const char *literal);

/* Asks for a tensor. Returns the index of its result: 0 for the first, and so on. */
int32_t whorl_step_fetch(whorl_step *step, const char *name);

/* Asks that a node run, for its effects. */
void whorl_step_target(whorl_step *step, const char *name);

/* Writes a value to the session's output each time that it is computed. It may lie inside a loop or
 * a function, and the step must need it. */
void whorl_step_watch(whorl_step *step, const char *name);

/* Makes a run fail at the first op that makes an infinity from finite inputs, or a NaN from inputs
 * that hold none. The status names the node, each loop's iteration and the inputs. */
void whorl_step_set_check_numerics(whorl_step *step, int32_t wanted);

/* Runs the step. It can be run again, with the same feeds or others. */
whorl_status *whorl_step_run(whorl_step *step);

/* A result of the last run, or NULL if that failed. It lives until the step is run again or freed;
 * whorl_tensor_copy keeps it longer. */
const whorl_tensor *whorl_step_result(const whorl_step *step, int32_t index);

/* Reports on a run. Asking for one makes the run slower. */
enum {
  WHORL_REPORT_TRACE = 0,  /* The arm that each branch took and the trips of each loop, in order. */
  WHORL_REPORT_PROFILE = 1 /* Time by node and by loop, and what ran in parallel. */
};

void whorl_step_set_report(whorl_step *step, int32_t report, int32_t wanted);

/* Leaves out of the profile what lies in more than `depth` loops. Its time still counts towards the
 * loops around it. The default is INT32_MAX. */
void whorl_step_set_profile_depth(whorl_step *step, int32_t depth);

/* The report on the last run, even a failed one, or "". It lives as long as a result. */
const char *whorl_step_report(const whorl_step *step, int32_t report);

#ifdef __cplusplus
}
#endif

#endif
