/* The front end of speech models: WAV files, spectrograms, and mel-frequency cepstra. */
#include <math.h>

#include "executor/kernel.h"
#include "executor/kernels/signal/fft.h"
#include "functions/ops/families/signal/signal.h"

enum {
  TAG_SIZE = 4,
  CHUNK_HEADER_SIZE = 8,
  RIFF_HEADER_SIZE = 12,
  FORMAT_PCM = 1,
  SAMPLE_BITS = 16,
};

/* The start of a "fmt " chunk, as it stands in the file. */
typedef struct {
  uint16_t format;
  uint16_t channels;
  uint32_t sample_rate;
  uint32_t bytes_per_second;
  uint16_t bytes_per_frame;
  uint16_t sample_bits;
} WavFormat;

/* The content of the first chunk with this tag; its data is NULL if there is no whole one. */
static Bytes find_chunk(Bytes file, const char *tag) {
  for (size_t at = RIFF_HEADER_SIZE; at + CHUNK_HEADER_SIZE <= file.size;) {
    uint32_t size;
    memcpy(&size, file.data + at + TAG_SIZE, sizeof size);
    if (memcmp(file.data + at, tag, TAG_SIZE) == 0 && size <= file.size - at - CHUNK_HEADER_SIZE) {
      return (Bytes){file.data + at + CHUNK_HEADER_SIZE, size};
    }
    at += CHUNK_HEADER_SIZE + (size_t)size + size % 2;
  }
  return (Bytes){NULL, 0};
}

static Status parse_wav(Bytes file, WavFormat *out_format, Bytes *out_samples) {
  if (file.size < RIFF_HEADER_SIZE || memcmp(file.data, "RIFF", TAG_SIZE) != 0 ||
      memcmp(file.data + CHUNK_HEADER_SIZE, "WAVE", TAG_SIZE) != 0) {
    return status_invalid("the contents are not those of a WAV file");
  }
  Bytes format = find_chunk(file, "fmt ");
  *out_samples = find_chunk(file, "data");
  if (format.size < sizeof *out_format || !out_samples->data) {
    return status_invalid("the WAV file is cut short, or lacks its format or its data");
  }
  memcpy(out_format, format.data, sizeof *out_format);
  if (out_format->format != FORMAT_PCM || out_format->sample_bits != SAMPLE_BITS ||
      out_format->channels == 0) {
    return status_invalid("the WAV file must hold 16-bit PCM, but has format %d, %d bits and %d "
                          "channels",
                          out_format->format, out_format->sample_bits, out_format->channels);
  }
  return STATUS_OK;
}

/* Samples that are asked for but missing are silent, and missing channels repeat the last. */
static Status run_decode_wav(KernelCall *call) {
  WavFormat format = {0};
  Bytes samples = {0};
  TRY(parse_wav(string_bytes(tensor_object(call->inputs[0], 0)), &format, &samples));
  int64_t frames = (int64_t)(samples.size / sizeof(int16_t) / format.channels);
  Shape shape = call->types[0].shape;
  shape.dims[0] = shape.dims[0] == UNKNOWN ? frames : shape.dims[0];
  shape.dims[1] = shape.dims[1] == UNKNOWN ? format.channels : shape.dims[1];
  TRY(tensor_create_zeroed(DTYPE_FLOAT32, &shape, &call->outputs[0]));
  float *audio = call->outputs[0]->data;
  for (int64_t frame = 0; frame < frames && frame < shape.dims[0]; frame++) {
    for (int64_t channel = 0; channel < shape.dims[1]; channel++) {
      int64_t stored = channel < format.channels ? channel : format.channels - 1;
      int16_t sample;
      memcpy(&sample, samples.data + (frame * format.channels + stored) * sizeof sample,
             sizeof sample);
      *audio++ = (float)sample / -(float)INT16_MIN;
    }
  }
  return tensor_create_scalar(DTYPE_INT32, (int32_t)format.sample_rate, &call->outputs[1]);
}

/* `scratch` has room for two signals and for the transform's own. */
static void fill_spectrogram(KernelCall *call, const Fft *fft, Complex *scratch) {
  int64_t window_size = attrs_int(call->node->attrs, "window_size");
  int64_t stride = attrs_int(call->node->attrs, "stride");
  bool is_squared = attrs_bool(call->node->attrs, "magnitude_squared");
  const int64_t *dims = call->outputs[0]->shape.dims;
  Complex *hann = scratch;
  Complex *line = scratch + fft->length;
  for (int64_t i = 0; i < window_size; i++) {
    hann[i].re = 0.5 - 0.5 * cos(2 * M_PI * (double)i / (double)window_size);
  }
  float *output = call->outputs[0]->data;
  for (int64_t row = 0; row < dims[0] * dims[1]; row++) {
    const float *audio =
        tensor_at(call->inputs[0], row % dims[1] * stride * dims[0] + row / dims[1]);
    for (int64_t i = 0; i < fft->length; i++) {
      line[i].re = i < window_size ? audio[i * dims[0]] * hann[i].re : 0;
    }
    fft_forward_real(fft, line, line + fft->length);
    for (int64_t bin = 0; bin < dims[2]; bin++) {
      float power = (float)(line[bin].re * line[bin].re + line[bin].im * line[bin].im);
      *output++ = is_squared ? power : sqrtf(power);
    }
  }
}

static Status run_spectrogram(KernelCall *call) {
  TRY(kernel_output(call, 0));
  if (call->outputs[0]->count == 0) {
    return STATUS_OK;
  }
  Fft fft;
  TRY(fft_plan(spectrogram_fft_length(attrs_int(call->node->attrs, "window_size")), true, &fft));
  Tensor *scratch = NULL;
  Status status =
      tensor_create(DTYPE_COMPLEX128, &SHAPE(2 * fft.length + fft.scratch_count), &scratch);
  if (!status) {
    fill_spectrogram(call, &fft, scratch->data);
  }
  tensor_release(scratch);
  tensor_release(fft.storage);
  return status;
}

/* Triangular filters, evenly spaced in mels. Each bin is shared between the two that overlap it. */
typedef struct {
  int64_t band_count;
  int64_t first_bin;
  int64_t end_bin;
  double *positions; /* For each bin: where it lies, in bands, the first band's peak being 1. */
  double *energies;  /* For each band, with a spare one at each end. */
  double *cosines;   /* [coefficient, band] */
} Filterbank;

static double mels(double hertz) {
  return 1127 * log1p(hertz / 700);
}

static Status place_bins(const KernelCall *call, Filterbank *bank) {
  double lower = attrs_float(call->node->attrs, "lower_frequency_limit");
  double upper = attrs_float(call->node->attrs, "upper_frequency_limit");
  int64_t bin_count = call->inputs[0]->shape.dims[2];
  double sample_rate = tensor_get_real(call->inputs[1], 0);
  double bin_width = 0.5 * sample_rate / (double)(bin_count - 1);
  if (bin_count < 2 || sample_rate <= 0 || upper / bin_width >= (double)bin_count) {
    return status_invalid("%lld bins at a sample rate of %g do not reach %g Hz",
                          (long long)bin_count, sample_rate, upper);
  }
  bank->first_bin = (int64_t)(1.5 + lower / bin_width);
  bank->end_bin = (int64_t)(upper / bin_width) + 1;
  double spacing = (mels(upper) - mels(lower)) / (double)(bank->band_count + 1);
  for (int64_t bin = bank->first_bin; bin < bank->end_bin; bin++) {
    double position = (mels((double)bin * bin_width) - mels(lower)) / spacing;
    bank->positions[bin] = fmin(fmax(position, 0), (double)bank->band_count + 1);
  }
  return STATUS_OK;
}

static void find_log_energies(const Filterbank *bank, const float *powers) {
  const double least_energy = 1e-12;
  memset(bank->energies, 0, (size_t)(bank->band_count + 2) * sizeof *bank->energies);
  for (int64_t bin = bank->first_bin; bin < bank->end_bin; bin++) {
    int64_t below = (int64_t)bank->positions[bin];
    below -= below > bank->band_count;
    double magnitude = sqrt((double)powers[bin]);
    double upper_share = magnitude * (bank->positions[bin] - (double)below);
    bank->energies[below] += magnitude - upper_share;
    bank->energies[below + 1] += upper_share;
  }
  for (int64_t band = 1; band <= bank->band_count; band++) {
    bank->energies[band] =
        log(bank->energies[band] < least_energy ? least_energy : bank->energies[band]);
  }
}

static Status fill_cepstra(KernelCall *call, Filterbank *bank) {
  TRY(place_bins(call, bank));
  const Tensor *spectrogram = call->inputs[0];
  int64_t bands = bank->band_count;
  int64_t coefficients = call->outputs[0]->shape.dims[2];
  for (int64_t k = 0; k < coefficients; k++) {
    for (int64_t band = 0; band < bands; band++) {
      double angle = M_PI * (double)k * ((double)band + 0.5) / (double)bands;
      bank->cosines[k * bands + band] = sqrt(2 / (double)bands) * cos(angle);
    }
  }
  float *output = call->outputs[0]->data;
  for (int64_t at = 0; at < spectrogram->count; at += spectrogram->shape.dims[2]) {
    find_log_energies(bank, tensor_at(spectrogram, at));
    for (int64_t k = 0; k < coefficients; k++) {
      double sum = 0;
      for (int64_t band = 0; band < bands; band++) {
        sum += bank->cosines[k * bands + band] * bank->energies[band + 1];
      }
      *output++ = (float)sum;
    }
  }
  return STATUS_OK;
}

static Status run_mfcc(KernelCall *call) {
  TRY(kernel_output(call, 0));
  if (call->outputs[0]->count == 0) {
    return STATUS_OK;
  }
  Filterbank bank = {attrs_int(call->node->attrs, "filterbank_channel_count")};
  int64_t bins = call->inputs[0]->shape.dims[2];
  int64_t cosine_count = call->outputs[0]->shape.dims[2] * bank.band_count;
  Tensor *scratch = NULL;
  TRY(tensor_create(DTYPE_FLOAT64, &SHAPE(bins + cosine_count + bank.band_count + 2), &scratch));
  bank.positions = scratch->data;
  bank.cosines = bank.positions + bins;
  bank.energies = bank.cosines + cosine_count;
  Status status = fill_cepstra(call, &bank);
  tensor_release(scratch);
  return status;
}

const Kernel audio_kernels[] = {
    {OP_DecodeWav, run_decode_wav},
    {OP_AudioSpectrogram, run_spectrogram},
    {OP_Mfcc, run_mfcc},
    {0},
};
