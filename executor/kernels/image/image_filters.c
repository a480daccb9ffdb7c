/* The weight that each filter gives to a pixel, by its distance. */
#include "executor/kernels/image/image_filters.h"

#include <math.h>
#include <strings.h>

static float weigh_lanczos(float distance, float radius) {
  float angle = (float)M_PI * distance;
  return distance <= 1e-3F ? 1 : radius * sinf(angle) * sinf(angle / radius) / (angle * angle);
}

static float weigh_gaussian(float distance, float radius) {
  float deviations = 3 * distance / radius;
  return distance < radius ? expf(-deviations * deviations / 2) : 0;
}

static float weigh_box(float distance, float radius) {
  return distance < radius ? 1 : 0.5F;
}

static float weigh_triangle(float distance, float radius) {
  return radius - distance;
}

/* Mitchell and Netravali's family of cubics. */
static float weigh_cubic(float x, float b, float c) {
  if (x < 1) {
    return ((2 - 1.5F * b - c) * x + 2 * b + c - 3) * x * x + 1 - b / 3;
  }
  return (((-b / 6 - c) * x + b + 5 * c) * x - 2 * b - 8 * c) * x + 4 * b / 3 + 4 * c;
}

static float weigh_keys(float distance, float radius) {
  return distance < radius ? weigh_cubic(distance, 0, 0.5F) : 0;
}

static float weigh_mitchell(float distance, float radius) {
  return distance < radius ? weigh_cubic(distance, 1.0F / 3, 1.0F / 3) : 0;
}

static const ImageFilter filters[] = {
    {"lanczos1", 1, weigh_lanczos}, {"lanczos3", 3, weigh_lanczos},
    {"lanczos5", 5, weigh_lanczos}, {"gaussian", 1.5F, weigh_gaussian},
    {"box", 0.5F, weigh_box},       {"triangle", 1, weigh_triangle},
    {"keyscubic", 2, weigh_keys},   {"mitchellcubic", 2, weigh_mitchell},
};

Status image_filter_find(const char *name, const ImageFilter **out_filter) {
  for (int position = 0; position < COUNT_OF(filters); position++) {
    if (strcasecmp(name, filters[position].name) == 0) {
      *out_filter = &filters[position];
      return STATUS_OK;
    }
  }
  return status_invalid("there is no kernel type '%s'", name);
}
