"""Times the first step of other people's models in Whorl and in TensorFlow. It checks no answers.

Each model has a folder with a case.json, whose `model` names the file, whose optional `args` are
more words for whorl, and whose `steps` each have `feed`, `fetch` and `target`.
"""

# Like TensorFlow, protobuf comes without types.
# mypy: disable-error-code="import"

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from peers import best_time, direct_call
from steps import Row, Step, bench

tf1 = tf.compat.v1


def find_steps(models: Path) -> dict[str, Step]:
    """Leaves out the models that train, since their step does not repeat."""
    steps = {}
    for file in sorted(models.glob("*/case.json")):
        case = json.loads(file.read_text())
        first = case["steps"][0]
        if first["fetch"] and not any(step["target"] for step in case["steps"]):
            options = case.get("args", [])
            steps[file.parent.name] = Step(file.parent, case["model"], first["feed"], list(first["fetch"]), options)
    return steps


def import_graph(model: Path) -> None:
    graph = tf1.GraphDef()
    if model.name.endswith("txt"):
        text_format.Parse(model.read_bytes(), graph)
    else:
        graph.ParseFromString(model.read_bytes())
    for node in graph.node:
        node.device = ""
    tf.import_graph_def(graph, name="")


def load(session: Any, step: Step) -> Any:
    """Loads the model into the session, and gives the signature that the step names, if any."""
    model = step.folder / step.model
    options = dict(zip(step.options[::2], step.options[1::2], strict=True))
    if model.is_dir():
        meta_graph = tf1.saved_model.load(session, options.get("--tags", "serve").split(","), str(model))
        return meta_graph.signature_def[options["--signature"]] if "--signature" in options else None
    if "--checkpoint" in options:
        saver = tf1.train.import_meta_graph(str(model), clear_devices=True)
        saver.restore(session, str(step.folder / options["--checkpoint"]))
    else:
        import_graph(model)
    return None


def tensor_name(name: str, keys: Any) -> str:
    if name in keys:
        return str(keys[name].name)
    return name if ":" in name else f"{name}:0"


def time_tensorflow(step: Step) -> float:
    """With Grappler on, as it ships."""
    with tf.Graph().as_default(), tf1.Session(config=tf1.ConfigProto(allow_soft_placement=True)) as session:
        signature = load(session, step)
        inputs, outputs = (signature.inputs, signature.outputs) if signature else ({}, {})
        feeds = {tensor_name(name, inputs): np.load(step.folder / file) for name, file in step.feeds.items()}
        return best_time(direct_call(session, feeds, [tensor_name(name, outputs) for name in step.fetches]))


def measure(whorl: str, step: Step) -> Row:
    theirs = time_tensorflow(step)
    ours = bench(whorl, step)["min_s"]
    return {"tf_ms": 1e3 * theirs, "whorl_ms": 1e3 * ours, "x_tf": theirs / ours}
