/* Open addressing with linear probing, at most three quarters full. */
#include "functions/support/containers/table.h"

#include <string.h>

struct TableSlot {
  uint64_t hash; /* Zero in an empty slot, and never otherwise. */
  Bytes key;
  const void *value;
};

static uint64_t mix(uint64_t state, uint64_t word) {
  state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
  return state ^ state >> 29;
}

uint64_t hash_bytes(uint64_t seed, const void *data, size_t size) {
  const unsigned char *bytes = data;
  uint64_t state = mix(seed, size + 1);
  uint64_t word;
  for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
    memcpy(&word, bytes, sizeof word);
    state = mix(state, word);
  }
  word = 0;
  for (size_t i = 0; i < size; i++) {
    word = word << 8 | bytes[i];
  }
  return mix(mix(state, word), 0);
}

static uint64_t hash_key(Bytes key) {
  return hash_bytes(0, key.data, key.size) | UINT64_C(1) << 63;
}

/* The slot that holds the key, or the empty one where it belongs. */
static struct TableSlot *find_slot(const Table *table, uint64_t hash, Bytes key) {
  size_t mask = table->capacity - 1;
  for (size_t at = hash & mask;; at = (at + 1) & mask) {
    struct TableSlot *slot = &table->slots[at];
    if (slot->hash == 0 || (slot->hash == hash && bytes_equal(slot->key, key))) {
      return slot;
    }
  }
}

static Status grow(Arena *arena, Table *table) {
  Table larger = {.capacity = table->capacity ? 2 * table->capacity : 8, .count = table->count};
  TRY(ARENA_NEW(arena, &larger.slots, larger.capacity));
  for (size_t i = 0; i < table->capacity; i++) {
    const struct TableSlot *slot = &table->slots[i];
    if (slot->hash != 0) {
      *find_slot(&larger, slot->hash, slot->key) = *slot;
    }
  }
  *table = larger;
  return STATUS_OK;
}

void *table_get(const Table *table, Bytes key) {
  return table->count ? (void *)find_slot(table, hash_key(key), key)->value : NULL;
}

static Status set(Arena *arena, Table *table, Bytes key, const void *value, bool copies_key) {
  if (4 * (table->count + 1) > 3 * table->capacity) {
    TRY(grow(arena, table));
  }
  uint64_t hash = hash_key(key);
  struct TableSlot *slot = find_slot(table, hash, key);
  if (slot->hash == 0) {
    if (copies_key) {
      TRY(arena_string(arena, key, &key.data));
    }
    slot->hash = hash;
    slot->key = key;
    table->count++;
  }
  slot->value = value;
  return STATUS_OK;
}

Status table_set(Arena *arena, Table *table, Bytes key, const void *value) {
  return set(arena, table, key, value, false);
}

Status table_set_copy(Arena *arena, Table *table, Bytes key, const void *value) {
  return set(arena, table, key, value, true);
}
