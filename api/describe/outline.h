/* A program as people read it, which both the listing and the drawing show.
 *
 * A loop's or a branch's functions stand inside it, and use the values around them directly. Nodes
 * that only hand a value on are left out, and so are functions that only call another. Every other
 * node has a name that no other has. */
#ifndef WHORL_API_DESCRIBE_OUTLINE_H
#define WHORL_API_DESCRIBE_OUTLINE_H

#include "functions/ir/ir.h"
#include "functions/support/containers/table.h"

typedef struct {
  const Node *owner; /* The loop or branch that it stands inside, or NULL if it stands alone. */
  int use_count;
  int level;               /* How many loops, branches and calls lie around it, at the least. */
  bool is_folded;          /* It lies too deep to be shown. */
  const char *name;        /* If it stands alone. */
  const char **node_names; /* By node id. */
  Value **meanings;        /* By node id: what each output stands for, or NULL if for itself. */
} OutlinedFunction;

typedef struct {
  Arena arena;
  OutlinedFunction *functions; /* By function id. */
  FunctionArray sections;      /* Those that stand alone, the root first. */
} Outline;

/* Free the arena afterwards, also on failure. */
MUST_CHECK Status outline_create(Function *root, int depth, Outline *out_outline);

/* Whether the functions of a loop or a branch stand inside it. Otherwise it is shown as a call. */
bool outline_nests(const Outline *outline, const Node *node);

/* The value that is shown in place of `value`. A loop's variables are its body's parameters. */
Value outline_value(const Outline *outline, Value value);

/* Whether the node is shown by itself, rather than left out or written where it is used. */
bool outline_shows(const Outline *outline, const Node *node);

/* Whether the value is a constant so short that it is written where it is used. */
bool outline_is_literal(Value value);

/* Whether a loop's variable ever changes. */
bool outline_changes(const Outline *outline, const Node *loop, int variable);

/* Whether one of a node's controls is worth showing, since it has or gathers effects. */
bool outline_shows_control(const Outline *outline, const Node *node, const Node *control);

/* These append text in which nothing can steer a terminal. */
void outline_print_name(Buffer *buffer, const Outline *outline, const Node *node);
void outline_print_short_name(Buffer *buffer, const Outline *outline, const Node *node);
void outline_print_value(Buffer *buffer, const Outline *outline, Value value);
void outline_print_function(Buffer *buffer, const Outline *outline, const Function *function);
void outline_print_op(Buffer *buffer, const Outline *outline, const Node *node);
void outline_print_types(Buffer *buffer, const Node *node);

/* "true", "case 2", "condition" and so on, for one of a node's callees. */
void outline_print_part(Buffer *buffer, const Node *node, int callee);

#endif
