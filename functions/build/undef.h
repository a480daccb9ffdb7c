/* Stand-ins: values that are needed but never read. The plain one is _Absent, a scalar. Where it
 * meets a real value it takes that one's type, so that it costs no knowledge of shapes. */
#ifndef WHORL_FUNCTIONS_BUILD_UNDEF_H
#define WHORL_FUNCTIONS_BUILD_UNDEF_H

#include "functions/build/builder.h"

/* A stand-in that `type` covers: an _Absent, or a Fill of one. */
Value build_undef(Builder *builder, const Type *type);

/* Whether it is one of those, seen through Identity. */
bool value_is_undef(Value value);

#endif
