"""Time tom-bench's training after start-up, as the peers time theirs, and print JSON.

    python -m benchmarks.ours [SWEEP] [KEY=VALUE ...] [--iterations N]

Runs, batches, workers and mode are the ones that `tom-bench run` would choose. Every worker first builds
its batches and takes a turn with each team, which is the start-up. Then they all start together.
"""

import time

START = time.perf_counter()

import argparse
import json
import multiprocessing

import torch

from tom_bench.config import overrides, sweeps
from tom_bench.config.expansion import Expansion
from tom_bench.launch import batches
from tom_bench.launch.job import Recycler
from tom_bench.launch.placement import Placement
from tom_bench.launch.processes import can_fork, prepare_worker
from tom_bench.training.trainer import Trainer


def flops_per_frame(trainer: Trainer) -> float:
    """Of the matrix products: a weight costs 2 going forward, and about 6 in an update."""
    spec, total = trainer.spec, 0.0
    share = 1 if spec.schedule == "simultaneous" else 1 / len(trainer.learners)
    for learner in trainer.learners.values():
        policy, critic = (
            sum(weight.numel() for weight in network.parameters() if weight.dim() > 1) / learner.runs
            for network in (learner.policy, learner.policy.algorithm)
        )
        policy *= learner.policy.plan.own.agents
        total += 2 * policy + share * (4 * critic + 6 * spec.ppo.epochs * (policy + critic))
    return total


def plan(sweep: str, keys: list[str]) -> tuple[Placement, list[batches.Batch]]:
    # Turns of one iteration, so that both teams' updates are ready after two; and no evaluation.
    fixed = {"ppo.swap_frames": 1, "evaluation.points": 0, "frames": 10**9}
    request = sweeps.load(sweep, fixed | overrides.parse(keys))
    placement = Placement.choose(request.keys, None)
    return placement, batches.form([record.spec for record in Expansion(request).records], placement)


def advance(trainer: Trainer, iterations: int) -> None:
    for _ in range(iterations):
        trainer.advance()
    if trainer.device.type == "cuda":
        torch.cuda.synchronize()


def work(share, device, cores, iterations, barrier, results) -> None:
    try:
        prepare_worker(cores)
        trainers = [Recycler(cores)(batch.specs, device, batch.compiled, batch.traced) for batch in share]
        for trainer in trainers:
            advance(trainer, 2)
        barrier.wait()
        for trainer in trainers:
            advance(trainer, iterations)
        barrier.wait()
        memory = torch.cuda.max_memory_reserved() if device != "cpu" else 0
        results.put((trainers[0].mode, flops_per_frame(trainers[0]), memory))
    except BaseException:
        barrier.abort()
        raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", nargs="?", default="speed")
    parser.add_argument("keys", nargs="*")
    parser.add_argument("--iterations", type=int, default=20)
    args = parser.parse_args()

    placement, planned = plan(args.sweep, args.keys)
    workers, cores = min(placement.workers, len(planned)), placement.cores_each(len(planned))

    context = multiprocessing.get_context("fork" if can_fork() else "spawn")
    barrier, results = context.Barrier(workers + 1), context.SimpleQueue()
    for index in range(workers):
        arguments = planned[index::workers], placement.devices[0], cores, args.iterations, barrier, results
        context.Process(target=work, args=arguments).start()
    barrier.wait()
    ready = time.perf_counter()
    barrier.wait()
    frames = sum(spec.frames_per_iteration for batch in planned for spec in batch.specs)
    speed = args.iterations * frames / (time.perf_counter() - ready)
    modes, flops, memory = zip(*(results.get() for _ in range(workers)), strict=True)
    figures = {"startup_s": round(ready - START, 1), "frames_per_s": round(speed), "mode": modes[0]}
    print(
        json.dumps(figures | {"kflop_per_frame": round(flops[0] / 1e3), "gpu_mb": round(sum(memory) / 1e6)})
    )


if __name__ == "__main__":
    main()
