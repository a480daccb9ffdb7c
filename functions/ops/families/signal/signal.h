/* What the shape rules and the kernels of signal ops share. */
#ifndef WHORL_FUNCTIONS_OPS_FAMILIES_SIGNAL_SIGNAL_H
#define WHORL_FUNCTIONS_OPS_FAMILIES_SIGNAL_SIGNAL_H

#include "functions/ops/op.h"

typedef struct {
  int axes; /* How many of the last axes are transformed. */
  bool is_inverse;
  bool is_real; /* The signal is real, and its spectrum keeps half of the last axis. */
} FourierKind;

FourierKind fourier_kind(Op op);

/* The length to which a spectrogram pads each window: the next power of two. */
int64_t spectrogram_fft_length(int64_t window_size);

#endif
