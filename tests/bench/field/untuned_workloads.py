"""Programs of other kinds, on which Whorl was never tuned. Keep it so: they show what a new program can expect."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from field_ops import Workload, initial, integers, normal

f32, f64, i32 = np.float32, np.float64, np.int32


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


WORKLOADS: dict[str, Callable[[], Workload]] = {
    make.__name__: make
    for make in (
        regions,
        inventory,
        median_filter,
        arnoldi,
        advection,
        automaton_grad,
        experts,
        american_put,
    )
}
