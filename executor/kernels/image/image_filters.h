/* The filters with which ScaleAndTranslate weighs the pixels around a point. */
#ifndef WHORL_EXECUTOR_KERNELS_IMAGE_IMAGE_FILTERS_H
#define WHORL_EXECUTOR_KERNELS_IMAGE_IMAGE_FILTERS_H

#include "functions/support/status.h"

typedef struct {
  const char *name;
  float radius;
  float (*weigh)(float distance, float radius); /* The distance is from 0 to the radius. */
} ImageFilter;

/* The filter of this name, in either case. */
MUST_CHECK Status image_filter_find(const char *name, const ImageFilter **out_filter);

#endif
