"""Writes a small recurrent model, its data, and the weights to which TensorFlow 2.19 trains it.

Run it in this folder. There are 23 rows in batches of 7, so the last has fewer rows than three processes.
"""

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
random = np.random.default_rng(0)
xs, ys = random.normal(size=(23, 5, 3)).astype("f"), random.normal(size=(23, 1)).astype("f")
np.save("x.npy", xs)
np.save("y.npy", ys)

x, y = tf.placeholder("float32", [None, 5, 3], "x"), tf.placeholder("float32", [None, 1], "y")
w = tf.Variable(random.normal(size=(7, 4)).astype("f") / 2, name="w")
v = tf.Variable(random.normal(size=(4, 1)).astype("f") / 2, name="v", use_resource=True)
_, h = tf.while_loop(
    lambda t, h: t < 5,
    lambda t, h: (t + 1, tf.tanh(tf.concat([tf.gather(x, t, axis=1), h], 1) @ w)),
    (0, tf.zeros([tf.shape(x)[0], 4])),
)
errors = tf.square(tf.identity(h @ v, "prediction") - y)
loss = tf.reduce_mean(errors, name="loss")
tf.reduce_mean(tf.nn.dropout(errors, rate=0.5, seed=1), name="noisy_loss")
weights = tf.concat([tf.reshape(w, [-1]), tf.reshape(v, [-1])], 0, "weights")
clipped, _ = tf.clip_by_global_norm(tf.gradients(loss, [w, v]), 0.5)
steps = {
    "clipped": tf.train.MomentumOptimizer(0.1, 0.9).apply_gradients(zip(clipped, [w, v], strict=True), name="clipped"),
    "summed": tf.train.GradientDescentOptimizer(0.01).minimize(tf.reduce_sum(errors), name="summed"),
}
average = tf.Variable(np.zeros(4, "f"), trainable=False, name="average")
with tf.control_dependencies([average.assign_sub(0.1 * (average - tf.reduce_mean(h, 0)))]):
    tf.train.GradientDescentOptimizer(0.01).minimize(tf.sqrt(loss), name="rooted")
tf.train.write_graph(tf.get_default_graph(), ".", "recurrent.pb", as_text=False)

steps["sgd"] = tf.train.GradientDescentOptimizer(0.01).minimize(loss)
steps["momentum"] = tf.train.MomentumOptimizer(0.01, 0.9).minimize(loss)
steps["adam"] = tf.train.AdamOptimizer(0.001).minimize(loss)
trained = {}
for name, step in steps.items():
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for first in 3 * list(range(0, 23, 7)):
            session.run(step, {x: xs[first : first + 7], y: ys[first : first + 7]})
        trained[name] = session.run(weights)
np.savez("weights.npz", **trained)
