/* Tables of numbers as text: CSV and TSV, as spreadsheets and numpy.savetxt write them. */
#ifndef WHORL_API_ARRAYS_CSV_H
#define WHORL_API_ARRAYS_CSV_H

#include "functions/support/tensor.h"

/* Gives a matrix with a row for each row of numbers. Unless `heading` is NULL, only that column is
 * read, and the others may hold anything. Needs the "C" locale. */
MUST_CHECK Status csv_decode(Bytes text, const char *heading, DType dtype, Tensor **out_matrix);

/* Appends a line for each index along the first axis, with digits enough to read it back. */
MUST_CHECK Status csv_encode(const Tensor *tensor, char separator, Buffer *buffer);

#endif
