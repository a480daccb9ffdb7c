import tempfile
import unittest

import numpy as np
import whorl

FOLDER = "tests/training"
EACH = {"x": f"{FOLDER}/x.npy", "y": np.load(f"{FOLDER}/y.npy")}


class Training(unittest.TestCase):
    def test_a_run_that_is_stopped_and_resumed_gives_tensorflows_weights(self):
        def stop(epoch, *_):
            if epoch == 2:
                raise InterruptedError

        with tempfile.TemporaryDirectory() as folder:
            settings = {"batch": 7, "epochs": 3, "optimizer": "adam", "save": f"{folder}/net", "resume": True}
            with self.assertRaises(InterruptedError):
                whorl.load(f"{FOLDER}/recurrent.pb").train(EACH, "loss", progress=stop, **settings)
            model = whorl.load(f"{FOLDER}/recurrent.pb")
            model.train(EACH, "loss", **settings)
        np.testing.assert_allclose(model.run("weights"), np.load(f"{FOLDER}/weights.npz")["adam"], atol=2e-6)
        whole = model.run("prediction", {"x": np.load(EACH["x"])})
        np.testing.assert_allclose(model.run_each(["prediction"], EACH, batch=5)["prediction"], whole, atol=1e-6)
