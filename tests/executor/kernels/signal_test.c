/* Fourier transforms and audio ops. */
#include <math.h>

#include "executor/kernels/signal/fft.h"
#include "tests/support/testing.h"

enum { LONGEST = 150 };

static Complex term_by_definition(const Complex *signal, int length, int k) {
  Complex sum = {0, 0};
  for (int i = 0; i < length; i++) {
    double angle = -2 * M_PI * (i * k % length) / length;
    sum.re += signal[i].re * cos(angle) - signal[i].im * sin(angle);
    sum.im += signal[i].re * sin(angle) + signal[i].im * cos(angle);
  }
  return sum;
}

static void check_length(Dice *dice, int length, bool is_real) {
  static Complex scratch[8 * LONGEST];
  Complex signal[LONGEST];
  Complex data[LONGEST];
  for (int i = 0; i < length; i++) {
    signal[i] = (Complex){dice_between(dice, -1, 1), is_real ? 0 : dice_between(dice, -1, 1)};
    data[i] = signal[i];
  }
  Fft fft;
  assert_ok(fft_plan(length, is_real, &fft));
  assert_true(fft.scratch_count <= COUNT_OF(scratch));
  (is_real ? fft_forward_real : fft_forward)(&fft, data, scratch);
  for (int k = 0; k < (is_real ? length / 2 + 1 : length); k++) {
    Complex term = term_by_definition(signal, length, k);
    assert_true(hypot(data[k].re - term.re, data[k].im - term.im) < 1e-12);
  }
  (is_real ? fft_inverse_real : fft_inverse)(&fft, data, scratch);
  for (int i = 0; i < length; i++) {
    assert_true(hypot(data[i].re - signal[i].re, is_real ? 0 : data[i].im - signal[i].im) < 1e-12);
  }
  tensor_release(fft.storage);
}

TEST(every_length_agrees_with_the_definition) {
  Dice dice = {3};
  for (int length = 1; length <= LONGEST; length++) {
    check_length(&dice, length, false);
    check_length(&dice, length, true);
  }
}

TEST(real_transforms_cut_and_pad) {
  assert_op(OP_RFFT, TEXTS("float32 [1,2,3,4,9]", "int32 [4]"), NO_ATTRS,
            TEXTS("complex64 [10+0j,-2+2j,-2+0j]"));
  assert_op(OP_IRFFT, TEXTS("complex64 [8+0j]", "int32 [4]"), NO_ATTRS, TEXTS("float32 [2,2,2,2]"));
  assert_op(OP_RFFT, TEXTS("float32[0,4] []", "int32 [4]"), NO_ATTRS, TEXTS("complex64[0,3] []"));
  assert_op_fails(OP_RFFT, TEXTS("float32 [1]", "int32 [-1]"), NO_ATTRS, "negative");
}

TEST(two_axes_are_transformed_in_turn) {
  const char *spectrum = "complex64 [[10+0j,-2+0j],[-4+0j,0+0j]]";
  assert_op(OP_FFT2D, TEXTS("complex64 [[1+0j,2+0j],[3+0j,4+0j]]"), NO_ATTRS, TEXTS(spectrum));
  assert_op(OP_IRFFT2D, TEXTS(spectrum, "int32 [2,2]"), NO_ATTRS, TEXTS("float32 [[1,2],[3,4]]"));
}

TEST(a_spectrogram_windows_each_frame) {
  assert_op(OP_AudioSpectrogram, TEXTS("float32 [[1],[1],[1],[1],[3],[3]]"),
            ATTRS(attr_int("window_size", 4), attr_int("stride", 2)),
            TEXTS("float32 [[[2,1,0],[5,3.1622777,1]]]"));
}

TEST(silence_has_the_floor_as_its_only_cepstral_term) {
  Attrs attrs =
      ATTRS(attr_int("filterbank_channel_count", 2), attr_int("dct_coefficient_count", 2));
  assert_op(OP_Mfcc, TEXTS("float32 [[[0,0,0,0,0]]]", "int32 8000"), attrs,
            TEXTS("float32 [[[-55.262042,0]]]"));
  assert_op_fails(OP_Mfcc, TEXTS("float32 [[[0,0,0]]]", "int32 100"), attrs, "do not reach");
}

static Status decode_wav(Bytes file, Tensor **outputs) {
  Library *library = NULL;
  Function *function = NULL;
  Tensor *contents = NULL;
  Builder builder;
  assert_ok(library_create(&library));
  assert_ok(tensor_create_string(file, &contents));
  builder_begin(&builder, library, "decode");
  Node *node = build_node(&builder, OP_DecodeWav, VALUES(build_constant(&builder, contents)),
                          ATTRS(attr_int("desired_channels", 2), attr_int("desired_samples", 3)));
  assert_ok(
      builder_finish(&builder, VALUES(node_output(node, 0), node_output(node, 1)), &function));
  Status status = run_function(function, NULL, outputs);
  tensor_release(contents);
  library_free(library);
  return status;
}

TEST(a_wav_file_is_padded_and_every_cut_of_it_is_refused) {
  static const char file[] = "RIFF\50\0\0\0WAVEfmt \20\0\0\0\1\0\1\0\100\37\0\0\200\76\0\0\2\0\20\0"
                             "data\4\0\0\0\0\100\0\200";
  Tensor *outputs[2];
  for (size_t size = 0; size < sizeof file - 1; size++) {
    assert_fails(decode_wav((Bytes){file, size}, outputs), "WAV file");
  }
  assert_ok(decode_wav((Bytes){file, sizeof file - 1}, outputs));
  assert_tensor(outputs[0], "float32 [[0.5,0.5],[-1,-1],[0,0]]");
  assert_tensor(outputs[1], "int32 8000");
  tensor_release(outputs[0]);
  tensor_release(outputs[1]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_length_agrees_with_the_definition),
      cmocka_unit_test(real_transforms_cut_and_pad),
      cmocka_unit_test(two_axes_are_transformed_in_turn),
      cmocka_unit_test(a_spectrogram_windows_each_frame),
      cmocka_unit_test(silence_has_the_floor_as_its_only_cepstral_term),
      cmocka_unit_test(a_wav_file_is_padded_and_every_cut_of_it_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
