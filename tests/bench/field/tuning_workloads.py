"""More programs on which Whorl was tuned, besides those of field_workloads.py."""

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


def shortest_paths() -> Workload:
    """Floyd and Warshall's method on 160 places: a row and a column update the whole matrix in each step."""

    def program(xp, lengths):
        def step(k, d):
            return [xp.minimum(d, xp.take(xp.transpose(d), k)[:, None] + xp.take(d, k)[None])]

        return xp.loop(160, step, [lengths])

    return Workload(program, {"lengths": np.abs(normal(1, 160, 160)) + 0.01})


def knapsack() -> Workload:
    """The best load of 300 items for each capacity up to 2,000: integers, and a gather at shifted places."""

    def program(xp, sizes, values):
        places = xp.constant(np.arange(2001, dtype=i32))

        def step(best, size, value):
            taken = xp.take(best, xp.maximum(places - size, 0)) + value
            return [xp.where(places >= size, xp.maximum(best, taken), best)]

        return xp.scan(step, [xp.zeros([2001], i32)], [sizes, values])

    return Workload(program, {"sizes": integers(2, 80, 300) + 1, "values": integers(3, 100, 300)})


def value_iteration() -> Workload:
    """The values of 200 states under 6 actions, iterated until they converge."""

    def program(xp, moves, rewards):
        def step(v, _):
            better = xp.max(rewards + 0.95 * xp.einsum("ast,t->as", moves, v), 0)
            return [better, xp.max(xp.abs(better - v))]

        return xp.while_loop(lambda _, change: change > 1e-6, step, [xp.zeros([200], f64), xp.constant(f64(1))])[:1]

    moves = np.exp(normal(4, 6, 200, 200, dtype=f64))
    inputs = {"moves": moves / moves.sum(-1, keepdims=True), "rewards": normal(5, 6, 200, dtype=f64)}
    return Workload(program, inputs, tolerance=1e-6)


def mixture_fit() -> Workload:
    """40 rounds of expectation and maximisation, for 8 Gaussians on 4,000 points in 4 dimensions."""

    def program(xp, x):
        def step(_, means, spreads, shares):
            z = (x[:, None] - means[None]) / spreads[None]
            belongs = xp.softmax(xp.log(shares) - xp.sum(0.5 * z * z + xp.log(spreads)[None], -1))
            counts = xp.sum(belongs, 0)
            means = xp.transpose(belongs) @ x / counts[:, None]
            squares = xp.transpose(belongs) @ (x * x) / counts[:, None]
            return [means, xp.sqrt(squares - means * means + 1e-3), counts / 4000.0]

        return xp.loop(40, step, [x[:8], xp.zeros([8, 4]) + 1.0, xp.zeros([8]) + 0.125])

    return Workload(program, {"x": normal(6, 4000, 4) + 4 * normal(7, 8, 4)[np.arange(4000) % 8]}, tolerance=0.01)


def filter_bank() -> Workload:
    """32 second-order recursive filters over 16,000 samples of sound."""

    def program(xp, sound, a1, a2):
        def step(y1, y2, x):
            y = x + a1 * y1 + a2 * y2
            return [y, y1, y]

        return xp.scan(step, [xp.zeros([32]), xp.zeros([32])], [sound], emits=f32)[2:]

    poles = {"a1": (1.9 * np.cos(np.linspace(0.1, 3, 32))).astype(f32), "a2": np.full(32, -0.9025, f32)}
    return Workload(program, {"sound": normal(8, 16000), **poles})


def sphere_tracing() -> Workload:
    """The depth of a torus along 128 x 128 rays, each of which marches until it hits or leaves."""

    def program(xp, us, vs):
        def depth(u, v):
            direction = xp.stack([u, v, 1.0 + 0.0 * u])
            direction = direction * xp.rsqrt(xp.sum(direction * direction))

            def step(t, _, n):
                p = t * direction - xp.constant(f32([0, 0, 3]))
                ring = xp.sqrt(p[0] * p[0] + p[1] * p[1]) - 1.0
                gap = xp.sqrt(ring * ring + p[2] * p[2]) - 0.4
                return [t + gap, gap, n + 1]

            start = [xp.zeros([]), xp.constant(f32(1)), xp.zeros([], i32)]
            t = xp.while_loop(lambda t, gap, n: (gap > 1e-3) & (t < 8.0) & (n < 80), step, start)[0]
            return xp.minimum(t, 8.0)

        return [xp.map(depth, [us, vs], f32)]

    us, vs = np.meshgrid(*[np.linspace(-0.6, 0.6, 128, dtype=f32)] * 2)
    return Workload(program, {"us": us.ravel(), "vs": vs.ravel()}, tolerance=0.02)


def factorisation() -> Workload:
    """100 multiplicative updates that split a 400 x 300 matrix into positive factors of rank 16."""

    def program(xp, x, w, h):
        def step(_, w, h):
            h = h * (xp.transpose(w) @ x) / (xp.transpose(w) @ w @ h + 1e-6)
            return [w * (x @ xp.transpose(h)) / (w @ (h @ xp.transpose(h)) + 1e-6), h]

        return xp.loop(100, step, [w, h])

    inputs = {"x": normal(9, 400, 300), "w": normal(10, 400, 16), "h": normal(11, 16, 300)}
    return Workload(program, {name: np.abs(value) for name, value in inputs.items()}, tolerance=0.01)


def policy_grad() -> Workload:
    """The gradient of 200 steps in which a small network steers 64 damped springs."""

    def program(xp, state, **w):
        def step(_, state, cost):
            push = xp.tanh(xp.tanh(state @ w["w1"] + w["b1"]) @ w["w2"])
            x, v = state[:, :2], state[:, 2:]
            v = v + 0.02 * (push - x - 0.1 * v)
            return [xp.concat([x + 0.02 * v, v], 1), cost + xp.mean(x * x) + 0.01 * xp.mean(push * push)]

        return xp.loop(200, step, [state, xp.zeros([])])[1:]

    weights = initial(12, {"w1": (4, 32), "b1": (32,), "w2": (32, 2)})
    return Workload(program, {"state": normal(13, 64, 4), **weights}, wrt=list(weights))


def regions() -> Workload:
    """Labels the connected regions of a 128 x 128 mask: the greatest label spreads until nothing changes."""

    def program(xp, mask):
        def step(labels, _):
            spread = labels
            for shift, axis in ((1, 0), (-1, 0), (1, 1), (-1, 1)):
                spread = xp.maximum(spread, xp.roll(labels, shift, axis))
            return [spread * mask, xp.max(spread * mask - labels)]

        start = mask * xp.constant(np.arange(1, 128 * 128 + 1, dtype=i32).reshape(128, 128))
        return xp.while_loop(lambda _, change: change > 0, step, [start, xp.constant(i32(1))])[:1]

    return Workload(program, {"mask": (integers(1, 100, 128, 128) < 58).astype(i32)})


def inventory() -> Workload:
    """The yearly cost of 1,024 reordering policies: a map of scans over one series of demands, with a branch."""

    def program(xp, lows, highs, demands):
        def cost(low, high):
            def day(stock, spent, demand):
                stock, spent = xp.cond(stock < low, lambda: [high, spent + 20.0], lambda: [stock, spent])
                short = xp.maximum(demand - stock, 0.0)
                return [stock + short - demand, spent + 0.0625 * stock + 2.0 * short]

            return xp.scan(day, [high, xp.zeros([])], [demands])[1]

        return [xp.map(cost, [lows, highs], f32)]

    lows, spans = np.meshgrid(np.arange(32, dtype=f32), np.arange(1, 33, dtype=f32) * 3)
    inputs = {"lows": lows.ravel(), "highs": (lows + spans).ravel(), "demands": integers(2, 12, 365).astype(f32)}
    return Workload(program, inputs)


def median_filter() -> Workload:
    """Three passes of a 3 x 3 median over 128 x 128 pixels, by sorting each neighbourhood."""

    def program(xp, image):
        def step(_, x):
            around = [xp.roll(xp.roll(x, down, 0), across, 1) for down in (-1, 0, 1) for across in (-1, 0, 1)]
            return [xp.sort(xp.stack(around, -1))[:, :, 4]]

        return xp.loop(3, step, [image])

    return Workload(program, {"image": normal(3, 128, 128)})


def arnoldi() -> Workload:
    """60 orthonormal Krylov vectors of a tridiagonal operator on 2,000 points, written into a basis one by one."""

    def program(xp, diagonal, start):
        def step(k, basis, v):
            basis = xp.put(basis, k, v)
            w = diagonal * v - xp.roll(v, 1, 0) - xp.roll(v, -1, 0)
            w = w - xp.einsum("k,kn->n", xp.matvec(basis, w), basis)
            return [basis, w * xp.rsqrt(xp.sum(w * w))]

        return xp.loop(60, step, [xp.zeros([60, 2000], f64), start * xp.rsqrt(xp.sum(start * start))])[1:]

    return Workload(program, {"diagonal": normal(4, 2000, dtype=f64), "start": normal(5, 2000, dtype=f64)})


def advection() -> Workload:
    """50 steps that carry a dye along a flow on 96 x 96 cells, each by four gathers and an interpolation."""
    size = 96

    def program(xp, dye, u, v):
        def step(t, dye):
            rows, columns = map(xp.constant, np.indices((size, size), f32) + size)
            pace = 0.02 * xp.cast(t, f32)
            y, x = rows - pace * v, columns - pace * u
            top, left = xp.cast(y, i32), xp.cast(x, i32)
            down, across = y - xp.cast(top, f32), x - xp.cast(left, f32)

            def along(row):
                a, b = (xp.take(xp.reshape(dye, [-1]), row % size * size + (left + k) % size) for k in (0, 1))
                return a + across * (b - a)

            return [(1.0 - down) * along(top) + down * along(top + 1)]

        return xp.loop(50, step, [dye])

    return Workload(program, {name: normal(6 + k, size, size) for k, name in enumerate(["dye", "u", "v"])})


def automaton_grad() -> Workload:
    """The gradient through 16 steps of a neural cellular automaton, 16 channels on 32 x 32 cells."""

    def program(xp, cells, **w):
        def step(_, x):
            seen = xp.concat([x, xp.roll(x, 1, 1) - xp.roll(x, -1, 1), xp.roll(x, 1, 2) - xp.roll(x, -1, 2)], -1)
            return [x + 0.1 * xp.conv(xp.relu(xp.conv(seen, w["k1"], w["b1"], 1)), w["k2"], w["b2"], 1)]

        [x] = xp.loop(16, step, [cells])
        return [xp.mean(x * x)]

    weights = initial(9, {"k1": (1, 1, 48, 64), "b1": (64,), "k2": (1, 1, 64, 16), "b2": (16,)})
    return Workload(program, {"cells": normal(10, 1, 32, 32, 16), **weights}, wrt=list(weights), tolerance=0.01)


def experts() -> Workload:
    """32 tokens, one at a time, through the best two of 16 experts, whose weights are gathered."""

    def program(xp, tokens, router, up, down):
        def step(before, token):
            x = token + 0.5 * before
            scores, chosen = xp.top_k(xp.matvec(router, x), 2)
            hidden = xp.relu(xp.einsum("d,edh->eh", x, xp.take(up, chosen)))
            y = xp.einsum("eh,ehd->d", hidden * xp.softmax(scores)[:, None], xp.take(down, chosen))
            return [y, y]

        return xp.scan(step, [xp.zeros([64])], [tokens], emits=f32)[1:]

    weights = {"router": normal(11, 16, 64), "up": normal(12, 16, 64, 256) / 8, "down": normal(13, 16, 256, 64) / 16}
    return Workload(program, {"tokens": normal(14, 32, 64)}, weights)


def american_put() -> Workload:
    """An American put on a binomial tree of 1,500 levels, from the leaves to the root."""
    levels, rise = 1500, np.exp(0.2 / 1500**0.5)

    def program(xp, prices, strike):
        def step(_, prices, values):
            prices = prices * rise
            held = 0.4999 * (values + xp.concat([values[1:], values[-1:]], 0))
            return [prices, xp.maximum(held, strike - prices)]

        return [xp.loop(levels, step, [prices, xp.maximum(strike - prices, 0.0)])[1][0]]

    return Workload(program, {"prices": 100 * rise ** np.arange(-levels, levels + 1, 2), "strike": np.array(100.0)})


def greeks_grad() -> Workload:
    """An Asian option's slopes by price and volatility: the gradient of a map of 1,024 paths of 64 steps."""

    def program(xp, noise, price, volatility):
        def step(price, total, z):
            price = price * xp.exp(volatility * z - 0.5 * volatility * volatility)
            return [price, total + price]

        def payoff(zs):
            return xp.softplus(xp.scan(step, [price, price * 0.0], [zs])[1] / 64.0 - 1.0)

        return [xp.mean(xp.map(payoff, [noise], f32))]

    inputs = {"noise": normal(1, 1024, 64), "price": np.array(1, f32), "volatility": np.array(0.02, f32)}
    return Workload(program, inputs, wrt=["price", "volatility"], tolerance=0.01)


def substeps_grad() -> Workload:
    """The gradient of a fit to 500 observations of an oscillator, with 20 steps between each two."""

    def program(xp, observed, k):
        def substep(_, x, v):
            return [x + 0.01 * v, v - 0.01 * (k[0] * xp.tanh(x) + k[1] * v)]

        def step(x, v, loss, y):
            x, v = xp.loop(20, substep, [x, v])
            return [x, v, loss + (x - y) ** 2]

        zero = xp.zeros([], f64)
        return xp.scan(step, [zero + 1.0, zero, zero], [observed])[2:]

    return Workload(program, {"observed": normal(1, 500, dtype=f64), "k": np.array([1, 0.01])}, wrt=["k"])


def forest() -> Workload:
    """1,000 rows through 100 decision trees of depth 8: nothing but gathers and comparisons."""

    def program(xp, x, features, cuts, leaves):
        def tree(total, features, cuts, leaves):
            def descend(_, node):
                return [2 * node + xp.cast(xp.pick(x, xp.take(features, node)) > xp.take(cuts, node), i32)]

            return [total + xp.take(leaves, xp.loop(8, descend, [xp.zeros([1000], i32) + 1])[0])]

        return xp.scan(tree, [xp.zeros([1000])], [features, cuts, leaves])

    trees = {"features": integers(2, 20, 100, 512), "cuts": normal(3, 100, 512), "leaves": normal(4, 100, 512)}
    return Workload(program, {"x": normal(1, 1000, 20), **trees})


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
        shortest_paths,
        knapsack,
        value_iteration,
        mixture_fit,
        filter_bank,
        sphere_tracing,
        factorisation,
        policy_grad,
        regions,
        inventory,
        median_filter,
        arnoldi,
        advection,
        automaton_grad,
        experts,
        american_put,
        greeks_grad,
        substeps_grad,
        forest,
    )
}
