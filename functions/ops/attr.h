/* Attributes: the compile-time arguments of a node. Graphs and the IR share them.
 * An Attr is immutable and borrows all that it points to, usually from an arena. */
#ifndef WHORL_FUNCTIONS_OPS_ATTR_H
#define WHORL_FUNCTIONS_OPS_ATTR_H

#include "functions/support/tensor.h"

typedef enum {
  ATTR_NONE, /* No value; as a list, an empty one that suits any kind. */
  ATTR_INT,
  ATTR_FLOAT,
  ATTR_BOOL,
  ATTR_TYPE,
  ATTR_STRING,
  ATTR_SHAPE,
  ATTR_TENSOR,
  ATTR_FUNCTION,
  /* The rest occur only in graphs, and never as lists. */
  ATTR_PLACEHOLDER,  /* `string` names an attribute of the enclosing function's caller. */
  ATTR_SHORT_TENSOR, /* Expanded only when a request needs it. */
  ATTR_OPAQUE,       /* Whorl cannot represent it: written back as it came, an error if needed. */
} AttrKind;

typedef struct Attr Attr;

typedef struct {
  const Attr *items;
  int count;
} Attrs;

typedef struct {
  const char *name;
  Attrs attrs;
} FunctionReference;

/* A tensor given by its first elements. The last one repeats, and none at all means zeros. */
typedef struct {
  Shape shape;
  Tensor *elements;
} ShortTensor;

typedef struct {
  Bytes encoded; /* A serialised AttrValue. */
  const char *problem;
} OpaqueAttr;

struct Attr {
  const char *name;
  AttrKind kind;
  bool is_list;
  int count; /* Of a list. */
  union {
    int64_t integer;
    float real;
    bool flag;
    DType dtype;
    Bytes string; /* A NUL follows it. */
    const Shape *shape;
    Tensor *tensor;
    const FunctionReference *function;
    const ShortTensor *short_tensor;
    const OpaqueAttr *opaque;

    const int64_t *integers;
    const float *reals;
    const bool *flags;
    const DType *dtypes;
    const Bytes *strings;
    const Shape *shapes;
    Tensor *const *tensors;
    const FunctionReference *functions;
  };
};

/* ATTRS(attr_int("axis", 1), attr_bool("keep_dims", true)) lives to the end of its block. */
#define ATTRS(...) ((Attrs){(const Attr[]){__VA_ARGS__}, COUNT_OF(((Attr[]){__VA_ARGS__}))})
#define NO_ATTRS ((Attrs){NULL, 0})

Attr attr_int(const char *name, int64_t value);
Attr attr_float(const char *name, float value);
Attr attr_bool(const char *name, bool value);
Attr attr_type(const char *name, DType value);
Attr attr_string(const char *name, const char *value);
Attr attr_shape(const char *name, const Shape *value);
Attr attr_tensor(const char *name, Tensor *value);
Attr attr_function(const char *name, const FunctionReference *value);
Attr attr_ints(const char *name, const int64_t *values, int count);
Attr attr_types(const char *name, const DType *values, int count);

/* The attribute called `name`, or NULL. */
const Attr *attrs_find(Attrs attrs, const char *name);

/* The same, but NULL also unless it is one value of this kind: for attributes that are not bound.
 */
const Attr *attrs_find_kind(Attrs attrs, const char *name, AttrKind kind);

/* These read bound attributes (see op_bind), among which each of the op's is present and of the
 * right kind. One that the op lacks reads as zero or "", so versions of an op can share code. */
int64_t attrs_int(Attrs attrs, const char *name);
float attrs_float(Attrs attrs, const char *name);
bool attrs_bool(Attrs attrs, const char *name);
DType attrs_type(Attrs attrs, const char *name);
const char *attrs_string(Attrs attrs, const char *name);

/* Copies all that `attr` points to, its name too, into `arena`. Tensors are retained. */
MUST_CHECK Status attr_copy(Arena *arena, const Attr *attr, Attr *out_attr);

/* The same, but the name stays borrowed. */
MUST_CHECK Status attr_copy_value(Arena *arena, const Attr *attr, Attr *out_attr);

/* The whole tensor, owned by the caller. */
MUST_CHECK Status short_tensor_expand(const ShortTensor *short_tensor, Tensor **out_tensor);

/* These look at values, not names. */
bool attr_equal(const Attr *a, const Attr *b);
uint64_t attr_hash(uint64_t seed, const Attr *attr);
void attr_print(Buffer *buffer, const Attr *attr);

/* "int", "list of types" and so on, for messages. */
const char *attr_kind_name(AttrKind kind, bool is_list);

#endif
