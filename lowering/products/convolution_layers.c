/* Gathers a convolution and the steps round it into one _ConvolutionLayer:
 *
 *   Relu((Conv2D(Pad(x), w) + b - mean) * k + beta)
 *
 * becomes Relu((conv(x, w) + shift) * scale + bias), with one number for each channel in each of
 * those three. That covers biases and batch normalisation however they were written. Only sums are
 * regrouped: moving the product across one would cancel digits. The vectors are ordinary values, so
 * they fold if they are constant and follow the variables if they are not. */
#include <math.h>
#include <string.h>

#include "lowering/passes/passes.h"
#include "lowering/products/loop_products.h"

enum { RANK = 4, MOST_STEPS = 12 };

typedef struct {
  const Node *convolution;
  const Node *pad; /* Or NULL. */
  const Node *steps[MOST_STEPS];
  int step_count;
} Layer;

static bool is_plain(const Node *node) {
  return !node->problem && !node->pinned;
}

static int64_t channels_of(const Node *node) {
  return shape_dim(&node->types[0].shape, -1);
}

static bool starts_layer(const Node *node) {
  return (node->op == OP_Conv2D || node->op == OP_DepthwiseConv2dNative) && is_plain(node) &&
         node->types[0].dtype == DTYPE_FLOAT32 && shape_count(value_shape(node->inputs[1])) > 0 &&
         strcmp(attrs_string(node->attrs, "data_format"), "NHWC") == 0;
}

/* Whether `pad` puts constant numbers of zeros round the height and the width alone. */
static bool pads_space(const Node *pad) {
  const Tensor *amounts = pad->op == OP_Pad ? value_constant(pad->inputs[1]) : NULL;
  if (!amounts || amounts->count != 2 * (int64_t)RANK || !is_plain(pad)) {
    return false;
  }
  for (int i = 0; i < 2 * RANK; i++) {
    int64_t amount = tensor_get_integer(amounts, i);
    bool is_spatial = i / 2 == 1 || i / 2 == 2;
    if (amount < 0 || amount > (is_spatial ? INT16_MAX : 0)) {
      return false;
    }
  }
  return true;
}

static bool is_rectifier(const Node *node) {
  return node->op == OP_Relu || node->op == OP_Relu6;
}

/* The input of a sum or a product that does not come from `before`. */
static Value other_operand(const Node *step, const Node *before) {
  return step->inputs[step->inputs[0].node == before];
}

static bool continues_layer(const Node *step, const Node *before) {
  if (!is_plain(step) || step->output_count != 1 || channels_of(step) != channels_of(before) ||
      step->types[0].shape.rank < 1) {
    return false;
  }
  if (is_rectifier(step) || op_has(step->op, RESHAPES)) {
    return true;
  }
  if (step->op != OP_AddV2 && step->op != OP_Mul &&
      !(step->op == OP_Sub && step->inputs[0].node == before)) {
    return false;
  }
  const Shape *vector = value_shape(other_operand(step, before));
  return vector->rank >= 1 && vector->rank <= before->types[0].shape.rank &&
         shape_dim(vector, -1) == channels_of(before) && shape_count(vector) == channels_of(before);
}

/* Returns the node that the layer replaces, or NULL if there is nothing to gather. */
static const Node *find_layer(const Node *convolution, const Uses *uses, Layer *layer) {
  const Node *source = convolution->inputs[0].node;
  *layer = (Layer){convolution};
  if (strcmp(attrs_string(convolution->attrs, "padding"), "VALID") == 0 && pads_space(source)) {
    layer->pad = source;
  }
  const Node *last = convolution;
  int products = 0;
  for (int count = 0; count < MOST_STEPS && !is_rectifier(last); count++) {
    const Node *step = uses[last->id].last;
    if (uses[last->id].count != 1 || !step || !continues_layer(step, last) ||
        (step->op == OP_Mul && products++ > 0)) {
      break;
    }
    layer->steps[count] = last = step;
    layer->step_count = op_has(step->op, RESHAPES) ? layer->step_count : count + 1;
  }
  if (layer->step_count > 0) {
    return layer->steps[layer->step_count - 1];
  }
  return layer->pad ? convolution : NULL;
}

/* Each is "none" until a step needs it. */
typedef struct {
  Value scale;
  Value bias;
  Value shift;
} Affine;

static void take_step(Builder *builder, Affine *affine, Op op, Value operand) {
  Value vector = build_reshape(builder, operand, INT32_VECTOR(builder, -1));
  if (op == OP_Mul) {
    *affine = (Affine){.scale = vector, .shift = affine->bias};
  } else if (affine->bias.node) {
    affine->bias = build_binary(builder, op, affine->bias, vector);
  } else {
    affine->bias = op == OP_Sub ? build_unary(builder, OP_Neg, vector) : vector;
  }
}

static Affine build_affine(Rewriter *rewriter, const Layer *layer) {
  Builder *builder = rewriter->builder;
  Affine affine = {0};
  const Node *before = layer->convolution;
  for (int i = 0; i < layer->step_count; before = layer->steps[i++]) {
    const Node *step = layer->steps[i];
    if (!is_rectifier(step) && !op_has(step->op, RESHAPES)) {
      builder->origin = step->origin;
      take_step(builder, &affine, step->op, rewriter_get(rewriter, other_operand(step, before)));
    }
  }
  Value nothing = build_vector(builder, DTYPE_FLOAT32, (const int64_t[]){0}, 0);
  return (Affine){affine.scale.node ? affine.scale : nothing,
                  affine.bias.node ? affine.bias : nothing,
                  affine.shift.node ? affine.shift : nothing};
}

static Value build_layer(Rewriter *rewriter, const Layer *layer, const Node *last) {
  const Node *old = layer->convolution;
  Affine affine = build_affine(rewriter, layer);
  Value images = rewriter_get(rewriter, (layer->pad ? layer->pad : old)->inputs[0]);
  Attr padding = *attrs_find(old->attrs, "padding");
  Attr paddings = *attrs_find(old->attrs, "explicit_paddings");
  int64_t amounts[2 * RANK];
  if (layer->pad) {
    for (int i = 0; i < COUNT_OF(amounts); i++) {
      amounts[i] = tensor_get_integer(value_constant(layer->pad->inputs[1]), i);
    }
    padding = attr_string("padding", "EXPLICIT");
    paddings = attr_ints("explicit_paddings", amounts, COUNT_OF(amounts));
  }
  float ceiling = last->op == OP_Relu6 ? 6 : last->op == OP_Relu ? INFINITY : 0;
  rewriter->builder->origin = old->origin;
  return build(rewriter->builder, OP_ConvolutionLayer,
               VALUES(images, rewriter_get(rewriter, old->inputs[1]), affine.scale, affine.bias,
                      affine.shift),
               ATTRS(*attrs_find(old->attrs, "strides"), *attrs_find(old->attrs, "dilations"),
                     padding, paddings, attr_float("ceiling", ceiling),
                     attr_bool("depthwise", old->op == OP_DepthwiseConv2dNative)));
}

static bool replace_layer(Rewriter *rewriter, const Node *last, void *context) {
  const Layer *layer = ((Layer **)context)[last->id];
  if (!layer) {
    return false;
  }
  Value result = build_layer(rewriter, layer, last);
  for (int i = 0; i < layer->step_count; i++) {
    const Node *step = layer->steps[i];
    Value *inputs = op_has(step->op, RESHAPES) ? rewriter_inputs(rewriter, step) : NULL;
    if (inputs) {
      inputs[0] = result;
      rewriter->builder->origin = step->origin;
      result =
          node_output(build_like(rewriter->builder, step, (Values){inputs, step->input_count}), 0);
    }
  }
  rewriter_set(rewriter, node_output(last, 0), result);
  return true;
}

/* The layer fails where they would. */
static void release_members(Function *function, const Layer *layer) {
  function->nodes.items[layer->convolution->id]->checks = false;
  if (layer->pad) {
    function->nodes.items[layer->pad->id]->checks = false;
  }
  for (int i = 0; i < layer->step_count; i++) {
    function->nodes.items[layer->steps[i]->id]->checks = false;
  }
}

Status form_convolution_layers(Pipeline *pipeline, Function *function) {
  Arena *scratch = &pipeline->scratch;
  Layer **layers = NULL; /* By the id of the node that each replaces. */
  Uses *uses = NULL;
  bool forms_any = false;
  for (int id = 0; id < function->nodes.count; id++) {
    if (!starts_layer(function->nodes.items[id])) {
      continue;
    }
    if (!layers) {
      TRY(ARENA_NEW(scratch, &layers, function->nodes.count));
      TRY(function_uses(scratch, function, &uses));
    }
    Layer layer;
    const Node *last = find_layer(function->nodes.items[id], uses, &layer);
    if (last) {
      TRY(ARENA_COPY(scratch, &layers[last->id], &layer, 1));
      release_members(function, &layer);
      forms_any = true;
    }
  }
  pipeline->changed |= forms_any;
  return forms_any ? function_rebuild_in_place(scratch, function, replace_layer, layers)
                   : STATUS_OK;
}
