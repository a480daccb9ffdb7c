/* The elements of string tensors.
 *
 * Programs compile this layout into themselves, so it is fixed: 24 bytes, little-endian, whose
 * first field holds the size times four plus the form. A large string's text comes from malloc. */
#ifndef TENSORFLOW_C_TF_TSTRING_H_
#define TENSORFLOW_C_TF_TSTRING_H_

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,  /* The text follows the first byte. */
  TF_TSTR_LARGE = 1,  /* It is on the heap. */
  TF_TSTR_OFFSET = 2, /* It lies at a distance from the string itself. */
  TF_TSTR_VIEW = 3,   /* It belongs to someone else. */
  TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;

enum { TF_TString_SmallCapacity = 22 };

typedef struct TF_TString {
  union {
    struct {
      uint8_t size;
      char str[TF_TString_SmallCapacity + 1];
    } smll;
    struct {
      size_t size;
      size_t cap;
      char *ptr;
    } large;
    struct {
      uint32_t size;
      uint32_t offset;
    } offset;
    struct {
      size_t size;
      const char *ptr;
    } view;
  } u;
} TF_TString;

/* Makes raw memory an empty string. */
static inline void TF_TString_Init(TF_TString *string) {
  memset(string, 0, sizeof *string);
}

static inline TF_TString_Type TF_TString_GetType(const TF_TString *string) {
  return (TF_TString_Type)(string->u.smll.size & TF_TSTR_TYPE_MASK);
}

static inline size_t TF_TString_GetSize(const TF_TString *string) {
  switch (TF_TString_GetType(string)) {
  case TF_TSTR_SMALL:
    return string->u.smll.size / 4;
  case TF_TSTR_OFFSET:
    return string->u.offset.size / 4;
  default:
    return string->u.large.size / 4;
  }
}

static inline size_t TF_TString_GetCapacity(const TF_TString *string) {
  switch (TF_TString_GetType(string)) {
  case TF_TSTR_SMALL:
    return TF_TString_SmallCapacity;
  case TF_TSTR_LARGE:
    return string->u.large.cap;
  default:
    return 0;
  }
}

static inline const char *TF_TString_GetDataPointer(const TF_TString *string) {
  switch (TF_TString_GetType(string)) {
  case TF_TSTR_SMALL:
    return string->u.smll.str;
  case TF_TSTR_LARGE:
    return string->u.large.ptr;
  case TF_TSTR_OFFSET:
    return (const char *)string + string->u.offset.offset;
  default:
    return string->u.view.ptr;
  }
}

/* Leaves the string empty. */
static inline void TF_TString_Dealloc(TF_TString *string) {
  if (TF_TString_GetType(string) == TF_TSTR_LARGE) {
    free(string->u.large.ptr);
  }
  TF_TString_Init(string);
}

/* Keeps as much of the text as fits, and gives where it now is. Without memory for that it gives
 * NULL and changes nothing. */
static inline char *TF_TString_ResizeUninitialized(TF_TString *string, size_t size) {
  TF_TString resized;
  char *text = resized.u.smll.str;
  size_t old_size = TF_TString_GetSize(string);
  TF_TString_Init(&resized);
  if (size <= TF_TString_SmallCapacity) {
    resized.u.smll.size = (uint8_t)(size * 4);
  } else {
    text = size <= SIZE_MAX / 4 ? (char *)malloc(size + 1) : NULL;
    if (!text) {
      return NULL;
    }
    resized.u.large.size = size * 4 + TF_TSTR_LARGE;
    resized.u.large.cap = size;
    resized.u.large.ptr = text;
    text[size] = '\0';
  }
  if (old_size > 0) {
    memcpy(text, TF_TString_GetDataPointer(string), old_size < size ? old_size : size);
  }
  TF_TString_Dealloc(string);
  *string = resized;
  return (char *)TF_TString_GetDataPointer(string);
}

/* The same, with `filling` in each byte that is new. */
static inline char *TF_TString_Resize(TF_TString *string, size_t size, char filling) {
  size_t old_size = TF_TString_GetSize(string);
  char *text = TF_TString_ResizeUninitialized(string, size);
  if (text && size > old_size) {
    memset(text + old_size, filling, size - old_size);
  }
  return text;
}

/* A string that only shows its text first gets a copy. */
static inline char *TF_TString_GetMutableDataPointer(TF_TString *string) {
  return TF_TString_GetCapacity(string) > 0
             ? (char *)TF_TString_GetDataPointer(string)
             : TF_TString_ResizeUninitialized(string, TF_TString_GetSize(string));
}

/* `text` must not lie in the string itself. */
static inline void TF_TString_AppendN(TF_TString *string, const char *text, size_t size) {
  size_t old_size = TF_TString_GetSize(string);
  char *whole = size > 0 ? TF_TString_ResizeUninitialized(string, old_size + size) : NULL;
  if (whole) {
    memcpy(whole + old_size, text, size);
  }
}

/* Gives the string a copy of `text`, or leaves it empty if there is no memory. */
static inline void TF_TString_Copy(TF_TString *string, const char *text, size_t size) {
  TF_TString copy;
  TF_TString_Init(&copy);
  if (size > 0 && TF_TString_ResizeUninitialized(&copy, size)) {
    memcpy((char *)TF_TString_GetDataPointer(&copy), text, size);
  }
  TF_TString_Dealloc(string);
  *string = copy;
}

/* Makes the string show `text`, which must outlive it. */
static inline void TF_TString_AssignView(TF_TString *string, const char *text, size_t size) {
  TF_TString_Dealloc(string);
  string->u.view.size = size * 4 + TF_TSTR_VIEW;
  string->u.view.ptr = text;
}

/* The same, exported for languages that cannot use inline functions. */
void TF_StringInit(TF_TString *string);
TF_TString_Type TF_StringGetType(const TF_TString *string);
size_t TF_StringGetSize(const TF_TString *string);
size_t TF_StringGetCapacity(const TF_TString *string);
const char *TF_StringGetDataPointer(const TF_TString *string);
void TF_StringDealloc(TF_TString *string);
void TF_StringCopy(TF_TString *string, const char *text, size_t size);
void TF_StringAssignView(TF_TString *string, const char *text, size_t size);

#ifdef __cplusplus
}
#endif

#endif
