/* Merges the threads' entries, and prints the slowest loops and nodes. */
#include "executor/machine/profile.h"

#include <inttypes.h>
#include <stdlib.h>

#include "executor/machine/machine.h"
#include "functions/graph/node_name.h"
#include "lowering/parallel/parallelize.h"

enum { MOST_LOOPS = 100, MOST_NODES = 20 };

Status profile_entry(Arena *arena, Profile *profile, const Node *node, ProfileEntry **out_entry) {
  uintptr_t key[] = {(uintptr_t)node->origin, node->op};
  *out_entry = table_get(&profile->by_origin, KEY_OF(key));
  if (*out_entry) {
    return STATUS_OK;
  }
  TRY(ARENA_NEW(arena, out_entry, 1));
  (*out_entry)->node = node;
  TRY(ARRAY_PUSH(arena, &profile->entries, *out_entry));
  return table_set_copy(arena, &profile->by_origin, KEY_OF(key), *out_entry);
}

/* The time of a _Map or a _Tasks is that of the nodes inside it, which have entries of their own.
 */
static Status merge_entry(Arena *arena, Profile *whole, const ProfileEntry *part) {
  if (part->is_folded || op_is_map(part->node->op) || part->node->op == OP_Tasks) {
    return STATUS_OK;
  }
  ProfileEntry *entry;
  TRY(profile_entry(arena, whole, part->node, &entry));
  entry->seconds += part->seconds;
  entry->runs += part->runs;
  entry->was_task |= part->was_task;
  entry->was_native |= part->was_native;
  entry->why_interpreted = entry->why_interpreted ? entry->why_interpreted : part->why_interpreted;
  entry->was_in_lanes |= part->was_in_lanes;
  entry->iterations += part->iterations;
  entry->shared_iterations += part->shared_iterations;
  entry->objection = entry->objection ? entry->objection : part->objection;
  return STATUS_OK;
}

static bool is_loop(const ProfileEntry *entry) {
  return entry->node->op == OP_While;
}

/* Loops come first, and then the slowest. */
static int compare_entries(const void *left, const void *right) {
  const ProfileEntry *a = *(ProfileEntry *const *)left;
  const ProfileEntry *b = *(ProfileEntry *const *)right;
  if (is_loop(a) != is_loop(b)) {
    return is_loop(b) - is_loop(a);
  }
  return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static Status merge_profiles(Arena *arena, const Profile *parts, int count, Profile *whole) {
  for (const Profile *part = parts; part < parts + count; part++) {
    for (int i = 0; i < part->entries.count; i++) {
      TRY(merge_entry(arena, whole, part->entries.items[i]));
    }
  }
  if (whole->entries.count > 0) {
    qsort(whole->entries.items, (size_t)whole->entries.count, sizeof *whole->entries.items,
          compare_entries);
  }
  return STATUS_OK;
}

static void print_loop(Buffer *buffer, const ProfileEntry *entry) {
  buffer_format(buffer, "%11" PRId64 "  ", entry->iterations);
  print_construct(buffer, entry->node);
  buffer_format(buffer, "%s\n%34s", entry->was_task ? ", as a task" : "", "");
  const char *reason = entry->objection ? entry->objection : loop_serial_reason(entry->node);
  if (entry->shared_iterations > 0) {
    buffer_append_string(buffer, "parallel\n");
  } else {
    buffer_format(buffer, "serial: %s\n", *reason ? reason : "it had no iterations");
  }
  const char *why_scalar = loop_scalar_reason(entry->node);
  if (entry->was_in_lanes) {
    buffer_format(buffer, "%34sin lanes\n", "");
  } else if (strcmp(why_scalar, reason) == 0) {
    buffer_format(buffer, "%34snot in lanes, for the same reason\n", "");
  } else if (*why_scalar) {
    buffer_format(buffer, "%34snot in lanes: %s\n", "", why_scalar);
  }
  if (entry->was_native) {
    buffer_format(buffer, "%34snative code%s\n", "",
                  entry->why_interpreted ? ", once that was compiled" : "");
  } else {
    buffer_format(buffer, "%34sinterpreted: %s\n", "", entry->why_interpreted);
  }
}

static void print_short_name(Buffer *buffer, const Node *node) {
  Origin origin = *node->origin;
  Buffer function = {0};
  if (origin.function) {
    Bytes name = function_short_name(origin.function);
    buffer_append(&function, name.data, name.size);
    origin.function = buffer_string(&function);
  }
  origin_print(buffer, &origin, op_name(node->op));
  buffer_free(&function);
}

static void print_node(Buffer *buffer, const ProfileEntry *entry) {
  const Node *node = entry->node;
  print_short_name(buffer, node);
  if (node->op == OP_Fused) {
    buffer_append_string(buffer, ", with others fused into it");
  } else if (node->origin->is_gradient) {
    buffer_format(buffer, ", its %s",
                  node->op == OP_Dense || node->op == OP_PermutedProduct ? "MatMul"
                                                                         : op_name(node->op));
  }
  buffer_append_string(buffer, entry->was_task ? ", as a task\n" : "\n");
}

static void print_section(Buffer *buffer, ProfileEntry *const *entries, int count) {
  bool has_loops = is_loop(entries[0]);
  int most = has_loops ? MOST_LOOPS : MOST_NODES;
  buffer_format(buffer, "%10s %8s %s\n", "ms", "runs", has_loops ? " iterations  loop" : " node");
  double unlisted_seconds = 0;
  for (int i = 0; i < count; i++) {
    if (i >= most) {
      unlisted_seconds += entries[i]->seconds;
      continue;
    }
    buffer_format(buffer, "%10.3f %8" PRId64 " ", 1e3 * entries[i]->seconds, entries[i]->runs);
    if (has_loops) {
      print_loop(buffer, entries[i]);
    } else {
      buffer_append_string(buffer, " ");
      print_node(buffer, entries[i]);
    }
  }
  if (count > most) {
    buffer_format(buffer, "%10.3f %8s  %d more\n", 1e3 * unlisted_seconds, "", count - most);
  }
}

void profile_print(Buffer *buffer, Arena *scratch, const Profile *profiles, int threads,
                   double seconds) {
  Profile whole = {0};
  Status status = merge_profiles(scratch, profiles, threads, &whole);
  if (status) {
    buffer->failed = true;
    status_free(status);
    return;
  }
  buffer_format(buffer, "profile: %.3f ms with %d thread%s\n", 1e3 * seconds, threads,
                threads == 1 ? "" : "s");
  int loops = 0;
  while (loops < whole.entries.count && is_loop(whole.entries.items[loops])) {
    loops++;
  }
  if (loops > 0) {
    print_section(buffer, whole.entries.items, loops);
  }
  if (loops < whole.entries.count) {
    print_section(buffer, whole.entries.items + loops, whole.entries.count - loops);
  }
}
