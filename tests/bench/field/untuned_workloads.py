"""Programs of other kinds, on which Whorl was never tuned. Keep it so: they show what a new program can expect."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from field_ops import Workload, integers, normal

f32, f64 = np.float32, np.float64


def skip_gram() -> Workload:
    """200 steps of word embeddings: 128 pairs a step read rows of two tables, and add to them."""

    def program(xp, words, contexts, centres, others, signs):
        def step(words, contexts, centre, other, sign):
            u, v = xp.take(words, centre), xp.take(contexts, other)
            pull = (0.05 * sign * xp.sigmoid(-sign * xp.sum(u * v, 1)))[:, None]
            return [words + xp.segment_sum(pull * v, centre, 500), contexts + xp.segment_sum(pull * u, other, 500)]

        return xp.scan(step, [words, contexts], [centres, others, signs])

    pairs = {"centres": integers(1, 500, 200, 128), "others": integers(2, 500, 200, 128)}
    tables = {"words": normal(3, 500, 32, scale=0.2), "contexts": normal(4, 500, 32, scale=0.2)}
    return Workload(program, {**tables, **pairs, "signs": np.sign(normal(5, 200, 128))})


def cloth() -> Workload:
    """200 steps of a tube of cloth, 32 x 32 points in space, each on springs to four neighbours."""

    def program(xp, x):
        def step(_, x, v):
            for axis in (0, 1):
                d = xp.roll(x, -1, axis) - x
                pull = d * (1.0 - xp.rsqrt(xp.sum(d * d, -1)))[..., None]
                v = v + 0.05 * (pull - xp.roll(pull, 1, axis))
            return [x + 0.05 * v, 0.98 * v]

        return xp.loop(200, step, [x, x * 0.0])[:1]

    a, b = np.indices((32, 32)) * np.pi / 16
    ring = np.stack([(12 + 5 * np.cos(b)) * np.cos(a), (12 + 5 * np.cos(b)) * np.sin(a), 5 * np.sin(b)], -1)
    return Workload(program, {"x": ring.astype(f32)})


def stein() -> Workload:
    """100 steps of Stein's variational descent, which moves 200 particles in 10 dimensions towards a Gaussian."""

    def program(xp, x, precision):
        def step(_, x):
            squares = xp.sum(x * x, 1)
            k = xp.exp(0.1 * (2.0 * x @ xp.transpose(x) - squares[:, None] - squares[None]))
            return [x + 0.002 * (0.2 * (x * xp.sum(k, 1)[:, None] - k @ x) - k @ (x @ precision))]

        return xp.loop(100, step, [x])

    return Workload(program, {"x": normal(6, 200, 10), "precision": np.diag(np.linspace(0.5, 2, 10)).astype(f32)})


def bandit() -> Workload:
    """20,000 rounds of choosing among 16 arms by their upper confidence bounds."""

    def program(xp, means, noise):
        def step(t, counts, totals, z):
            arm = xp.argmax(totals / counts + xp.sqrt(2.0 * xp.log(t) / counts), 0)
            total = xp.take(totals, arm) + xp.take(means, arm) + z
            return [t + 1.0, xp.put(counts, arm, xp.take(counts, arm) + 1.0), xp.put(totals, arm, total)]

        return xp.scan(step, [xp.zeros([], f64) + 16.0, means * 0.0 + 1.0, means], [noise])[1:]

    return Workload(program, {"means": normal(7, 16, dtype=f64) / 4, "noise": normal(8, 20000, dtype=f64)})


def least_squares() -> Workload:
    """Five rounds of alternating least squares on 300 x 200 ratings, with a solve of 12 x 12 for each row."""

    def program(xp, ratings, weights, items):
        def refit(ratings, weights, other):
            grams = xp.einsum("rcf,cg->rfg", weights[:, :, None] * other[None], other)
            sides = (weights * ratings) @ other
            return xp.solve(grams + xp.constant(np.eye(12, dtype=f32)), sides[..., None])[..., 0]

        def step(_, items):
            return [refit(xp.transpose(ratings), xp.transpose(weights), refit(ratings, weights, items))]

        return xp.loop(5, step, [items])

    inputs = {"ratings": normal(9, 300, 200), "weights": (integers(10, 5, 300, 200) == 0).astype(f32)}
    return Workload(program, {**inputs, "items": normal(11, 200, 12)}, tolerance=0.01)


def flow_grad() -> Workload:
    """The gradient of a normalising flow's likelihood: a scan over 12 coupling layers, on 256 points of 8."""

    def program(xp, x, up, down):
        def step(x, log_volume, up, down):
            kept, changed = xp.split(x, 2, 1)
            scale, shift = xp.split(xp.tanh(xp.relu(kept @ up) @ down), 2, 1)
            return [xp.concat([changed * xp.exp(scale) + shift, kept], 1), log_volume + xp.sum(scale, 1)]

        z, log_volume = xp.scan(step, [x, xp.zeros([256])], [up, down])
        return [xp.mean(0.5 * xp.sum(z * z, 1) - log_volume)]

    layers = {"up": normal(12, 12, 4, 64, scale=0.5), "down": normal(13, 12, 64, 8, scale=0.03)}
    return Workload(program, {"x": normal(14, 256, 8), **layers}, wrt=list(layers), tolerance=0.01)


def multigrid() -> Workload:
    """20 V-cycles for Poisson's equation on a torus of 128 x 128, down to 8 x 8."""

    def program(xp, source):
        def around(u):
            return xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1)

        def smooth(u, f):
            return 0.2 * (u + around(u) + f)

        def cycle(u, f, size):
            u = smooth(u, f)
            if size > 8:
                blocks = [size // 2, 2, size // 2, 2]
                rest = xp.sum(xp.reshape(f + around(u) - 4.0 * u, blocks), [1, 3])
                error = cycle(rest * 0.0, rest, size // 2)
                u = xp.reshape(xp.reshape(u, blocks) + 0.5 * error[:, None, :, None], [size, size])
            return smooth(u, f)

        return xp.loop(20, lambda _, u: [cycle(u, source, 128)], [source * 0.0])

    source = normal(15, 128, 128, dtype=f64)
    return Workload(program, {"source": source - source.mean()})


def planner() -> Workload:
    """Ten rounds of the cross-entropy method: roll out 256 plans of 30 steps, and move towards the best 32."""

    def program(xp, noise):
        def cost(plan):
            def step(x, v, total, push):
                v = v + 0.1 * (xp.tanh(push) - x / (1.0 + x * x))
                return [x + 0.1 * v, v, total + (x - 1.0) ** 2 + 0.01 * push * push]

            zero = xp.zeros([], f64)
            return xp.scan(step, [zero, zero, zero], [plan])[2]

        def improve(mean, spread, z):
            plans = mean + spread * z
            best = xp.take(plans, xp.top_k(-xp.map(cost, [plans], f64), 32)[1])
            mean = xp.mean(best, 0)
            return [mean, xp.sqrt(xp.mean((best - mean) ** 2, 0))]

        return xp.scan(improve, [xp.zeros([30], f64), xp.zeros([30], f64) + 1.0], [noise])[:1]

    return Workload(program, {"noise": normal(16, 10, 256, 30, dtype=f64)})


WORKLOADS: dict[str, Callable[[], Workload]] = {
    make.__name__: make
    for make in (
        skip_gram,
        cloth,
        stein,
        bandit,
        least_squares,
        flow_grad,
        multigrid,
        planner,
    )
}
