"""Small runs, without the launcher."""

import torch

from tom_bench import catalog
from tom_bench.config.settings import PPO, Evaluation, RunSpec
from tom_bench.envs.simulator import Simulator
from tom_bench.training.trainer import Trainer


def plugin(source, kind, options):
    known = {key: value for key, value in options.items() if key in kind.Options.model_fields}
    values = kind.Options(**known).model_dump()
    return {
        "name": kind.name,
        "source": source,
        "digest": "",
        "bundled": True,
        "version": 1,
        "options": values,
    }


def spec(good="plain", adversary=None, *, task="physical_deception", seed=0, iterations=4, **settings):
    """`settings` holds any of the run's, PPO's, the task's and the methods' settings."""
    kind = catalog.load_task(task)
    ppo = {"envs": 8, "steps": 6, "epochs": 2, "minibatches": 2, "width": 16}
    ppo = PPO(**ppo | {key: value for key, value in settings.items() if key in PPO.model_fields})
    teams = zip(Simulator(kind(), 1).teams, (good, adversary or good), strict=False)
    return RunSpec(
        task=plugin(task, kind, settings),
        baseline="test",
        seed=seed,
        teams={team: plugin(name, catalog.load_method(name), settings) for team, name in teams},
        frames=iterations * ppo.envs * ppo.steps,
        model=settings.get("model", "mlp"),
        schedule=settings.get("schedule", "simultaneous"),
        ppo=ppo,
        evaluation=Evaluation(
            points=settings.get("points", 0), episodes=8, final_episodes=settings.get("final", 8)
        ),
    )


def trained(specs, iterations=None, **keywords):
    trainer = Trainer(specs, **keywords)
    while not trainer.finished and trainer.iteration != iterations:
        trainer.advance()
    return trainer


def weights(trainer, run=0):
    return torch.cat([learner.optimiser.state[0, run].cpu() for learner in trainer.learners.values()])
