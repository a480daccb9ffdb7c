/* Non-maximum suppression: picks the best boxes that do not overlap better ones too much.
 *
 * Candidates wait in a heap by score. The best is compared with the boxes picked since it was last
 * looked at. In the soft variant an overlap only lowers its score, and it goes back to the heap. */
#include <math.h>
#include <stdlib.h>

#include "executor/kernel.h"
#include "functions/support/containers/heap.h"

enum { BOXES, SCORES, MOST, BOX_SIZE = 4 };

typedef struct {
  float score;
  int32_t box;
  int32_t compared; /* How many of the picked boxes it has been compared with. */
  int32_t label;
} Candidate;

typedef struct {
  const float *boxes;
  int64_t box_stride;
  const float *scores;
  int64_t score_stride;
  int64_t count;
  int64_t most;
  float overlap_limit;
  float least_score;
  float sigma; /* Above zero for the soft variant. */
  int32_t label;
} Search;

/* The area that two boxes share, as a fraction of what they cover. Corners come in any order. */
static float overlap(const float *a, const float *b) {
  float shared = 1;
  float a_area = 1;
  float b_area = 1;
  for (int axis = 0; axis < 2; axis++) {
    float a_low = fminf(a[axis], a[axis + 2]);
    float b_low = fminf(b[axis], b[axis + 2]);
    float a_high = fmaxf(a[axis], a[axis + 2]);
    float b_high = fmaxf(b[axis], b[axis + 2]);
    shared *= fmaxf(fminf(a_high, b_high) - fmaxf(a_low, b_low), 0);
    a_area *= a_high - a_low;
    b_area *= b_high - b_low;
  }
  return a_area > 0 && b_area > 0 ? shared / (a_area + b_area - shared) : 0;
}

static bool precedes(const void *left, const void *right) {
  const Candidate *a = left;
  const Candidate *b = right;
  if (a->score != b->score) {
    return a->score > b->score;
  }
  return a->label != b->label ? a->label < b->label : a->box < b->box;
}

static void sift_down(Candidate *heap, int64_t count, int64_t position) {
  Candidate moving = heap[position];
  heap_sift_down(heap, sizeof moving, count, position, &moving, precedes);
}

/* Lowers a candidate's score for its overlaps, and returns whether it is still one. */
static bool survives(const Search *search, Candidate *candidate, const Candidate *picked,
                     int64_t picked_count) {
  const float *box = search->boxes + candidate->box * search->box_stride;
  for (int64_t i = picked_count - 1; i >= candidate->compared; i--) {
    float fraction = overlap(box, search->boxes + picked[i].box * search->box_stride);
    if (search->sigma > 0) {
      candidate->score *= expf(-0.5F / search->sigma * fraction * fraction);
    } else if (fraction > search->overlap_limit) {
      return false;
    }
  }
  candidate->compared = (int32_t)picked_count;
  return candidate->score > search->least_score;
}

/* `heap` has room for every box. Returns how many were picked. */
static int64_t pick_boxes(const Search *search, Candidate *heap, Candidate *picked) {
  int64_t waiting = 0;
  for (int64_t box = 0; box < search->count; box++) {
    float score = search->scores[box * search->score_stride];
    if (score > search->least_score) {
      heap[waiting++] = (Candidate){score, (int32_t)box, 0, search->label};
    }
  }
  for (int64_t position = waiting / 2 - 1; position >= 0; position--) {
    sift_down(heap, waiting, position);
  }
  int64_t count = 0;
  while (waiting > 0 && count < search->most) {
    float score = heap[0].score;
    bool stays = survives(search, &heap[0], picked, count);
    if (stays && heap[0].score == score) {
      picked[count++] = heap[0];
      stays = false;
    }
    if (!stays) {
      heap[0] = heap[--waiting];
    }
    sift_down(heap, waiting, 0);
  }
  return count;
}

static float optional_input(const KernelCall *call, int input, float fallback) {
  return input < call->node->input_count ? (float)tensor_get_real(call->inputs[input], 0)
                                         : fallback;
}

/* Reads the limits, of which those on overlaps and scores start at input `first`. */
static Status read_limits(const KernelCall *call, int first, Search *search) {
  search->most = tensor_get_integer(call->inputs[MOST], 0);
  search->overlap_limit =
      optional_input(call, first, attrs_float(call->node->attrs, "iou_threshold"));
  search->least_score = optional_input(call, first + 1, -INFINITY);
  search->sigma = optional_input(call, first + 2, 0);
  if (!(search->overlap_limit >= 0 && search->overlap_limit <= 1)) {
    return status_invalid("iou_threshold must be from 0 to 1, but is %g", search->overlap_limit);
  }
  if (search->most < 0 || !(search->sigma >= 0) || search->count > INT32_MAX) {
    return status_invalid("max_output_size or soft_nms_sigma is negative, or there are too many "
                          "boxes");
  }
  return STATUS_OK;
}

static Status create_candidates(int64_t count, Tensor **out_tensor) {
  return tensor_create(DTYPE_INT32, &SHAPE(count, sizeof(Candidate) / sizeof(int32_t)), out_tensor);
}

static Status write_picked(KernelCall *call, const Candidate *picked, int64_t count) {
  int output_count = call->node->output_count;
  Shape shape = shape_is_known(&call->types[0].shape) ? call->types[0].shape : SHAPE(count);
  TRY(tensor_create_zeroed(DTYPE_INT32, &shape, &call->outputs[0]));
  bool gives_scores = call->node->op == OP_NonMaxSuppressionV5;
  TRY(gives_scores ? tensor_create_zeroed(DTYPE_FLOAT32, &shape, &call->outputs[1]) : STATUS_OK);
  for (int64_t i = 0; i < count; i++) {
    tensor_set_integer(call->outputs[0], i, picked[i].box);
    if (gives_scores) {
      tensor_set_real(call->outputs[1], i, picked[i].score);
    }
  }
  return output_count > 1
             ? tensor_create_scalar(DTYPE_INT32, (double)count, &call->outputs[output_count - 1])
             : STATUS_OK;
}

static Status run_suppression(KernelCall *call) {
  const Tensor *scores = call->inputs[SCORES];
  if (scores->dtype != DTYPE_FLOAT32) {
    return kernel_unsupported(call, scores->dtype);
  }
  Search search = {call->inputs[BOXES]->data, BOX_SIZE, scores->data, 1, scores->count};
  TRY(read_limits(call, MOST + 1, &search));
  Tensor *scratch = NULL;
  TRY(create_candidates(2 * search.count, &scratch));
  Candidate *heap = scratch->data;
  Candidate *picked = heap + search.count;
  Status status = write_picked(call, picked, pick_boxes(&search, heap, picked));
  tensor_release(scratch);
  return status;
}

static int compare_candidates(const void *left, const void *right) {
  return precedes(right, left) - precedes(left, right);
}

/* Suppresses within each class of one image, and keeps the best of all that is left. */
static void combine_classes(KernelCall *call, Search search, int64_t image, Candidate *heap) {
  const int64_t classes = search.score_stride;
  const float *boxes = tensor_at(call->inputs[BOXES], image * search.count * search.box_stride);
  int64_t class_step = search.box_stride == BOX_SIZE ? 0 : BOX_SIZE;
  Candidate *picked = heap + search.count;
  int64_t count = 0;
  for (search.label = 0; search.label < classes; search.label++) {
    search.boxes = boxes + search.label * class_step;
    search.scores = tensor_at(call->inputs[SCORES], image * search.count * classes + search.label);
    count += pick_boxes(&search, heap, picked + count);
  }
  qsort(picked, (size_t)count, sizeof *picked, compare_candidates);
  int64_t room = call->outputs[1]->shape.dims[1];
  count = count < room ? count : room;
  bool clips = attrs_bool(call->node->attrs, "clip_boxes");
  for (int64_t i = 0; i < count; i++) {
    const float *box = boxes + picked[i].box * search.box_stride + picked[i].label * class_step;
    float *target = tensor_at(call->outputs[0], (image * room + i) * BOX_SIZE);
    for (int corner = 0; corner < BOX_SIZE; corner++) {
      target[corner] = clips ? fmaxf(fminf(box[corner], 1), 0) : box[corner];
    }
    tensor_set_real(call->outputs[1], image * room + i, picked[i].score);
    tensor_set_real(call->outputs[2], image * room + i, picked[i].label);
  }
  tensor_set_integer(call->outputs[3], image, count);
}

static Status run_combined_suppression(KernelCall *call) {
  for (int i = 0; i < call->node->output_count; i++) {
    TRY(tensor_create_zeroed(call->types[i].dtype, &call->types[i].shape, &call->outputs[i]));
  }
  const Tensor *scores = call->inputs[SCORES];
  if (scores->count == 0) {
    return STATUS_OK;
  }
  const int64_t *dims = scores->shape.dims;
  Search search = {.box_stride = call->inputs[BOXES]->shape.dims[2] * BOX_SIZE,
                   .score_stride = dims[2],
                   .count = dims[1]};
  TRY(read_limits(call, MOST + 2, &search));
  Tensor *scratch = NULL;
  TRY(create_candidates(dims[1] + dims[2] * (search.most < dims[1] ? search.most : dims[1]),
                        &scratch));
  for (int64_t image = 0; image < dims[0]; image++) {
    combine_classes(call, search, image, scratch->data);
  }
  tensor_release(scratch);
  return STATUS_OK;
}

const Kernel suppression_kernels[] = {
    {OP_NonMaxSuppression, run_suppression},
    {OP_NonMaxSuppressionV2, run_suppression, NULL, KERNEL_WIDENS_HALVES},
    {OP_NonMaxSuppressionV3, run_suppression, NULL, KERNEL_WIDENS_HALVES},
    {OP_NonMaxSuppressionV4, run_suppression, NULL, KERNEL_WIDENS_HALVES},
    {OP_NonMaxSuppressionV5, run_suppression, NULL, KERNEL_WIDENS_HALVES},
    {OP_CombinedNonMaxSuppression, run_combined_suppression},
    {0},
};
