/* What the kernels on strings and tables share: numbers in text, and fingerprints. */
#ifndef WHORL_EXECUTOR_KERNELS_TEXT_TEXT_H
#define WHORL_EXECUTOR_KERNELS_TEXT_TEXT_H

#include "functions/support/tensor.h"
#include "functions/support/utf8.h"

static inline Bytes tensor_string(const Tensor *tensor, int64_t index) {
  return string_bytes(tensor_object(tensor, index));
}

/* The bytes that tell an element of any type from others. */
static inline Bytes element_bytes(const Tensor *tensor, int64_t index) {
  return tensor->dtype == DTYPE_STRING ? tensor_string(tensor, index)
                                       : (Bytes){tensor_at(tensor, index), tensor->element_size};
}

bool is_ascii_space(char character);

/* Without white space at either end. */
Bytes bytes_trim(Bytes text);

/* Sets an element of a string tensor to the text in `buffer`, which it empties for the next. */
MUST_CHECK Status tensor_take_text(Tensor *tensor, int64_t index, Buffer *buffer);

/* Sets an element of a tensor of real numbers or strings from `text`. */
MUST_CHECK Status tensor_parse_element(Tensor *tensor, int64_t index, Bytes text);

/* FarmHash's Fingerprint64, by which TensorFlow puts strings in buckets. */
uint64_t fingerprint(Bytes text);

/* MurmurHash64A with TensorFlow's seed, and SipHash-2-4. */
uint64_t murmur_hash(Bytes text);
uint64_t sip_hash(Bytes text, uint64_t first_key, uint64_t second_key);

#endif
