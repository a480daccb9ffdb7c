/* Lowers calls and branches.
 *
 * A call is its callee's nodes. A branch is a chain of two-way choices: each operand passes a
 * Switch for each arm before the one that uses it, and each output is a Merge of what the arms
 * give. */
#include "lowering/v1/scope.h"

Status callee_find(Lowering *lowering, const FunctionReference *reference, Callee *out_callee) {
  Arena *scratch = &lowering->scratch;
  const GraphFunction *function = graph_find_function(lowering->summary.graph, reference->name);
  if (!function) {
    return status_error(CODE_NOT_FOUND, "the library has no function '%s'", reference->name);
  }
  Callee callee = {function};
  TRY(function_arguments(scratch, function, reference->attrs, &callee.arguments));
  for (int i = 0; i < function->parameters.count; i++) {
    TRY(argument_dtypes(scratch, function, &function->parameters.items[i], callee.arguments,
                        &callee.parameter_types));
  }
  for (int i = 0; i < function->results.count; i++) {
    TRY(argument_dtypes(scratch, function, &function->results.items[i], callee.arguments,
                        &callee.result_types));
  }
  *out_callee = callee;
  return STATUS_OK;
}

static Status find_callees(Construct *construct, const FunctionReference *references, int count) {
  TRY(ARENA_NEW(&construct->place.lowering->scratch, &construct->callees, count));
  construct->callee_count = count;
  for (int k = 0; k < count; k++) {
    TRY(callee_find(construct->place.lowering, &references[k], &construct->callees[k]));
  }
  return count > 0 ? STATUS_OK : status_invalid("it has no branches");
}

/* Each of the op's function attributes, in the op's order. */
static Status find_named_callees(Construct *construct, const OpDefinition *definition) {
  FunctionReference references[2];
  int count = 0;
  for (int i = 0; i < definition->attr_count; i++) {
    const AttrDefinition *wanted = &definition->attrs[i];
    const Attr *attr = attrs_find(construct->attrs, wanted->name);
    if (wanted->kind != ATTR_FUNCTION) {
      continue;
    }
    if (!attr || attr->kind != ATTR_FUNCTION || attr->is_list != wanted->is_list) {
      return status_invalid("attribute '%s' must be of kind %s", wanted->name,
                            attr_kind_name(wanted->kind, wanted->is_list));
    }
    if (attr->is_list) {
      return find_callees(construct, attr->functions, attr->count);
    }
    references[count++] = *attr->function;
  }
  return find_callees(construct, references, count);
}

static bool same_types(DTypeArray a, DTypeArray b, int skipped_of_a) {
  return a.count == b.count + skipped_of_a &&
         (b.count == 0 ||
          memcmp(a.items + skipped_of_a, b.items, (size_t)b.count * sizeof *b.items) == 0);
}

static bool callees_agree(const Construct *construct) {
  const Callee *first = &construct->callees[0];
  const Callee *last = &construct->callees[construct->callee_count - 1];
  if (construct->op == OP_While) {
    return first->result_types.count == 1 &&
           same_types(first->parameter_types, last->parameter_types, 0) &&
           same_types(last->parameter_types, last->result_types, 0);
  }
  if (construct->op == OP_For) {
    return same_types(first->parameter_types, first->result_types, 1);
  }
  for (const Callee *arm = first; arm < last; arm++) {
    if (!same_types(arm->parameter_types, last->parameter_types, 0) ||
        !same_types(arm->result_types, last->result_types, 0)) {
      return false;
    }
  }
  return true;
}

Status construct_begin(Construct *construct, const GraphNode *node, Attrs attrs) {
  const OpDefinition *definition = op_find(node->op);
  construct->attrs = attrs;
  construct->op = definition ? op_modern(definition->op) : OP_StatefulPartitionedCall;
  if (definition) {
    TRY(find_named_callees(construct, definition));
  } else {
    TRY(find_callees(construct, &(FunctionReference){node->op, attrs}, 1));
    construct->callees[0].runs_all_effects = true;
  }
  if (!callees_agree(construct)) {
    return status_invalid("the parameters and results of its functions do not match");
  }
  construct->output_count = construct->callees[construct->callee_count - 1].result_types.count;
  return STATUS_OK;
}

Wire lowered_predicate(const Construct *construct, const Place *place, Wire x) {
  /* With this mark, TensorFlow itself demands a scalar. */
  const Attr *mark = attrs_find(construct->attrs, "_lower_using_switch_merge");
  bool is_scalar = mark && mark->kind == ATTR_BOOL && !mark->is_list && mark->flag;
  return is_scalar && x.dtype == DTYPE_BOOL ? x : lowered_op(place, OP_ToBool, x.dtype, WIRES(x));
}

static void lower_call(const Construct *construct, Wires operands) {
  Lowering *lowering = construct->place.lowering;
  const Callee *callee = &construct->callees[0];
  Place place = construct->place;
  place.pivot = construct->gate ? construct->gate : place.pivot;
  /* An Identity also reads a reference, which a function cannot take. */
  Wire *passed = lowering_allocate(lowering, operands.count, sizeof *passed);
  for (int i = 0; passed && i < operands.count; i++) {
    passed[i] = lowered_identity(&place, operands.items[i], AFTER(construct->gate));
  }
  Expanded expanded = expand_callee(&place, callee, (Wires){passed, operands.count});
  const char **waits = lowering_allocate(lowering, construct->output_count + 1, sizeof *waits);
  if (lowering->status) {
    return;
  }
  int wait_count = 0;
  waits[wait_count++] = expanded.done;
  for (int i = 0; i < construct->output_count; i++) {
    Wire result = expanded.results[i];
    lowered_define(&place, construct->outputs[i], OP_Identity, result.dtype, WIRES(result),
                   AFTER(expanded.done), NO_ATTRS);
    if (callee->runs_all_effects) {
      waits[wait_count++] = construct->outputs[i]->name;
    }
  }
  lowered_define(&place, construct->done, OP_NoOp, DTYPE_INVALID, NO_WIRES,
                 (Controls){waits, wait_count}, NO_ATTRS);
}

/* Gives the true side of a Switch, and leaves the false one in `*wire`. */
static Wire split_off(const Place *place, Wire *wire, Wire predicate) {
  Lowering *lowering = place->lowering;
  DType dtype = wire->dtype;
  const GraphNode *node =
      lowered_node(place, OP_Switch, dtype, WIRES(*wire, predicate), NO_CONTROLS, NO_ATTRS);
  *wire = wire_to(lowering, node, 0, "output_false", 0, dtype);
  return wire_to(lowering, node, 1, "output_true", 0, dtype);
}

/* Whether `arm` is the one to run, given that no earlier one is. */
static Wire emit_choice(const Construct *construct, int arm) {
  const Place *place = &construct->place;
  Wire selector = construct->inputs.items[0];
  if (construct->gate) {
    selector = lowered_identity(place, selector, AFTER(construct->gate));
  }
  if (construct->op == OP_If) {
    return lowered_predicate(construct, place, selector);
  }
  return lowered_op(place, OP_Equal, DTYPE_INT32, WIRES(selector, lowered_int32(place, arm)));
}

/* `taken` holds the operands and then a value that is live only in this arm. Sets `given` to the
 * results and then a value that is live once the arm is done. */
static void lower_arm(const Construct *construct, int arm, const Wire *taken, Wire *given) {
  Lowering *lowering = construct->place.lowering;
  int count = construct->inputs.count - 1;
  Place place = construct->place;
  if (construct->op == OP_If) {
    place.prefix = name_at(&place, arm == 0 ? "then" : "else");
  } else {
    lowering_check(
        lowering, arena_format(&lowering->scratch, &place.prefix, "%s/case_%d", place.prefix, arm));
  }
  place.is_nested = true;
  Wire pivot = lowered_identity(&place, taken[count], NO_CONTROLS);
  place.pivot = wire_node(lowering, pivot);
  Expanded expanded = expand_callee(&place, &construct->callees[arm], (Wires){taken, count});
  for (int i = 0; !lowering->status && i <= construct->output_count; i++) {
    given[i] = i < construct->output_count ? expanded.results[i] : pivot;
    if (expanded.done) {
      given[i] = lowered_identity(&place, given[i], AFTER(expanded.done));
    }
  }
}

static void merge_arms(const Construct *construct, Wire *const *given) {
  int arm_count = construct->callee_count;
  Wire *inputs = lowering_allocate(construct->place.lowering, arm_count, sizeof *inputs);
  for (int i = 0; inputs && i <= construct->output_count; i++) {
    for (int arm = 0; arm < arm_count; arm++) {
      inputs[arm] = given[arm_count - 1 - arm][i]; /* The false side first, as tf.cond has it. */
    }
    GraphNode *node = i < construct->output_count ? construct->outputs[i] : construct->done;
    lowered_define(&construct->place, node, OP_Merge, inputs[0].dtype, (Wires){inputs, arm_count},
                   NO_CONTROLS, ATTRS(attr_int("N", arm_count)));
  }
}

static void lower_branch(const Construct *construct) {
  Lowering *lowering = construct->place.lowering;
  int count = construct->inputs.count - 1;
  int arm_count = construct->callee_count;
  Wire *rest = lowering_allocate(lowering, count + 1, sizeof *rest);
  Wire *taken = lowering_allocate(lowering, count + 1, sizeof *taken);
  Wire **given = lowering_allocate(lowering, arm_count, sizeof *given);
  for (int arm = 0; arm < arm_count && !lowering->status; arm++) {
    bool is_last = arm == arm_count - 1;
    Wire choice = is_last ? (Wire){0} : emit_choice(construct, arm);
    for (int i = 0; i <= count && !is_last; i++) {
      if (arm == 0) {
        rest[i] = i < count ? construct->inputs.items[i + 1] : choice;
      }
      taken[i] = split_off(&construct->place, &rest[i], choice);
    }
    given[arm] = lowering_allocate(lowering, construct->output_count + 1, sizeof(Wire));
    lower_arm(construct, arm, is_last ? rest : taken, given[arm]);
  }
  merge_arms(construct, given);
}

void construct_lower(const Construct *construct) {
  Wires inputs = construct->inputs;
  if (construct->op == OP_While || construct->op == OP_For) {
    lower_loop(construct);
  } else if (construct->op == OP_StatefulPartitionedCall) {
    lower_call(construct, inputs);
  } else if (construct->callee_count == 1) {
    lower_call(construct, (Wires){inputs.items + 1, inputs.count - 1});
  } else {
    lower_branch(construct);
  }
}
