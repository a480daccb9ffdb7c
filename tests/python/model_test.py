"""Loading, running and writing models, and the manual's examples."""

import contextlib
import doctest
import io
import tempfile
import unittest
from pathlib import Path

import numpy as np
import whorl
from numpy.testing import assert_allclose, assert_array_equal

ROOT = Path(__file__).resolve().parents[2]
SCALED = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "w" op: "VariableV2" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: 2 } } } } }
node { name: "y" op: "Mul" input: "x" input: "w" attr { key: "T" value { type: DT_FLOAT } } }
"""


class Models(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.loop = whorl.load(ROOT / "examples/time_stepping.pbtxt")

    def test_running(self):
        self.assertEqual(self.loop(k=50, steps=2), {"x": 0.25})
        self.assertEqual(self.loop.run(["x", "k"], {"k": 50, "steps": 1}), (0.5, 50))
        self.assertRaisesRegex(whorl.Error, "did you mean 'steps'", self.loop, k=1, step=2)
        self.assertRaisesRegex(whorl.Error, "int32", self.loop, k=1, steps=2.5)
        self.assertRaises(OverflowError, self.loop, k=1, steps=2**40)
        self.assertIn("digraph", self.loop.show().dot)
        with contextlib.redirect_stderr(io.StringIO()) as output:
            self.loop.run("x", {"k": 50, "steps": 2}, watch="time/step")
        self.assertEqual(output.getvalue(), "time/step: float64[] = 0.5\ntime/step: float64[] = 0.25\n")

    def test_a_v1_loop_is_differentiated_and_batched(self):
        rates = np.array([0.5, 2.0])
        slopes = whorl.vmap(whorl.grad(lambda k: self.loop(k=k, steps=100)["x"]))(rates)
        assert_allclose(slopes, -((1 - rates / 100) ** 99))
        twice = whorl.jit(lambda k: self.loop(k=self.loop(k=k, steps=1)["x"], steps=1)["x"])
        assert_allclose(twice(50.0), 0.995)

    def test_variables(self):
        (self.folder / "scaled.pbtxt").write_text(SCALED)
        model = whorl.load(self.folder / "scaled.pbtxt")
        model.variables["w"] = [2, 3]
        assert_array_equal(model([1, 10])["y"], [2, 30])
        assert_array_equal(whorl.grad(lambda x: model(x)["y"].sum())(np.ones(2)), [2, 3])
        self.assertRaisesRegex(whorl.Error, r"float32\[2\]", model.variables.__setitem__, "w", [1, 2, 3])
        model.save(self.folder / "ckpt")
        assert_array_equal(dict(whorl.load(self.folder / "scaled.pbtxt", self.folder / "ckpt").variables)["w"], [2, 3])
        model.convert(self.folder / "frozen.pb", freeze=True)
        model.export(self.folder / "saved", {"input": "x"}, {"output": "y"})
        assert_array_equal(whorl.load(self.folder / "frozen.pb").run("y", {"x": 2}), [4, 6])
        assert_array_equal(whorl.load(self.folder / "saved")(input=2)["output"], [4, 6])

    def test_a_transformed_function_is_written(self):
        slopes = whorl.vmap(whorl.grad(lambda x: whorl.fori_loop(0, 2, lambda i, y: y * x, x)))
        slopes.export(self.folder / "saved", whorl.Spec([None], float))
        slopes.convert(self.folder / "v1.pb", np.zeros(2), to="v1")
        assert_array_equal(whorl.load(self.folder / "saved")(x=[1, 2, 3])["output"], [3, 12, 27])
        assert_array_equal(whorl.load(self.folder / "v1.pb")(x=[1, 2])["output"], [3, 12])

    def test_the_manual(self):
        (self.folder / "examples").symlink_to(ROOT / "examples")
        for page in "docs/python.md", "README.md":
            text = (ROOT / page).read_text().replace("```", "")  # An empty line ends an example's output.
            test = doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
            with contextlib.chdir(self.folder):
                self.assertEqual(doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed, 0)
