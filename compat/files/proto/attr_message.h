/* Attributes, to and from their messages. */
#ifndef WHORL_COMPAT_FILES_PROTO_ATTR_MESSAGE_H
#define WHORL_COMPAT_FILES_PROTO_ATTR_MESSAGE_H

#include "compat/files/proto/tensor_message.h"

/* The result lives in `arena`. A value that Whorl cannot hold becomes ATTR_OPAQUE, so these fail
 * only for lack of memory. */
MUST_CHECK Status attr_from_message(Arena *arena, const char *name, const Pb__AttrValue *message,
                                    Attr *out_attr);

/* Lists the attributes in the order of their names. Of two with one name, the later wins. The
 * values are shared with `given`. */
MUST_CHECK Status attrs_put_in_order(Arena *arena, Attrs given, Attrs *out_attrs);

/* Reads the attributes, and puts them in that order. */
MUST_CHECK Status attrs_from_entries(Arena *arena, Pb__AttrEntry *const *entries, size_t count,
                                     Attrs *out_attrs);

/* The messages live in `arena` and borrow from the attributes. Entries are sorted by name. */
MUST_CHECK Status attr_to_message(Arena *arena, const Attr *attr, Pb__AttrValue **out_message);
MUST_CHECK Status attrs_to_entries(Arena *arena, Attrs attrs, Pb__AttrEntry ***out_entries,
                                   size_t *out_count);

#endif
