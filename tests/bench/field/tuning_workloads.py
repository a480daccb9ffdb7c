"""More programs of the kinds in field_workloads.py, on which Whorl was tuned."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from field_ops import Workload, initial, integers, normal

f32, f64, i32 = np.float32, np.float64, np.int32


def lorenz_grad() -> Workload:
    """The gradient through 2,000 Runge-Kutta steps of Lorenz's system, whose state is unstacked."""

    def program(xp, y, p):
        sigma, rho, beta = xp.unstack(p)

        def slope(y):
            a, b, c = xp.unstack(y)
            return xp.stack([sigma * (b - a), a * (rho - c) - b, a * b - beta * c])

        def step(_, y):
            k1 = slope(y)
            k2 = slope(y + 5e-4 * k1)
            k3 = slope(y + 5e-4 * k2)
            return [y + 1e-3 / 6 * (k1 + 2.0 * k2 + 2.0 * k3 + slope(y + 1e-3 * k3))]

        [y] = xp.loop(2000, step, [y])
        return [xp.sum(y * y)]

    return Workload(program, {"y": np.ones(3), "p": np.array([10, 28, 8 / 3])}, wrt=["y", "p"])


def springs_grad() -> Workload:
    """The gradient through 500 steps of a ring of 24 masses in a plane, in float32."""

    def program(xp, x, stiffness):
        def step(_, x, v):
            d = xp.roll(x, -1, 0) - x
            length = xp.sqrt(xp.sum(d * d, 1))[:, None]
            pull = stiffness[:, None] * (length - 0.2) * d / length
            v = 0.999 * v + 0.01 * (pull - xp.roll(pull, 1, 0))
            return [x + 0.01 * v, v]

        x, _ = xp.loop(500, step, [x, xp.zeros([24, 2])])
        return [xp.sum(x * x)]

    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = np.stack([np.cos(angles), np.sin(angles)], 1).astype(f32)
    return Workload(program, {"x": ring, "stiffness": 5 + normal(1, 24)}, wrt=["x", "stiffness"])


def riccati() -> Workload:
    """2,000 rounds of a regulator's Riccati equation, 8 states and 3 controls: products and a solve."""

    def program(xp, a, b):
        def step(_, p):
            bp = xp.transpose(b) @ p
            gain = xp.solve(bp @ b + xp.constant(np.eye(3)), bp @ a)
            return [xp.constant(np.eye(8)) + xp.transpose(a) @ p @ (a - b @ gain)]

        return xp.loop(2000, step, [xp.constant(np.eye(8))])

    return Workload(program, {"a": normal(2, 8, 8, scale=0.25, dtype=f64), "b": normal(3, 8, 3, dtype=f64)})


def hmm_grad() -> Workload:
    """The gradient of a hidden Markov model's likelihood, 12 states over 2,000 symbols."""

    def program(xp, symbols, transitions, emissions):
        moves, emits = xp.log_softmax(transitions), xp.log_softmax(emissions)

        def step(alpha, symbol):
            return [xp.logsumexp(alpha[:, None] + moves, 0) + xp.take(xp.transpose(emits), symbol)]

        return [xp.logsumexp(xp.scan(step, [xp.zeros([12])], [symbols])[0], 0)]

    inputs = {"symbols": integers(4, 30, 2000), "transitions": normal(5, 12, 12), "emissions": normal(6, 12, 30)}
    return Workload(program, inputs, wrt=["transitions", "emissions"], tolerance=0.01)


def time_warping() -> Workload:
    """The warping distance of two series of 200: a table filled one scalar at a time."""

    def program(xp, a, b):
        def fill_row(above, x):
            def cell(j, row):
                best = xp.minimum(xp.minimum(xp.take(above, j), xp.take(above, j + 1)), xp.take(row, j))
                return [xp.put(row, j + 1, best + xp.abs(x - xp.take(b, j)))]

            return xp.loop(200, cell, [xp.zeros([201]) + 1e9])

        start = xp.concat([xp.zeros([1]), xp.zeros([200]) + 1e9], 0)
        return [xp.scan(fill_row, [start], [a])[0][-1]]

    return Workload(program, {"a": normal(7, 200), "b": normal(8, 200)})


def gru_grad() -> Workload:
    """The gradient of a GRU of 16 units over one series of 1,000 steps."""

    def program(xp, xs, w, u, b):
        def step(h, x):
            xr, xz, xn = xp.split(x @ w + b, 3, 1)
            hr, hz, hn = xp.split(h @ u, 3, 1)
            z = xp.sigmoid(xz + hz)
            h = z * h + (1.0 - z) * xp.tanh(xn + xp.sigmoid(xr + hr) * hn)
            return [h, h]

        hs = xp.scan(step, [xp.zeros([1, 16])], [xs], emits=f32)[1]
        return [xp.mean(hs * hs)]

    weights = initial(9, {"w": (4, 48), "u": (16, 48), "b": (48,)})
    return Workload(program, {"xs": normal(10, 1000, 1, 4), **weights}, wrt=list(weights))


def newton_map() -> Workload:
    """Newton's method on 2,000 systems of two equations: a solve in an early-exit loop in a map."""

    def program(xp, cs):
        def root(c):
            def residual(x):
                return xp.stack([x[0] * x[0] + x[1] * x[1] - c, xp.exp(0.3 * x[0]) - x[1]])

            def step(x, r, n):
                rows = [xp.stack([2.0 * x[0], 2.0 * x[1]]), xp.stack([0.3 * xp.exp(0.3 * x[0]), 0.0 * x[0] - 1.0])]
                x = x - xp.solve(xp.stack(rows), r[:, None])[:, 0]
                return [x, residual(x), n + 1]

            x = xp.constant(np.ones(2))
            state = [x, residual(x), xp.zeros([], i32)]
            return xp.while_loop(lambda x, r, n: (xp.sum(r * r) > 1e-20) & (n < 50), step, state)[0][0]

        return [xp.map(root, [cs], f64)]

    return Workload(program, {"cs": np.linspace(2, 30, 2000)})


def kmeans() -> Workload:
    """20 rounds of k-means on 8,192 points in 16 dimensions, with 32 centres."""

    def program(xp, x):
        def step(_, centres):
            nearest = xp.argmax(x @ xp.transpose(centres) - 0.5 * xp.sum(centres * centres, 1), 1)
            counts = xp.segment_sum(xp.zeros([8192]) + 1.0, nearest, 32)
            return [xp.segment_sum(x, nearest, 32) / xp.maximum(counts, 1.0)[:, None]]

        return xp.loop(20, step, [x[:32]])

    return Workload(program, {"x": normal(11, 8192, 16) + 4 * normal(12, 32, 16)[np.arange(8192) % 32]})


def beam_search() -> Workload:
    """A beam of 8 over 2,000 words for 50 steps of a recurrent network of 128 units."""

    def program(xp, h, words, w, head):
        def step(_, h, tokens, scores):
            h = xp.tanh(xp.concat([h, xp.take(words, tokens)], 1) @ w)
            scores, best = xp.top_k(xp.reshape(scores[:, None] + xp.log_softmax(h @ head), [-1]), 8)
            return [xp.take(h, best // 2000), best % 2000, scores]

        return xp.loop(50, step, [h, xp.zeros([8], i32), xp.zeros([8])])[2:]

    weights = initial(13, {"w": (256, 128), "head": (128, 2000)}, gain=2) | {"words": normal(14, 2000, 128)}
    return Workload(program, {"h": normal(15, 8, 128)}, weights)


def lasso() -> Workload:
    """300 steps of soft thresholding on a 256 x 1,024 problem: two matrix-vector products each."""

    def program(xp, a, y):
        def step(_, x):
            z = x - 0.1 * xp.matvec(xp.transpose(a), xp.matvec(a, x) - y)
            return [xp.sign(z) * xp.maximum(xp.abs(z) - 0.01, 0.0)]

        return xp.loop(300, step, [xp.zeros([1024])])

    return Workload(program, {"a": normal(16, 256, 1024, scale=1 / 16), "y": normal(17, 256)})


def messages_grad() -> Workload:
    """The gradient of three rounds of message passing on 2,000 nodes and 16,000 edges."""

    def program(xp, h, senders, receivers, w, u):
        for _ in range(3):
            messages = xp.silu(xp.concat([xp.take(h, senders), xp.take(h, receivers)], 1) @ w)
            h = xp.tanh(h @ u + 0.2 * xp.segment_sum(messages, receivers, 2000))
        return [xp.mean(h * h)]

    edges = {"senders": integers(18, 2000, 16000), "receivers": integers(19, 2000, 16000)}
    weights = initial(20, {"w": (64, 32), "u": (32, 32)})
    return Workload(program, {"h": normal(21, 2000, 32), **edges, **weights}, wrt=list(weights))


def resnet() -> Workload:
    """A residual network of 3 x 3 convolutions, to 256 channels, on one image of 128 x 128."""
    widths = [64, 128, 256]
    shapes = {"stem": (7, 7, 3, 64)}
    for n, width in enumerate(widths):
        shapes |= {f"down{n}": (3, 3, widths[max(n - 1, 0)], width)}
        shapes |= dict.fromkeys([f"a{n}", f"b{n}"], (3, 3, width, width))
    shapes |= {f"{name}_bias": shape[-1:] for name, shape in shapes.items()}

    def program(xp, image, **w):
        def layer(x, name, stride=1):
            return xp.conv(x, w[name], w[f"{name}_bias"], stride)

        x = xp.max_pool(xp.relu(layer(image, "stem", 2)), 3, 2)
        for n in range(3):
            x = xp.relu(layer(x, f"down{n}", 2 if n else 1))
            x = xp.relu(x + layer(xp.relu(layer(x, f"a{n}")), f"b{n}"))
        return [xp.mean(x, [1, 2])]

    return Workload(program, {"image": normal(22, 1, 128, 128, 3)}, initial(23, shapes), network=True)


def particles() -> Workload:
    """200 steps of 1,024 noisy particles, reweighted and sorted: draws, a softmax and a sort."""

    def program(xp, ys, seed):
        def step(t, x, y):
            x = 0.9 * x + 0.3 * xp.normal([1024], seed, t)
            shares = xp.softmax(-0.5 * (x - y) * (x - y))
            return [t + 1, xp.sort(x + 0.1 * xp.sum(shares * x))]

        return xp.scan(step, [xp.zeros([], i32), xp.zeros([1024])], [ys])[1:]

    return Workload(program, {"ys": np.zeros(200, f32), "seed": np.array(3, i32)}, draws=True)


def garch_grad() -> Workload:
    """The gradient of a volatility model's likelihood over 20,000 returns: a scan on scalars."""

    def program(xp, returns, p):
        def step(variance, loss, r):
            return [p[0] + p[1] * r * r + p[2] * variance, loss + xp.log(variance) + r * r / variance]

        return xp.scan(step, [xp.constant(f64(1)), xp.zeros([], f64)], [returns])[1:]

    return Workload(program, {"returns": normal(24, 20000, dtype=f64), "p": np.array([0.1, 0.1, 0.8])}, wrt=["p"])


def reaction_grad() -> Workload:
    """The gradient through 100 steps of a reaction and diffusion on 96 x 96 cells."""

    def program(xp, u, v):
        def spread(x):
            return xp.roll(x, 1, 0) + xp.roll(x, -1, 0) + xp.roll(x, 1, 1) + xp.roll(x, -1, 1) - 4.0 * x

        def step(_, u, v):
            met = u * v * v
            return [u + 0.16 * spread(u) - met + 0.035 * (1.0 - u), v + 0.08 * spread(v) + met - 0.1 * v]

        return [xp.mean(xp.loop(100, step, [u, v])[1])]

    inputs = {"u": 0.5 + normal(25, 96, 96, scale=0.05), "v": 0.25 + normal(26, 96, 96, scale=0.05)}
    return Workload(program, inputs, wrt=["u", "v"])


def sgd_regression() -> Workload:
    """20,000 steps of gradient descent on one example of 20 features at a time."""

    def program(xp, xs, ys):
        def step(w, x, y):
            _, [slope] = xp.value_and_grad(lambda w: xp.softplus(-y * xp.sum(w * x)), [w])
            return [w - 0.01 * slope]

        return xp.scan(step, [xp.zeros([20])], [xs, ys])

    xs = normal(27, 20000, 20)
    return Workload(program, {"xs": xs, "ys": np.sign(xs @ normal(28, 20))})


WORKLOADS: dict[str, Callable[[], Workload]] = {
    make.__name__: make
    for make in (
        lorenz_grad,
        springs_grad,
        riccati,
        hmm_grad,
        time_warping,
        gru_grad,
        newton_map,
        kmeans,
        beam_search,
        lasso,
        messages_grad,
        resnet,
        particles,
        garch_grad,
        reaction_grad,
        sgd_regression,
    )
}
