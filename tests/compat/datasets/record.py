"""Writes pipelines.pb and records.tfrecord for datasets_test.c. Run it in this folder, with TensorFlow 2.

Each pipeline NAME gives the node `NAME/got`, beside the constant `NAME/want` that TensorFlow computed.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
Dataset = tf.data.Dataset
slices = Dataset.from_tensor_slices
ROWS = np.arange(14.0).reshape(7, 2) / 3


def digest(dataset):
    """A number that depends on every element, and on their order."""

    def add(total, element):
        total *= 0.9
        for part in tf.nest.flatten(element):
            numbers = tf.strings.length(part) if part.dtype == tf.string else part
            flat = tf.cast(tf.reshape(numbers, [-1]), tf.float64)
            total += tf.reduce_sum(tf.cumsum(flat)) + 1
        return total

    return dataset.reduce(np.float64(0), add)


def epochs(x):
    total = x[0, 0]
    dataset = slices(x).shuffle(3, seed=1).map(lambda row: row * 2).prefetch(1).skip(1).take(5)
    for _ in tf.range(3):
        for row in dataset:
            total = total / 2 + row[0]
            if row[0] > 7:
                break
    return total


def cached(x):
    """Only a whole pass fills a cache, and all later ones repeat it."""
    dataset = slices((x, x[:, 1])).shuffle(7, seed=2).cache()
    total = digest(dataset.take(2))
    for _ in tf.range(2):
        total = total / 2 + digest(dataset.repeat(2))
    drawn = slices(x).map(lambda row: row + tf.random.uniform([2], dtype=tf.float64)).cache()
    return total + 1000 * (digest(drawn) - digest(drawn))


def anonymous(x):
    total = x[0, 0]
    iterator = iter(slices(x))
    for row in iterator:
        total += row[0]
        if total > 1:
            break
    return total + next(iterator)[1]


def choice(x):
    def pick(condition):
        return tf.cond(condition, lambda: slices(x).map(tf.square), lambda: slices(x).skip(2))

    return digest(pick(x[0, 1] > 0).concatenate(pick(x[0, 1] < 0)))


def energy(x):
    total = x[0, 0]
    for batch in slices(x).filter(lambda row: row[0] > 0.1).batch(2).repeat(2):
        total = tf.sin(total) + tf.reduce_sum(batch * batch)
    return total


def energy_gradient():
    x = tf.constant(ROWS)
    with tf.GradientTape() as tape:
        tape.watch(x)
        total = x[0, 0]
        for first in [1, 3, 5] * 2:
            total = tf.sin(total) + tf.reduce_sum(x[first : first + 2] ** 2)
    return tape.gradient(total, x)


def repeats(x):
    ends = slices(x).repeat(0).concatenate(slices(x).take(0).repeat()).concatenate(slices(x).skip(-1))
    return digest(ends.concatenate(slices(x).repeat().take(17)).concatenate(slices(x).take(-1).repeat(2).skip(3)))


PIPELINES = {
    "ranges": lambda x: digest(
        Dataset.range(3, 40, 7).concatenate(Dataset.range(9, -3, -4)).concatenate(Dataset.range(5, 5))
    ),
    "map": lambda x: digest(slices(x).map(lambda row: row * x[1], num_parallel_calls=2).filter(lambda row: row[0] > 1)),
    "batch": lambda x: digest(slices(x).batch(3).concatenate(slices(x).batch(3, drop_remainder=True))),
    "padded": lambda x: digest(Dataset.range(6).map(lambda i: (tf.range(i), tf.fill([2, i], "ab"), i)).padded_batch(4)),
    "zip": lambda x: digest(
        Dataset.zip(slices(x).filter(lambda row: row[0] > 1), Dataset.from_tensors(x).repeat()).enumerate(5)
    ),
    "repeat": repeats,
    "shuffle": lambda x: digest(Dataset.range(10).shuffle(4, seed=7).repeat(3)),
    "fixed_shuffle": lambda x: digest(
        slices((x, x[:, 1])).shuffle(99, seed=3, reshuffle_each_iteration=False).repeat(2)
    ),
    "scan": lambda x: digest(
        slices(x).scan(x[0], lambda s, row: (s + row, s * row)).take_while(lambda row: row[0] < 20).cache()
    ),
    "flat_map": lambda x: digest(Dataset.range(4).flat_map(lambda i: slices(x).take(i).flat_map(slices))),
    "unbatch": lambda x: digest(slices(x).batch(3).unbatch().shard(2, 1)),
    "single": lambda x: slices(x).batch(9).get_single_element(),
    "nested": lambda x: digest(Dataset.range(4).map(lambda i: digest(slices(x).take(i)))),
    "epochs": epochs,
    "cached": cached,
    "anonymous": anonymous,
    "choice": choice,
    "energy": energy,
}


def add_iterators(x):
    once = v1.data.make_one_shot_iterator(Dataset.range(3).map(lambda i: i * i))
    tf.identity(once.get_next(), name="once")
    shared = v1.data.Iterator.from_structure(tf.int64, [])
    tf.identity(shared.get_next(), name="next")
    shared.make_initializer(slices(x).map(lambda row: tf.cast(row[1] * 3 + 0.5, tf.int64)), name="start_rows")
    shared.make_initializer(Dataset.range(-2, 2).map(lambda i: 6 // i), name="start_quotients")
    tf.identity(v1.data.Iterator.from_string_handle(once.string_handle(), tf.int64, []).get_next(), name="by_handle")
    paths = v1.placeholder(tf.string, name="paths")
    for name, source in ("lines", tf.data.TextLineDataset), ("records", tf.data.TFRecordDataset):
        tf.identity(source(paths).batch(1 << 20).get_single_element(), name=name)
    weights = v1.get_variable("weights", initializer=[1.0, 2.0])
    v1.assign_add(weights, [1.0, 1.0])
    v1.train.Saver(sharded=True)
    v1.summary.scalar("loss", x[0, 0])
    tf.identity(v1.summary.merge_all(), name="summaries")


with tf.io.TFRecordWriter("records.tfrecord") as writer:
    for record in b"first", b"", b"third":
        writer.write(record)

answers = {name: tf.function(pipeline)(tf.constant(ROWS)).numpy() for name, pipeline in PIPELINES.items()}
answers["cached"] = cached(tf.constant(ROWS)).numpy()  # In a function, its passes would overlap.
answers["gradient"] = energy_gradient().numpy()
with tf.Graph().as_default() as graph:
    rows = v1.placeholder_with_default(ROWS, [None, 2], name="x")
    for name, pipeline in PIPELINES.items():
        tf.identity(tf.function(pipeline)(rows), name=f"{name}/got")
    for name, answer in answers.items():
        tf.constant(answer, name=f"{name}/want")
    add_iterators(rows)

written = graph.as_graph_def()
for node in [*written.node, *(node for function in written.library.function for node in function.node_def)]:
    node.ClearField("experimental_type")
    node.ClearField("experimental_debug_info")
Path("pipelines.pb").write_bytes(written.SerializeToString())
