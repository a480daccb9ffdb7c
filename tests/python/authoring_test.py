"""Traced functions agree with NumPy, and each transformation with a closed form."""

import contextlib
import io
import os
import signal
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import whorl
from numpy.testing import assert_allclose, assert_array_equal

A = np.sin(np.arange(24.0) ** 2).reshape(2, 3, 4)
M = np.array([[2.0, 0.3, -0.5], [0.3, 1.5, 0.7], [-0.5, 0.7, 3.0]])
V = np.array([0.3, -1.2, 0.8])


def cube(x):
    return whorl.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] * x), (0, x / x))[1]


class LikeNumPy(unittest.TestCase):
    def agree(self, expressions, *arguments):
        for expression in expressions.split(";"):
            with self.subTest(expression):
                function = eval(f"lambda x, y=None: {expression.strip()}", {"np": np})
                expected, result = function(*arguments), whorl.jit(function)(*arguments)
                self.assertEqual((result.dtype, result.shape), (expected.dtype, expected.shape))
                assert_allclose(result, expected, rtol=1e-6, atol=1e-12)

    def test_operators_and_types(self):
        self.agree(
            "x + y; 2 - x; x / 3; y / 2; y // 2; y % 3; y ** 2; x ** 2; y * 0.5; -x; abs(x); x < y; 1 >= x; x == x;"
            "(x > 0) & (y > 0); ~(x > 0); y << 2; y ^ 5; x * 1j; np.float32([1, 2, 3]) * x; x.astype(int)",
            V.astype(np.float32),
            np.array([3, -4, 5]),
        )

    def test_functions(self):
        self.agree(
            "np.tanh(x); np.arctan2(x, 2); np.where(x > 0, x, 0); np.clip(x, -0.5, 0.5); np.floor(x); x.sum();"
            "x.mean(1); np.max(x, axis=(0, 2), keepdims=True); x.std(0); (x > 0).sum(); (x > 0).any(2); x.argmax(1);"
            "np.cumsum(x, 1); np.cumprod(x); x.T; x.reshape(4, -1); np.moveaxis(x, 0, -1); x.swapaxes(0, 1);"
            "np.concatenate([x, x], 1); np.stack([x, x], -1); np.split(x, 2, 2)[1]; np.split(x, [1], 1)[1];"
            "np.tile(x, 2); np.roll(x, 1, 2); np.roll(x, 5); np.flip(x, 1); np.pad(x, 1); np.take(x, [2, -1], 1);"
            "np.sort(x, 1); np.argsort(np.floor(x), 2) * 0 + np.argsort(x); np.zeros_like(x); np.logaddexp(x, 1);"
            "x @ x[0, 0]; x[0, :, 0] @ x; np.dot(x[0].T, x); np.outer(x[0, 0], x[1, 1]); np.trace(x);"
            "np.einsum('abc,adc', x, x); np.linalg.norm(x, axis=1); abs(x + 1j)",
            A,
        )

    def test_linear_algebra(self):
        self.agree(
            "np.linalg.solve(x, y); np.linalg.inv(x); np.linalg.det(x); np.linalg.slogdet(x)[1]; np.diag(y);"
            "np.linalg.cholesky(x); np.linalg.eigh(x)[0]; np.linalg.svd(x)[1]; abs(np.linalg.qr(x)[1])",
            M,
            V,
        )

    def test_indexing(self):
        self.agree(
            "x[1]; x[-1, ::-2]; x[..., None, 1:3]; x[y[0]]; x[:, y]; x[..., y]; x[y, :, y]; x[:, y, y]; x[0, :, y];"
            "x[x > 0]; x[:, [0, 2]]; x[y[1] :]; x[()]",
            A,
            np.array([1, -1]),
        )

    def test_masks(self):
        self.agree(
            "x[(x > 0) * (x < 1)]; (x > 0) + (x < 1); ~((x > 0) * True); (x > 0) * 2; x[..., x[0, 0] > 0];"
            "x[None, :, x[0] > 0]; x[x[:, 0, 0] > 0, 1:]; np.squeeze(x[:1], ())",
            A,
        )
        with self.assertRaisesRegex(whorl.Error, "shape"):
            whorl.jit(lambda x: x[np.array([True, False])])(V)
        with self.assertRaisesRegex(IndexError, "at least one axis"):
            whorl.jit(lambda x: x[x.sum() > 0])(V)

    def test_updates(self):
        for index in 1, (0, slice(1, None)), np.array([1, 1]), (slice(None), np.array([0, -1, 0])):
            expected = A.copy()
            np.add.at(expected, index, 2)
            assert_allclose(whorl.jit(lambda x, index=index: x.at[index].add(2))(A), expected)
        assert_array_equal(whorl.jit(lambda x, i: x.at[i].set(7))(V, -1), [0.3, -1.2, 7])

    def test_plain_values_and_any_op(self):
        self.assertEqual(whorl.sqrt(4), 2)
        assert_array_equal(whorl.ops.TopKV2(V, np.int32(2), sorted=True)[1], [2, 0])
        self.assertEqual(whorl.ops.StringJoin(b"a\0", "é", separator="-"), "a\0-é".encode())
        self.assertIn("Conv2D", dir(whorl.ops))
        draws = whorl.random.normal(whorl.random.fold_in(whorl.random.key(1), 5), (4000,))
        assert_allclose([draws.mean(), draws.std()], [0, 1], atol=0.06)


class ControlFlow(unittest.TestCase):
    def test_loops(self):
        self.assertEqual(cube(2.0), 8)
        self.assertEqual(whorl.jit(lambda n: whorl.fori_loop(2, n, lambda i, s: s + i, 0))(5), 9)
        last, sums = whorl.scan(lambda total, x: (total + x, {"sum": total + x}), 0.0, V, reverse=True)
        assert_allclose([last, *sums["sum"]], [V.sum(), *np.cumsum(V[::-1])[::-1]])
        assert_array_equal(whorl.scan(lambda x, _: (2 * x, x), 1, length=4)[1], [1, 2, 4, 8])
        assert_allclose(whorl.map(lambda pair: cube(pair[0]) + pair[1], (V, V)), V**3 + V)

    def test_branches(self):
        root = whorl.jit(lambda x: whorl.cond(x > 0, whorl.sqrt, lambda x: 0, x))
        self.assertEqual([root(4.0), root(-4.0), whorl.grad(root)(-4.0)], [2, 0, 0])
        pick = whorl.jit(lambda i: whorl.switch(i, [lambda x: x + 1, lambda x: x * 5], 2.0))
        self.assertEqual([pick(i) for i in (-3, 0, 1, 9)], [3, 3, 10, 10])

    def test_printing(self):
        with contextlib.redirect_stderr(io.StringIO()) as output:
            whorl.fori_loop(0, 2, lambda i, _: whorl.debug_print("at {}", i), None)
        self.assertEqual(output.getvalue(), "at 0\nat 1\n")


class Transformations(unittest.TestCase):
    def test_gradients(self):
        self.assertEqual(whorl.grad(whorl.grad(cube))(2.0), 12)
        self.assertEqual(whorl.jit(lambda x: whorl.grad(lambda y: x * y)(x))(3.0), 3)
        function = whorl.value_and_grad(lambda p, n, k: (sum(p["w"] @ V * k for _ in range(n)), n), (0, 2), True)
        (value, aux), (by_p, by_k) = function({"w": V}, 2, 0.5)
        assert_allclose([value, aux, by_k, *by_p["w"]], [V @ V, 2, 2 * V @ V, *V])

    def test_products_with_the_jacobian(self):
        assert_allclose(whorl.jvp(cube, (V,), (M[0],)), [V**3, 3 * V**2 * M[0]])
        value, pull_back = whorl.vjp(lambda m, v: m @ v, M, V)
        assert_allclose(value, M @ V)
        assert_allclose(pull_back(M[1])[0], np.outer(M[1], V))

    def test_jacobians(self):
        for transform in whorl.jacobian, whorl.jacfwd, whorl.jacrev:
            assert_allclose(transform(lambda v: M[:2] @ cube(v))(V), M[:2] * 3 * V**2)
        assert_allclose(whorl.hessian(lambda v: v @ M @ v + cube(v).sum())(V), 2 * M + np.diag(6 * V))

    def test_custom_vjp(self):
        @whorl.custom_vjp
        def rounded(x, scale):
            return whorl.round(x) * scale

        rounded.defvjp(lambda x, scale: (rounded(x, scale), x), lambda x, g: (g * x**2, None))
        self.assertEqual(rounded(2.75, 2.0), 6)
        self.assertEqual(whorl.grad(rounded, (0, 1))(3.0, 2.0), (9, 0))
        self.assertEqual(whorl.grad(whorl.grad(rounded))(3.0, 2.0), 6)
        assert_allclose(whorl.vmap(whorl.grad(rounded), (0, None))(V, 2.0), V**2)

    def test_checkpoints(self):
        def power(x):
            return whorl.fori_loop(0, 40, lambda i, y: y * x, 1.0)

        for option in {"remat": 7}, {"checkpoints": 3}:
            assert_allclose(whorl.grad(power, **option)(1.1), 40 * 1.1**39)
            assert_allclose(whorl.vjp(power, 1.1, **option)[1](2.0), [80 * 1.1**39])
            self.assertNotEqual(str(whorl.grad(power, **option).show(1.1)), str(whorl.grad(power).show(1.1)))
        self.assertRaisesRegex(ValueError, "not both", whorl.grad(power, remat=7, checkpoints=3), 1.1)
        self.assertRaisesRegex(whorl.Error, "negative", whorl.grad(power, checkpoints=-1), 1.1)

    def test_fixed_point(self):
        def root(a, **options):
            return whorl.fixed_point(lambda x: (x + a / x) / 2, a, **options)

        assert_allclose([root(4.0), whorl.grad(root)(4.0), whorl.hessian(root)(4.0)], [2, 1 / 4, -1 / 32])
        assert_allclose(whorl.vmap(whorl.grad(root))(np.float32([1, 4, 25])), [0.5, 0.25, 0.1], rtol=1e-5)
        self.assertRaisesRegex(whorl.Error, "did not converge", root, 1e6, maxiter=3)

    def test_custom_root(self):
        def relax(f, x):
            return whorl.fori_loop(0, 200, lambda i, x: {"x": x["x"] - f(x)["x"] / 3}, x), 200

        def solution(b):
            return whorl.custom_root(lambda x: {"x": M @ x["x"] - b}, {"x": V}, relax, has_aux=True)[0]["x"]

        assert_allclose(solution(V), np.linalg.solve(M, V))
        for transform in whorl.jacfwd, whorl.jacrev:
            assert_allclose(transform(solution)(V), np.linalg.inv(M))
        self.assertRaisesRegex(TypeError, "tangent_solve", whorl.custom_root, abs, 1.0, relax, relax)

    def test_a_forward_jacobian_repeats_no_effect(self):
        def noisy(v):
            y = cube(v)
            whorl.debug_print("{} are positive", (y > 0).sum())
            return whorl.fori_loop(0, 2, lambda i, y: whorl.debug_print("at {}", i) or 2 * y, y)

        with contextlib.redirect_stderr(io.StringIO()) as output:
            assert_allclose(whorl.jacfwd(noisy)(V), np.diag(12 * V**2))
        self.assertEqual(output.getvalue(), "2 are positive\nat 0\nat 1\n")

    def test_vmap(self):
        assert_allclose(whorl.vmap(whorl.grad(cube))(V), 3 * V**2)
        assert_allclose(whorl.vmap(lambda m, x: m @ x, (None, 1), 1)(M, A[0]), M @ A[0])
        assert_allclose(whorl.vmap(whorl.vmap(lambda x: x.sum()))(A), A.sum(2))
        halvings = whorl.vmap(lambda x: whorl.while_loop(lambda s: s[0] > 1, lambda s: (s[0] / 2, s[1] + 1), (x, 0))[1])
        assert_array_equal(halvings(np.array([1.0, 8.0, 3.0])), [0, 3, 2])


class Calling(unittest.TestCase):
    def test_each_form_of_argument_has_its_own_trace(self):
        forms = []
        twice = whorl.jit(lambda x: forms.append(x.shape) or x * np.float32(2))
        for x in V, V, V[::-1], V[:2], V.astype(">f8"), 1.5, 2.5, np.float64(1), V:
            assert_array_equal(twice(x), 2 * x)
        self.assertEqual(forms, [(3,), (2,), (3,), (), ()])
        self.assertEqual(twice(1.5).dtype, np.float32)
        power = whorl.jit(lambda x, n: x if n == 1 else x * x, static_argnames="n")
        self.assertEqual([power(3.0, 1), power(3.0, 2), power(3.0, n=1)], [3, 9, 3])

    def test_results_outlive_later_calls_and_changes_of_the_arguments(self):
        same, x = whorl.jit(lambda x: (x, x + 1)), V.copy()
        first = same(x)
        x[:] = 0
        same(x)
        assert_array_equal(first, [V, V + 1])

    def test_threads_share_a_function(self):
        total = whorl.jit(lambda n: whorl.fori_loop(0, n, lambda i, s: s + i % 7, 0))
        counts = range(7000, 70000, 7000)
        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(total, counts)), [3 * n for n in counts])

    def test_ctrl_c_stops_a_run_that_has_released_the_gil(self):
        forever = whorl.jit(lambda x: whorl.while_loop(lambda x: x > 0, lambda x: x + 1, x), native=False)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        forever(0.0)
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        self.assertRaises(KeyboardInterrupt, forever, 1.0)
        self.assertEqual(forever(-1.0), -1)

    def test_mistakes_say_where_and_what_to_do(self):
        def misfit(x):
            return x + np.ones(5)

        with self.assertRaisesRegex(whorl.Error, f"authoring_test.py:{misfit.__code__.co_firstlineno + 1}"):
            whorl.jit(misfit)(V)
        with self.assertRaisesRegex(whorl.Error, r"(?s)authoring_test.py:\d+.*a NaN.*iteration 2"):
            whorl.jit(lambda x: whorl.fori_loop(0, 9, lambda i, x: whorl.log(x), x), check_numerics=True)(2.0)
        self.assertRaisesRegex(TypeError, "whorl.cond", whorl.jit(lambda x: x if x > 0 else -x), 1.0)
        self.assertRaisesRegex(TypeError, "floating argument", whorl.grad(cube), 2)
        self.assertRaisesRegex(TypeError, "structure", whorl.fori_loop, 0, 2, lambda i, s: (s, s), 1.0)
        leaked = []
        whorl.jit(leaked.append)(1.0)
        self.assertRaisesRegex(whorl.Error, "outside the function", lambda: leaked[0] + 1)
