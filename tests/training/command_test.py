"""`run --each`, `train` and the collective ops, alone and under mpirun. WHORL names the command.

MPI stays on the loopback, or in network namespaces that a test makes. record.py made the model and the weights.
"""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
WHORL = Path(os.environ["WHORL"]).resolve()
MODEL = HERE / "recurrent.pb"
DATA = ["--each", f"x={HERE}/x.npy", "--each", f"y={HERE}/y.npy", "--batch", "7"]
RECORDED = dict(np.load(HERE / "weights.npz"))
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1"
LOOPBACK = f"{MPIRUN} --mca btl self,vader --mca oob_tcp_if_include lo".split()
needs_mpi = unittest.skipUnless((WHORL.parent / "libwhorl_mpi.so").exists(), "the MPI module was not built")

# Runs inside a new namespace, and makes a second. mpirun reaches that through `enter`, in place of ssh.
TWO_NAMESPACES = f"""
set -e
unshare --net --uts sleep 60 >/dev/null 2>&1 & other=$!
trap 'kill $other' EXIT
while [ "$(readlink /proc/$other/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.01; done
ip link add name near type veth peer name far netns $other
ip address add 10.9.0.1/24 dev near; ip link set near up; ip link set lo up
nsenter -t $other -n -u sh -c 'hostname far; ip address add 10.9.0.2/24 dev far; ip link set far up; ip link set lo up'
printf '#!/bin/sh\\nshift\\nexec nsenter -t %s -n -u sh -c "$*"\\n' $other >enter; chmod +x enter
{MPIRUN} --mca plm_rsh_agent "$PWD/enter" --mca btl self,tcp --mca btl_tcp_if_include 10.9.0.0/24 \\
  --mca oob_tcp_if_include 10.9.0.0/24 --mca rtc ^hwloc --host 10.9.0.1,10.9.0.2 -n 2 "$@"
"""


def command(*words, processes=0):
    return [*([*LOOPBACK, "-n", str(processes)] if processes else []), str(WHORL), *map(str, words)]


def node(name, op, *inputs, **attrs):
    fields = [f'input: "{source}"' for source in inputs]
    fields += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attrs.items()]
    return f'node {{ name: "{name}" op: "{op}" {" ".join(fields)} }}\n'


class Case(unittest.TestCase):
    def setUp(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, words, status=0):
        done = subprocess.run(words, capture_output=True, text=True, timeout=60)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def whorl(self, *words, processes=0, status=0):
        return self.call(command(*words, processes=processes), status)

    def train(self, *words, **options):
        return self.whorl("train", MODEL, *DATA, "--save", "net", *words, **options)

    def weights(self, prefix="net"):
        self.whorl("run", MODEL, "--checkpoint", prefix, "--fetch", "weights=weights.npy")
        return np.load("weights.npy")

    def check_recorded(self, name, processes):
        how = ["--target", name] if name in ("clipped", "summed") else ["--loss", "loss", "--optimizer", name]
        self.assertNotIn("whole batches", self.train(*how, "--epochs", 3, processes=processes).stderr)
        np.testing.assert_allclose(self.weights(), RECORDED[name], atol=2e-6, err_msg=f"{name} in {processes}")

    def check_scores(self, processes):
        self.train("--loss", "loss")
        run = ["run", MODEL, "--checkpoint", "net"]
        self.whorl(*run, "--feed", f"x={HERE}/x.npy", "--fetch", "prediction=whole.npy")
        np.save("turned.npy", np.asfortranarray(np.load(HERE / "x.npy").astype(">f4")))
        fetches = ["--fetch", "prediction=p.npy", "--fetch", "prediction=p.csv", "--fetch", "x"]
        done = self.whorl(*run, "--each", "x=turned.npy", "--batch", 7, *fetches, "--json", processes=processes)
        np.testing.assert_allclose(np.load("p.npy"), np.load("whole.npy"), atol=1e-6)
        np.testing.assert_allclose(np.loadtxt("p.csv", ndmin=2), np.load("whole.npy"), atol=1e-6)
        np.testing.assert_array_equal(np.float32(json.loads(done.stdout)["value"]), np.load("turned.npy"))

    def check_resumes(self, stop, processes):
        """`stop` gets the job once it has saved, and must end it."""
        words = ["train", MODEL, *DATA, "--loss", "noisy_loss", "--optimizer", "adam", "--shuffle", 5, "--resume"]
        words += ["--validate", 0.2, "--no-native"]
        broken = [*words, "--save", "net", "--log", "net.csv"]
        job = subprocess.Popen(
            command(*broken, "--epochs", 10**6, "--save-every", 0.02, processes=processes),
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A shell's background job ignores it.
        )
        self.addCleanup(job.wait)
        self.addCleanup(job.terminate)
        while not Path("net.index").exists() and job.poll() is None:
            time.sleep(0.005)
        stop(job)
        message = job.communicate(timeout=10)[1].decode()
        self.assertNotEqual(job.returncode, 0)
        epochs = ["--epochs", len(Path("net.csv").read_text().splitlines()) // 3 + 2]
        self.whorl(*broken, *epochs, processes=processes)
        self.whorl(*words, *epochs, "--save", "whole", "--log", "whole.csv", processes=processes)
        np.testing.assert_array_equal(self.weights(), self.weights("whole"))
        self.assertEqual(Path("net.csv").read_text(), Path("whole.csv").read_text())
        return message


class Alone(Case):
    def test_training_gives_tensorflows_weights(self):
        for name in RECORDED:
            self.check_recorded(name, 0)

    def test_batches_join_to_the_whole(self):
        self.check_scores(0)

    def test_ctrl_c_saves_and_resuming_gives_the_same_bits(self):
        self.assertIn("can be resumed", self.check_resumes(lambda job: job.send_signal(signal.SIGINT), 0))
        self.assertIn("cannot resume", self.train("--loss", "loss", "--resume", status=1).stderr)

    def test_a_new_log_of_a_resumed_run_has_headings(self):
        for epochs, log in (1, "first.csv"), (2, "second.csv"), (3, "second.csv"):
            self.train("--loss", "loss", "--resume", "--epochs", epochs, "--log", log)
        lines = Path("second.csv").read_text().splitlines()
        self.assertEqual([line.split(",")[0] for line in lines], ["epoch", *"22223333"])

    def test_a_shuffle_takes_each_row_once(self):
        still = ["--loss", "loss", "--rate", 1e-30, "--epochs", 2, "--log", "log.csv", "--save", "net"]
        orders = []
        for shuffle in [], ["--shuffle", 0]:
            self.whorl("train", MODEL, *DATA[:4], "--batch", 1, *still, *shuffle)
            orders += np.loadtxt("log.csv", delimiter=",", skiprows=1, usecols=2).reshape(2, -1).tolist()
        self.assertEqual(len({tuple(order) for order in orders}), 3)
        self.assertEqual(len({tuple(sorted(order)) for order in orders}), 1)

    def test_a_loss_that_is_not_finite_leaves_the_last_checkpoint(self):
        done = self.train("--loss", "loss", "--rate", 1e6, "--epochs", 50, "--save-every", 1e-9, status=1)
        self.assertIn("finite", done.stderr)
        self.train("--loss", "loss")
        before = self.weights()
        self.train("--loss", "loss", "--rate", 1e6, "--epochs", 50, status=1)
        np.testing.assert_array_equal(self.weights(), before)

    def test_a_target_that_trains_nothing_is_refused(self):
        self.assertIn("'loss' changes no variable", self.train("--target", "loss", status=1).stderr)
        self.assertIn("a tensor that the model computes", self.train("--loss", "mse", status=1).stderr)
        self.assertEqual(os.listdir(), [])

    def test_show_takes_no_awaited_update_for_an_output(self):
        self.assertIn("likely outputs:\n  prediction: float32[?,1]\nloss:", self.whorl("show", MODEL).stdout)

    def test_arrays_of_different_lengths_are_refused(self):
        np.save("short.npy", np.zeros((22, 1), "f"))
        done = self.whorl("train", MODEL, *DATA[:2], "--each", "y=short.npy", "--loss", "loss", "--save", "n", status=1)
        self.assertIn("has 22 rows", done.stderr)
        self.assertEqual(os.listdir(), ["short.npy"])

    def test_memory_does_not_grow_with_the_rows(self):
        np.lib.format.open_memmap("large.npy", "w+", "f", (1 << 20, 1024))  # 4 GiB, sparse on disk.
        axis = "tensor { dtype: DT_INT32 tensor_shape {} int_val: 1 }"
        Path("sum.pbtxt").write_text(
            node("x", "Placeholder", dtype="type: DT_FLOAT")
            + node("axis", "Const", dtype="type: DT_INT32", value=axis)
            + node("y", "Sum", "x", "axis", T="type: DT_FLOAT")
        )
        words = command("run", "sum.pbtxt", "--each", "x=large.npy", "--batch", 512, "--fetch", "y=y.npy")
        job = subprocess.Popen(words)
        _, status, usage = os.wait4(job.pid, 0)
        job.returncode = status
        self.assertEqual((status, np.load("y.npy").shape), (0, (1 << 20,)))
        print(f"Scoring 4 GiB took {usage.ru_maxrss >> 10} MiB at most", file=sys.stderr)
        if b"__asan_init" not in WHORL.read_bytes():  # It holds on to freed memory.
            self.assertLess(usage.ru_maxrss, 200_000_000 >> 10)


class Collectives(Case):
    def exchange(self, op, inputs, **attrs):
        """Gives y = op(x) and the gradient of all processes' sums of y * y / 2, for each process."""
        real, size = "type: DT_DOUBLE", len(inputs)
        count = f"tensor {{ dtype: DT_INT32 tensor_shape {{}} int_val: {size} }}"
        Path("g.pbtxt").write_text(
            node("x", "Placeholder", dtype=real)
            + node("n", "Const", dtype="type: DT_INT32", value=count)
            + node("y", op, "x", *("n" * 3 * op.endswith("V2")), T=real, **attrs)
            + node("z", "L2Loss", "y", T=real)
        )
        self.whorl("grad", "g.pbtxt", "--of", "z", "--wrt", "x", "-o", "g.pb")
        words = []
        for rank, x in enumerate(inputs):
            fetches = ["--fetch", f"y={rank}.npz", "--fetch", f"grad/0={rank}.npz"]
            words += [":", "-n", "1", *command("run", "g.pb", "--feed", f"x={x}", *fetches)]
        self.call(words[3:] if size == 1 else LOOPBACK + words[1:])
        return [[array.tolist() for array in dict(np.load(f"{rank}.npz")).values()] for rank in range(size)]

    def test_one_process_needs_no_mpi(self):
        for op in "CollectiveGatherV2", "CollectiveBcastSendV2", "HorovodAllreduce", "HorovodAllgather":
            self.assertEqual(self.exchange(op, [[1, 2]]), [[[1, 2], [1, 2]]])
        self.assertNotIn("libmpi", self.call(["readelf", "-d", WHORL]).stdout)

    @needs_mpi
    def test_values_and_gradients(self):
        xs = [[1, 6], [3, 2]]
        mean, most = dict(merge_op='s: "Add"', final_op='s: "Div"'), dict(merge_op='s: "Max"', final_op='s: "Id"')
        for op, inputs, attrs, expected in [
            ("CollectiveReduceV2", xs, mean, [[[2, 4], [2, 4]]] * 2),
            ("CollectiveReduceV2", xs, most, [[[3, 6], [0, 12]], [[3, 6], [6, 0]]]),
            ("CollectiveReduceScatterV2", xs, mean, [[[2], [1, 2]], [[4], [1, 2]]]),
            ("CollectiveGatherV2", xs, {}, [[[1, 6, 3, 2], [2, 12]], [[1, 6, 3, 2], [6, 4]]]),
            ("HorovodAllreduce", xs, {}, [[[4, 8], [8, 16]]] * 2),
            ("HorovodGroupedAllreduce", xs, dict(num_tensors="i: 1", reduce_op="i: 0"), [[[2, 4], [2, 4]]] * 2),
            ("HorovodAllgather", [[1], [3, 2]], {}, [[[1, 3, 2], [2]], [[1, 3, 2], [6, 4]]]),
            ("HorovodBroadcast", xs, dict(root_rank="i: 1"), [[[3, 2], [0, 0]], [[3, 2], [6, 4]]]),
        ]:
            self.assertEqual(self.exchange(op, inputs, **attrs), expected, op)


@needs_mpi
class Together(Case):
    def test_training_gives_tensorflows_weights(self):
        for processes in 1, 2, 3:
            self.check_recorded("adam", processes)
            self.check_recorded("clipped", processes)
        self.check_recorded("sgd", 3)
        self.check_recorded("summed", 3)

    def test_batches_join_to_the_whole(self):
        self.check_scores(3)

    def test_a_killed_process_ends_the_job_and_resuming_gives_the_same_bits(self):
        def kill_one(job):
            children = self.call(["ps", "-o", "pid=", "--ppid", str(job.pid)]).stdout.split()
            os.kill(int(children[-1]), signal.SIGKILL)

        self.assertIn("signal 9", self.check_resumes(kill_one, 2))

    def test_a_loss_that_does_not_add_up_over_rows_is_not_shared(self):
        results = []
        for processes in 1, 2:
            done = self.train("--target", "rooted", processes=processes)
            self.assertEqual("whole batches" in done.stderr, processes == 2)
            results.append(self.whorl("run", MODEL, "--checkpoint", "net", "--fetch", "w", "--fetch", "average").stdout)
        self.assertEqual(*results)

    def test_run_refuses_a_target_that_each_process_would_apply_alone(self):
        done = self.call(command("run", MODEL, *DATA, "--target", "summed", processes=2), status=1)
        self.assertIn("on its own rows alone", done.stderr)

    def test_a_program_hands_over_its_own_communicator(self):
        done = self.call([*LOOPBACK, "-n", "3", WHORL.parent / "tests/own_communicator"])
        self.assertEqual(sorted(done.stdout.split()), ["0:2", "1:2", "2:1"])

    def test_a_process_that_fails_ends_the_job(self):
        done = self.train("--loss", "loss", "--log", "missing/log.csv", processes=2, status=1)
        self.assertIn("missing/log.csv", done.stderr)
        self.assertIn("process 0 has failed", done.stderr)

    def test_training_across_two_network_namespaces(self):
        unshare = ["unshare", "--user", "--map-root-user", "--net"]
        if subprocess.run([*unshare, *shlex.split("ip link add name a1 type veth peer name b1")]).returncode:
            self.skipTest("this system lets nobody make network namespaces")
        for name, how in ("sgd", ["--loss", "loss"]), ("clipped", ["--target", "clipped"]):
            words = command("train", MODEL, *DATA, *how, "--epochs", 3, "--save", "net")
            self.call([*unshare, "sh", "-c", TWO_NAMESPACES, "sh", *words])
            np.testing.assert_allclose(self.weights(), RECORDED[name], atol=2e-6)


if __name__ == "__main__":
    unittest.main()
