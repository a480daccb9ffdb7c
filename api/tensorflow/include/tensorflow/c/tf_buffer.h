/* Bytes that cross the API, usually a serialised protocol buffer. */
#ifndef TENSORFLOW_C_TF_BUFFER_H_
#define TENSORFLOW_C_TF_BUFFER_H_

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_Buffer {
  const void *data;
  size_t length;
  void (*data_deallocator)(void *data, size_t length); /* Called on deletion, unless NULL. */
} TF_Buffer;

/* An empty buffer, for a call to fill. */
TF_Buffer *TF_NewBuffer(void);

/* A buffer with a copy of the bytes. */
TF_Buffer *TF_NewBufferFromString(const void *bytes, size_t length);

void TF_DeleteBuffer(TF_Buffer *buffer);

/* The fields, which still belong to `buffer`. */
TF_Buffer TF_GetBuffer(TF_Buffer *buffer);

#ifdef __cplusplus
}
#endif

#endif
