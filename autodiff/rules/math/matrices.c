#include "autodiff/rules/math/matrices.h"

Value build_batch_product(Builder *builder, Value a, Value b, bool adjoint_a, bool adjoint_b) {
  return build(builder, OP_BatchMatMulV2, VALUES(a, b),
               ATTRS(attr_bool("adj_x", adjoint_a), attr_bool("adj_y", adjoint_b)));
}

Value build_adjoint(Builder *builder, Value x) {
  Value axes = build_iota(builder, build_rank(builder, x));
  Value order = build_concat(builder,
                             VALUES(build_subvector(builder, axes, 0, -2),
                                    build_subvector(builder, axes, -1, INT32_MAX),
                                    build_subvector(builder, axes, -2, -1)),
                             0);
  return build_conjugate(builder, build_binary(builder, OP_Transpose, x, order));
}

Value build_band(Builder *builder, Value x, int below, int above) {
  Value lower = build_int32(builder, below);
  Value upper = build_int32(builder, above);
  return build(builder, OP_MatrixBandPart, VALUES(x, lower, upper), NO_ATTRS);
}

Value build_triangular_solve(Builder *builder, Value triangle, Value x, bool lower, bool adjoint) {
  return build(builder, OP_MatrixTriangularSolve, VALUES(triangle, x),
               ATTRS(attr_bool("lower", lower), attr_bool("adjoint", adjoint)));
}

Value build_real_part(Builder *builder, Value x) {
  if (!dtype_is_complex(value_dtype(x))) {
    return x;
  }
  return build_scaled(builder, build_add(builder, x, build_conjugate(builder, x)), 0.5);
}
