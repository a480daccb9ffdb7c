/* The text form of protocol buffers, which protobuf-c lacks. Both directions follow the generated
 * descriptors, and neither depends on the locale. */
#ifndef WHORL_COMPAT_FILES_TEXT_TEXT_FORMAT_H
#define WHORL_COMPAT_FILES_TEXT_TEXT_FORMAT_H

#include "compat/files/proto/message.h"

/* Appends the binary form of the message that `text` spells out. Its type is the first of
 * `candidates` that has the text's first field. Unknown fields are skipped, unless they look like
 * typing mistakes. A failure gives the line and the column. */
MUST_CHECK Status text_parse(Bytes text, const Descriptor *const *candidates, int candidate_count,
                             Buffer *binary);

/* Appends a message, one field to a line, in ASCII. */
MUST_CHECK Status text_print(const ProtobufCMessage *message, Buffer *buffer);

#endif
