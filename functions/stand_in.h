/* Stand-ins: values that are needed but never read. The plain one is _Absent, a scalar. Where it
 * meets a real value it takes that one's type, so that it costs no knowledge of shapes. */
#ifndef WHORL_FUNCTIONS_STAND_IN_H
#define WHORL_FUNCTIONS_STAND_IN_H

#include "functions/builder.h"

/* A stand-in that `type` covers: an _Absent, or a Fill of one. */
Value build_stand_in(Builder *builder, const Type *type);

/* Whether it is one of those, seen through Identity. */
bool value_is_stand_in(Value value);

#endif
