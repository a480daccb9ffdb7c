/* The op table. Each op is one row of a file in functions/ops/; ops.def explains the rows. */
#ifndef WHORL_FUNCTIONS_OPS_OP_H
#define WHORL_FUNCTIONS_OPS_OP_H

#include "functions/ops/attr.h"

typedef enum {
#define OP(name, ...) OP_##name,
#define COMPOSITE OP
#define BORDER OP
#define INTERNAL OP
#include "functions/ops/ops.def"
  OP_COUNT
} Op;

/* A set of these says what a node does besides computing its outputs. */
enum {
  PURE = 0,
  READS_VARIABLE = 1 << 0,
  WRITES_VARIABLE = 1 << 1,
  READS_OBJECT = 1 << 2, /* A TensorArray, a stack, a table or a checkpoint. */
  WRITES_OBJECT = 1 << 3,
  CREATES_OBJECT = 1 << 4, /* Each run of the node gives a new one. */
  DRAWS_RANDOM = 1 << 5,
  REPORTS = 1 << 6, /* Prints or asserts. */

  /* The effects that matter even when no output is used. */
  LASTING_EFFECTS = WRITES_VARIABLE | WRITES_OBJECT | REPORTS,
  ALL_EFFECTS = (1 << 7) - 1,
};
typedef unsigned Effects;

/* A set of these is what passes may assume of an op. A row gives them together with its effects. */
enum {
  TRANSFORMS = 1 << 8, /* It is a request for a transformation; see functions/build/request.h. */
  LINEAR = 1 << 9, /* It is linear in its floating, complex and variant inputs taken together. */

  /* Finer accounts of an effect, for the passes that run nodes out of their order. */
  USES_FILES = 1 << 7,    /* A string that is fed to its step may become a path. */
  CHECKS = 1 << 10,       /* It reports only by failing. */
  USES_ARRAYS = 1 << 11,  /* Its objects are TensorArrays or stacks, which die with their run. */
  COMMUNICATES = 1 << 28, /* Its object is the cluster, whose processes all run it in step. */

  FORWARDS = 1 << 12,    /* Each output is the input at the same position. */
  RESHAPES = 1 << 13,    /* The output is the elements of input 0, in their order. */
  KEEPS_SHAPE = 1 << 14, /* All inputs have one shape, which may be any, and so has the output. */
  BROADCASTS = 1 << 15,  /* Each element comes from those of the inputs, which are broadcast. */
  REDUCES = 1 << 16,     /* It combines the elements of input 0 along the axes in input 1. */
  COMMUTES = 1 << 17,    /* Its two inputs may change places. */
  READS_SHAPE = 1 << 18, /* It looks at the shape or the length of input 0, and at no element. */
  READS_PART = 1 << 19,  /* It looks at no more of input 0 than it gives out. */

  PARTIAL = 1 << 20,      /* On integers it may fail, unless its last input is positive. */
  SPECULATABLE = 1 << 21, /* It cannot fail once its shape rule has passed. */
  RECOMPUTABLE = 1 << 22, /* A gradient may run it again rather than keep its outputs. */
  SERIAL = 1 << 23,       /* Its kernel stays on one thread. */

  /* Each element of its outputs is zero, or an element of an input of their type. Only the other
   * inputs and the shapes say which. */
  MOVES = 1 << 30,

  /* The time that it takes. With none of these, that is one addition for each element. */
  COST_NONE = 1 << 24,
  COST_FIXED = 1 << 25,   /* It moves no elements. */
  COST_HIGH = 1 << 26,    /* A few additions for each element. */
  COST_HIGHEST = 1 << 27, /* Ten or more. */
};
typedef unsigned Traits;

typedef enum {
  FORM_PRIMITIVE, /* Has a shape rule and a kernel, or is control flow. */
  FORM_COMPOSITE, /* Defined by its expansion into other ops. */
  FORM_BORDER,    /* Lives in graphs only: import rewrites it. */
  FORM_INTERNAL,  /* Whorl's own. Its name starts with '_', and it never reaches a file. */
} OpForm;

typedef enum {
  CLASS_ANY,
  CLASS_NUMBER,  /* Integer, floating or complex. */
  CLASS_REAL,    /* Integer or floating. */
  CLASS_INEXACT, /* Floating or complex. */
  CLASS_FLOATING,
  CLASS_INTEGER,
  CLASS_QUANTIZED,
} TypeClass;

typedef struct {
  const char *name;
  AttrKind kind;
  bool is_list;
  TypeClass allowed;    /* For a type. */
  const Attr *fallback; /* The default, or NULL if the attribute is required. */
} AttrDefinition;

/* A named input or output, which stands for one tensor or for a run of them. */
typedef struct {
  const char *name;
  DType dtype;    /* A fixed type, or DTYPE_INVALID. */
  int type_attr;  /* The position of the attribute that gives the type or the types, or -1. */
  int count_attr; /* The position of the attribute that gives the number of tensors, or -1. */
  bool is_reference;
} ArgumentDefinition;

typedef struct {
  const ArgumentDefinition *items;
  int count;
} Arguments;

struct Inference;
struct Builder;
struct Node;
struct Value;

/* Refines the shapes of the outputs and checks those of the inputs; see inference.h. */
typedef Status ShapeRule(struct Inference *inference);

/* Builds what `node` computes and sets each of its `outputs`. Only the node's op, inputs,
 * attributes and output dtypes may be read. It must work however little is known of shapes, though
 * it may build less where more is known. Failures stick to the builder. */
typedef void Expansion(struct Builder *builder, const struct Node *node, struct Value *outputs);

typedef struct {
  Op op;
  const char *name;
  OpForm form;
  Effects effects;
  Arguments inputs;
  Arguments outputs;
  const AttrDefinition *attrs;
  int attr_count;
  ShapeRule *shape_rule; /* NULL for a composite and for a border op. */
  Expansion *expansion;
} OpDefinition;

const OpDefinition *op_definition(Op op);
const char *op_name(Op op);

/* Whether the op has any of these traits. */
bool op_has(Op op, Traits traits);

/* The modern op that a border op names; else `op` itself. */
Op op_modern(Op op);

/* The op of this name, or NULL. */
const OpDefinition *op_find(const char *name);

/* Whether one of the op's attributes names a function, on which its outputs then depend. */
bool op_takes_function(const OpDefinition *definition);

/* Makes the full attributes of a node: one for each of the definition's, in its order. Each comes
 * from `given`, else from the inputs (types and counts), else from its default. Checks their kinds
 * and the inputs' number and types; an input of DTYPE_INVALID suits anything. `input_types` may be
 * NULL to bind without inputs. Attributes that the op lacks are dropped, and short tensors
 * expanded unless mostly repeats. The result lives in `arena` and borrows nothing from `given`. */
MUST_CHECK Status op_bind(Arena *arena, const OpDefinition *definition, Attrs given,
                          const DType *input_types, int input_count, Attrs *out_attrs);

/* The input whose dtype makes op_bind fail, or -1 if it fails for another reason or not at all. */
int op_mistyped_input(const OpDefinition *definition, Attrs given, const DType *input_types,
                      int input_count);

/* These take bound attributes. */

/* The number of tensors that one argument, or all of them, stand for. */
int argument_length(const ArgumentDefinition *argument, Attrs attrs);
int arguments_length(Arguments arguments, Attrs attrs);

/* The argument that holds the tensor at flat `position`, and where in it; NULL past the end. */
const ArgumentDefinition *arguments_locate(Arguments arguments, Attrs attrs, int position,
                                           int *out_index);

/* The type of the tensor at flat `position`, never a reference type. */
DType arguments_dtype(Arguments arguments, Attrs attrs, int position);

#endif
