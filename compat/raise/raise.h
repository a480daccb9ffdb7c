/* Raises TensorFlow 1's primitives to branches and loops.
 *
 *   frames     gives each vertex its frame, and cuts the edges that cross a frame's border
 *   arrays     turns the TensorArrays that are used along their flow into lists
 *   liveness   copies each vertex under the guard that says when it is live; a Switch becomes an
 *              Identity for each arm, and a Merge a choice
 *   loops      does that for one frame, and finds its variables
 *   regions    orders the copies so that those of one branch stand together
 *   scopes     nests them in branches and loops, and carries values out of arms
 *
 * No step looks for a pattern that it needs: what is irregular just gets more flags. */
#ifndef WHORL_COMPAT_RAISE_RAISE_H
#define WHORL_COMPAT_RAISE_RAISE_H

#include "compat/import/body.h"

/* What one frame_name encloses, or the body itself. */
struct Frame {
  const char *name;
  Frame *outer;
  int depth;
  const Vertex *entrance; /* Its first Enter. */
  Vertex *test;           /* Its LoopCond, if it has just one. */
  int test_count;
  Vertex *loop;        /* What stands for it in the outer frame. */
  VertexArray members; /* In order, with inner frames as their loops. */
  VertexArray enters;
  VertexArray exits;
  VertexArray back_edges;
  bool is_ragged; /* One variable may die while another goes on. */
};

/* When something is live: always, or if the outer guard of a fork holds and that picks this arm.
 * The guards of a frame form a tree, in which each condition stands once. */
struct Guard {
  Iteration *iteration;
  Fork *fork; /* NULL for "always". */
  int arm;
  int depth;
  Guard *skip; /* An ancestor, chosen so that any other is reached in logarithmic time. */
};

struct Fork {
  Guard *outer;
  Edge selector; /* A bool for two arms, false first; else an int32. */
  Guard *arms;
  int arm_count;
  int id;
  const Origin *origin;
  Vertex *pivot;     /* Is never emitted. All that the arms hold waits for it. */
  bool is_derived;   /* Raising computed the selector. */
  bool is_loop_test; /* The selector is a LoopCond. */
};

/* The guarded copy of a frame. */
struct Iteration {
  Guard always;
  VertexArray vertices; /* Each after what it needs. */
  /* For a loop. */
  Guard *outside; /* When it runs. */
  EdgeArray next; /* What each variable becomes. */
  Edge goes_on;
  /* If there is one, the loop tests first: the body is what this guard holds, and `goes_on` its
   * selector. Otherwise all is body, and `goes_on` a variable. */
  Guard *body;
};

/* What has been added for a guarded vertex while it was being placed. */
typedef struct {
  Vertex *copy;  /* The latest copy of a constant. */
  Vertex *token; /* A value that needs this vertex. */
  Vertex *wait;  /* The latest vertex that needs it from another scope. */
} Placement;

typedef struct {
  Body *body;
  Table forks;        /* By outer guard and selector. */
  Table conjunctions; /* By the two guards. */
  Table disjunctions; /* By the guards in order. */
  Table first_arms;   /* By fork and the Switch's own predicate. */
  int fork_count;
  bool must_restart; /* A frame proved ragged. */
  int *marks;        /* By the id of a flat vertex: the last walk that saw it. */
  int last_mark;
  Placement *placements; /* By the id of a guarded vertex. */
} Raiser;

/* raise.c */

/* Fills body->top from a sorted body whose frames were found. */
MUST_CHECK Status body_raise(Body *body);

/* frames.c */

/* Sets the frame of each vertex of a sorted body, or explains which edge crosses a border. */
MUST_CHECK Status body_find_frames(Body *body);

/* Splits each Enter, Exit and NextIteration: the vertex keeps its consumers, and its half takes
 * its needs. Then lists the members of each frame. */
MUST_CHECK Status body_cut_frames(Body *body);

/* Whether it is a Merge of just one variable Enter and one NextIteration. Either may be NULL. */
bool merge_is_variable(const Vertex *merge, Edge *out_initial, Edge *out_next);

/* An origin that is named after the folder of `origin`, or failing that like `fallback`. */
MUST_CHECK Status folder_origin(Body *body, const Origin *origin, const Origin *fallback,
                                const Origin **out_origin);

/* late_entries.c */

/* Lets each outermost loop of a body whose frames were found begin without waiting for its results.
 */
MUST_CHECK Status body_free_late_entries(Body *body);

/* arrays.c */

bool vertex_creates_array(const Vertex *vertex);

/* Sets `array` in the ops on each TensorArray that can be a list, whose flow then carries that. */
MUST_CHECK Status body_convert_arrays(Body *body);

/* single_reads.c */

/* Whether a read whose `array` is set is known to take no slot of one array twice. */
bool reads_each_slot_once(const Vertex *read);

/* list_ops.c */

/* Builds what such an op does to the list. */
Node *emit_list_op(Builder *builder, const Vertex *vertex, Values inputs);

/* guards.c */

void iteration_begin(Iteration *iteration);

/* Puts a vertex and its outputs under a guard, after all that its iteration holds so far. */
MUST_CHECK Status guard_adopt(Raiser *raiser, Guard *guard, Vertex *vertex);

/* The fork of `outer` on a selector, which is made if there is none. */
MUST_CHECK Status guard_fork(Raiser *raiser, Guard *outer, Edge selector, int arm_count,
                             const Origin *origin, Fork **out_fork);

/* The true arm of a fork on a flag that raising computed. */
MUST_CHECK Status guard_by_flag(Raiser *raiser, Guard *outer, Edge flag, Guard **out_guard);

/* The ancestor at `depth`, or the guard itself if it is no deeper. */
Guard *guard_ancestor(Guard *guard, int depth);

/* The deepest ancestor of both. */
Guard *guard_common(Guard *a, Guard *b);

/* Whether a branch around its fork, in this frame or an outer one, already takes this arm. */
bool arm_is_certain(const Guard *arm);

/* Whether `a` is known to imply `b`. */
bool guard_implies(Guard *a, Guard *b);

/* The conjunction. With guard_graft it lies under `base`. */
MUST_CHECK Status guard_and(Raiser *raiser, Guard *a, Guard *b, Guard **out_guard);
MUST_CHECK Status guard_graft(Raiser *raiser, Guard *base, Guard *other, Guard **out_guard);

/* The value that an edge stands for, seen through the vertices that are not emitted. */
Edge edge_resolve(Edge edge);

/* choices.c */

/* A value and when to take it. */
typedef struct {
  Edge value;
  Guard *guard;
  int position; /* Decides between candidates of one guard. */
} Candidate;

typedef struct {
  Candidate *items;
  int count;
} Candidates;

/* A scalar that is built anew wherever it is used. */
MUST_CHECK Status floating_scalar(Raiser *raiser, Guard *guard, const Origin *origin, DType dtype,
                                  int value, Edge *out_edge);

/* Likewise an undef in place of what `like` delivers. */
MUST_CHECK Status floating_absent(Raiser *raiser, Guard *guard, Edge like, Edge *out_edge);

/* These reorder the candidates, whose guards lie under `base`. */

/* The value of a candidate that is live, or else `fallback`. */
MUST_CHECK Status choose(Raiser *raiser, Guard *base, Candidates candidates, Edge fallback,
                         const Origin *origin, Edge *out_value);

/* A bool that tells whether any is live. */
MUST_CHECK Status choose_flag(Raiser *raiser, Guard *base, Candidates candidates,
                              const Origin *origin, Edge *out_flag);

/* Whether one is known to be live whenever `base` holds. */
bool candidates_cover(Guard *base, Candidates candidates);

/* The deepest ancestor of all, of which there must be some. */
Guard *candidates_common(Candidates candidates);

/* The guard that holds if any of theirs does. */
MUST_CHECK Status guard_or(Raiser *raiser, Candidates candidates, const Origin *origin,
                           Guard **out_guard);

/* liveness.c */

/* Copies the members of a frame into an iteration. `loop` is NULL for the body itself. */
typedef struct Loop Loop;
MUST_CHECK Status raise_members(Raiser *raiser, const Frame *frame, Iteration *iteration,
                                Loop *loop);

/* The copy of what an edge of the flat body delivers. */
Edge edge_raised(Edge edge);

/* Copies a vertex as an Identity of `value`, with its controls, under `guard`. Unless it has a name
 * to keep or something to wait for, it is not emitted. */
MUST_CHECK Status raise_as_identity(Raiser *raiser, Vertex *flat, Edge value, Guard *guard);

/* Gives a Merge that was raised its value_index, which needs all that its value does. */
MUST_CHECK Status raise_second_output(Raiser *raiser, Vertex *merge, Edge index);

/* sinks.c */

/* The value of an edge where it is always needed, which fails if the edge is dead. */
MUST_CHECK Status require_live(Raiser *raiser, Edge edge, const Origin *origin, Edge *out_edge);

/* Points the sinks at the copies, and adds them to the body's iteration. */
MUST_CHECK Status raise_sinks(Raiser *raiser, Iteration *top);

/* loops.c */

/* Copies a frame as a loop, and its Exits after that. */
MUST_CHECK Status raise_loop(Raiser *raiser, Frame *frame);

/* Copies a Merge for which merge_is_variable holds. */
MUST_CHECK Status raise_variable(Loop *loop, Vertex *merge);

/* loop_form.c */

/* Sets how freely a vertex of a loop's condition may be built again in the body. */
void vertex_find_mobility(Vertex *vertex);

/* Whether an iteration divides into a condition and the body that `body` guards, with no work that
 * both need. */
bool iteration_tests_first(Iteration *iteration, Guard *body);

/* regions.c */

/* One vertex, if `fork` is NULL; else the vertices and choices of one branch on it. */
typedef struct {
  Fork *fork;
  VertexArray vertices;
} Region;

typedef ARRAY_OF(Region) RegionArray;

/* Orders vertices that lie under `guard`, each after what it needs, into few regions. */
MUST_CHECK Status find_regions(Raiser *raiser, Guard *guard, VertexArray vertices,
                               RegionArray *out_regions);

/* scopes.c */

/* Fills body->top from the body's iteration. */
MUST_CHECK Status place_body(Raiser *raiser, Iteration *top);

/* Whether a control on it may be there for its failure, and not only to say where its user runs. */
static inline bool vertex_may_check(const Vertex *vertex) {
  return vertex->kind == VERTEX_OP && vertex->inputs.count > 0 && !op_has(vertex->op, FORWARDS);
}

#endif
