#include "lowering/passes/facts.h"

#include "functions/build/undef.h"

static bool same_constant(const Tensor *a, const Tensor *b) {
  return a == b || (a && b && tensor_equal(a, b));
}

/* Twins stay so only if their `values` are one. */
static Status split_twins(Arena *arena, Fact *facts, Values values, bool *out_changed) {
  Table firsts = {0};
  for (int i = 0; i < values.count; i++) {
    Value value = values.items[i];
    uintptr_t key[] = {(uintptr_t)value.node, (uintptr_t)value.index, (uintptr_t)facts[i].twin};
    const Fact *first = table_get(&firsts, KEY_OF(key));
    if (!first) {
      first = &facts[i];
      TRY(table_set_copy(arena, &firsts, KEY_OF(key), first));
    }
    *out_changed |= facts[i].twin != first - facts;
    facts[i].twin = (int)(first - facts);
  }
  return STATUS_OK;
}

Status facts_gather(Arena *arena, Values values, bool of_values, Fact **out_facts) {
  Fact *facts;
  TRY(ARENA_NEW(arena, &facts, values.count));
  for (int i = 0; i < values.count; i++) {
    facts[i].type = *value_type(values.items[i]);
    facts[i].constant = of_values ? value_constant(values.items[i]) : NULL;
    facts[i].twin = of_values ? 0 : i;
    facts[i].is_stand_in = value_is_undef(values.items[i]);
  }
  *out_facts = facts;
  bool changed = false;
  return of_values ? split_twins(arena, facts, values, &changed) : STATUS_OK;
}

Status facts_declared(Arena *arena, const Function *function, Fact **out_facts) {
  TRY(ARENA_NEW(arena, out_facts, function->parameter_count));
  for (int i = 0; i < function->parameter_count; i++) {
    (*out_facts)[i] = (Fact){.type = *value_type(function_parameter(function, i)), .twin = i};
  }
  return STATUS_OK;
}

bool facts_equal(const Fact *a, const Fact *b, int count) {
  for (int i = 0; i < count; i++) {
    if (a[i].twin != b[i].twin || a[i].is_stand_in != b[i].is_stand_in ||
        !type_equal(&a[i].type, &b[i].type) || !same_constant(a[i].constant, b[i].constant)) {
      return false;
    }
  }
  return true;
}

Status facts_join(Arena *arena, Fact *facts, const Fact *other, int count) {
  for (int i = 0; i < count; i++) {
    TRY(type_join(arena, &facts[i].type, &other[i].type, &facts[i].type));
    if (!same_constant(facts[i].constant, other[i].constant)) {
      facts[i].constant = NULL;
    }
    if (facts[i].twin != other[i].twin) {
      facts[i].twin = i;
    }
    facts[i].is_stand_in &= other[i].is_stand_in;
  }
  return STATUS_OK;
}

static Status advance_fact(Arena *arena, Fact *fact, Value next, bool *out_changed) {
  if (value_is_undef(next)) {
    return STATUS_OK;
  }
  if (fact->is_stand_in) {
    fact->is_stand_in = false;
    fact->type = *value_type(next);
    *out_changed = true;
    return STATUS_OK;
  }
  if (fact->constant && !same_constant(fact->constant, value_constant(next))) {
    fact->constant = NULL;
    *out_changed = true;
  }
  Type joined;
  TRY(type_join(arena, &fact->type, value_type(next), &joined));
  *out_changed |= !type_equal(&joined, &fact->type);
  fact->type = joined;
  return STATUS_OK;
}

Status facts_advance(Arena *scratch, Fact *facts, const Function *body, bool *out_changed) {
  for (int i = 0; i < body->result_count; i++) {
    TRY(advance_fact(&body->library->arena, &facts[i], body->results[i], out_changed));
  }
  return split_twins(scratch, facts, (Values){body->results, body->result_count}, out_changed);
}
