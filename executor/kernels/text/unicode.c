#include "executor/kernels/text/unicode.h"

#include <stdlib.h>
#include <unicase.h>
#include <unictype.h>

#include "executor/shared_library.h"

#define FUNCTIONS(EACH)                                                                            \
  EACH(u8_tolower)                                                                                 \
  EACH(u8_toupper)                                                                                 \
  EACH(uc_tolower)                                                                                 \
  EACH(uc_toupper)                                                                                 \
  EACH(uc_script_byname)                                                                           \
  EACH(uc_is_script) EACH(uc_general_category_byname) EACH(uc_is_general_category_withtable)

static struct { FUNCTIONS(API_MEMBER) } api;

Status unicode_load(void) {
  static const Symbol symbols[] = {FUNCTIONS(API_SYMBOL){0}};
  static SharedLibrary library = {"libunistring", WHORL_UNISTRING_PATH, symbols};
  return shared_library_load(&library);
}

Status unicode_append_cased(Buffer *buffer, Bytes text, bool is_upper) {
  size_t size = 0;
  uint8_t *cased = (is_upper ? api.u8_toupper : api.u8_tolower)((const uint8_t *)text.data,
                                                                text.size, NULL, NULL, NULL, &size);
  if (!cased) {
    return status_out_of_memory();
  }
  buffer_append(buffer, cased, size);
  free(cased);
  return STATUS_OK;
}

/* The dotted capital I and the dotless small one are cases of i only in Turkish. */
int32_t unicode_fold(int32_t character) {
  bool is_turkish = character == 0x130 || character == 0x131;
  return is_turkish ? character : (int32_t)api.uc_tolower(api.uc_toupper(character));
}

int32_t unicode_capital(int32_t character) {
  int32_t capital = (int32_t)api.uc_toupper(character);
  return unicode_fold(capital) == character ? capital : character;
}

bool unicode_class_find(const char *name, UnicodeClass *out_class) {
  *out_class = (UnicodeClass){api.uc_script_byname(name),
                              api.uc_general_category_byname(name).bitmask & ~UC_CATEGORY_MASK_Cn};
  return out_class->script || out_class->categories;
}

bool unicode_class_has(UnicodeClass characters, int32_t character) {
  return characters.script ? api.uc_is_script(character, characters.script)
                           : api.uc_is_general_category_withtable(character, characters.categories);
}
