"""Speed peer: BenchMARL's MAPPO on a VMAS scenario, with logging and evaluation off.

It does the reference workload in docs/performance.md for one seed and prints JSON.
"""

import argparse
import json
import tempfile
import time

START = time.perf_counter()

import benchmarl
import torch
from benchmarl.algorithms import MappoConfig
from benchmarl.environments import VmasTask
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.experiment.callback import Callback
from benchmarl.models import GruConfig, MlpConfig

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--task", choices=["simple_adversary", "simple_tag"], default="simple_adversary")
parser.add_argument("--model", choices=["mlp", "gru"], default="mlp")
parser.add_argument("--device", default="cpu")
parser.add_argument("--envs", type=int, default=256)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--iterations", type=int, default=20)
args = parser.parse_args()

STEPS, EPOCHS, MINIBATCHES = 25, 4, 4
FRAMES = args.envs * STEPS


class Stopwatch(Callback):
    """Notes when each batch arrives; the first iteration counts as start-up."""

    def __init__(self):
        super().__init__()
        self.times = []

    def on_batch_collected(self, batch):
        self.times.append(time.perf_counter())


task = VmasTask[args.task.upper()].get_from_yaml()
task.config["max_steps"] = STEPS

config = ExperimentConfig.get_from_yaml()
config.sampling_device = config.train_device = config.buffer_device = args.device
config.prefer_continuous_actions = config.evaluation = config.render = config.create_json = False
config.loggers, config.lr, config.clip_grad_val = [], 1e-3, 0.5
config.max_n_frames = FRAMES * (args.iterations + 2)
config.on_policy_n_envs_per_worker = args.envs
config.on_policy_collected_frames_per_batch = FRAMES
config.on_policy_minibatch_size = FRAMES // MINIBATCHES
config.on_policy_n_minibatch_iters = EPOCHS

algorithm = MappoConfig.get_from_yaml()
algorithm.entropy_coef = 0.01

critic = actor = MlpConfig([args.width] * 2, torch.nn.Linear, torch.nn.ReLU)
if args.model == "gru":
    actor = GruConfig.get_from_yaml()
    actor.hidden_size, actor.mlp_num_cells, actor.mlp_activation_class = (
        args.width,
        [args.width],
        torch.nn.ReLU,
    )

stopwatch = Stopwatch()
with tempfile.TemporaryDirectory() as config.save_folder:
    Experiment(task, algorithm, actor, 0, config, critic, callbacks=[stopwatch]).run()

print(
    json.dumps(
        vars(args)
        | {
            "peer": f"benchmarl {benchmarl.__version__}",
            "seeds": 1,
            "startup_s": round(stopwatch.times[1] - START, 1),
            "frames_per_s": round(FRAMES * args.iterations / (stopwatch.times[-1] - stopwatch.times[1])),
        }
    )
)
