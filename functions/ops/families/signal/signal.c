/* Shape rules of audio ops and Fourier transforms. */
#include "functions/ops/families/signal/signal.h"

#include <inttypes.h>

#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

/* Fails unless an integer attribute is at least `least` and fits 32 bits, as in TensorFlow. */
static Status read_count(const Inference *inference, const char *name, int64_t least,
                         int64_t *out_count) {
  *out_count = attrs_int(inference->node->attrs, name);
  if (*out_count < least || *out_count > INT32_MAX) {
    return status_invalid("%s must be from %" PRId64 " to %d, but is %" PRId64, name, least,
                          INT32_MAX, *out_count);
  }
  return STATUS_OK;
}

Status infer_decode_wav(Inference *inference) {
  int64_t samples = 0;
  int64_t channels = 0;
  TRY(input_require_rank(inference, 0, 0));
  TRY(read_count(inference, "desired_samples", UNKNOWN, &samples));
  TRY(read_count(inference, "desired_channels", UNKNOWN, &channels));
  inference->outputs[0].shape = SHAPE(samples, channels);
  inference->outputs[1].shape = SHAPE_SCALAR;
  return STATUS_OK;
}

int64_t spectrogram_fft_length(int64_t window_size) {
  int64_t length = 1;
  while (length < window_size) {
    length *= 2;
  }
  return length;
}

Status infer_spectrogram(Inference *inference) {
  Shape audio;
  int64_t window = 0;
  int64_t stride = 0;
  TRY(input_shape_of_rank(inference, 0, 2, &audio));
  TRY(read_count(inference, "window_size", 2, &window));
  TRY(read_count(inference, "stride", 1, &stride));
  int64_t frames = UNKNOWN;
  if (audio.dims[0] != UNKNOWN) {
    frames = audio.dims[0] < window ? 0 : 1 + (audio.dims[0] - window) / stride;
  }
  inference->outputs[0].shape =
      SHAPE(audio.dims[1], frames, spectrogram_fft_length(window) / 2 + 1);
  return STATUS_OK;
}

Status infer_mfcc(Inference *inference) {
  Shape spectrogram;
  int64_t bands = 0;
  int64_t coefficients = 0;
  TRY(input_shape_of_rank(inference, 0, 3, &spectrogram));
  TRY(input_require_rank(inference, 1, 0));
  TRY(read_count(inference, "filterbank_channel_count", 1, &bands));
  TRY(read_count(inference, "dct_coefficient_count", 1, &coefficients));
  if (coefficients > bands) {
    return status_invalid("%" PRId64 " filterbank channels cannot give %" PRId64 " coefficients",
                          bands, coefficients);
  }
  float lower = attrs_float(inference->node->attrs, "lower_frequency_limit");
  float upper = attrs_float(inference->node->attrs, "upper_frequency_limit");
  if (!(lower >= 0 && upper > lower)) {
    return status_invalid("%g to %g Hz is no range of frequencies", lower, upper);
  }
  inference->outputs[0].shape = SHAPE(spectrogram.dims[0], spectrogram.dims[1], coefficients);
  return STATUS_OK;
}

FourierKind fourier_kind(Op op) {
  static const Op ops[][4] = {{OP_FFT, OP_IFFT, OP_RFFT, OP_IRFFT},
                              {OP_FFT2D, OP_IFFT2D, OP_RFFT2D, OP_IRFFT2D},
                              {OP_FFT3D, OP_IFFT3D, OP_RFFT3D, OP_IRFFT3D}};
  for (int row = 0; row < COUNT_OF(ops); row++) {
    for (int column = 0; column < COUNT_OF(ops[row]); column++) {
      if (ops[row][column] == op) {
        return (FourierKind){row + 1, column % 2 == 1, column >= 2};
      }
    }
  }
  return (FourierKind){0};
}

static Status apply_fft_length(Inference *inference, FourierKind kind, Shape *shape) {
  Integers lengths;
  TRY(input_vector(inference, 1, &lengths));
  if (!sizes_agree(lengths.count, kind.axes)) {
    return status_invalid("fft_length must have %d elements, but has %d", kind.axes, lengths.count);
  }
  for (int i = 0; i < kind.axes; i++) {
    if (i < lengths.count && lengths.known[i] && lengths.values[i] < 0) {
      return status_invalid("fft_length is negative: %" PRId64, lengths.values[i]);
    }
    int64_t length = integers_size(&lengths, i);
    bool is_halved = !kind.is_inverse && i == kind.axes - 1 && length > 0;
    if (shape->rank != UNKNOWN) {
      shape->dims[shape->rank - kind.axes + i] = is_halved ? length / 2 + 1 : length;
    }
  }
  return STATUS_OK;
}

Status infer_fourier(Inference *inference) {
  FourierKind kind = fourier_kind(inference->node->op);
  DType spectrum = attrs_type(inference->node->attrs, "Tcomplex");
  if (!dtype_is_complex(spectrum)) {
    return status_invalid("a spectrum must be complex, not %s", dtype_name(spectrum));
  }
  TRY(input_require_rank_at_least(inference, 0, kind.axes));
  inference->outputs[0].shape = *input_shape(inference, 0);
  return kind.is_real ? apply_fft_length(inference, kind, &inference->outputs[0].shape) : STATUS_OK;
}
