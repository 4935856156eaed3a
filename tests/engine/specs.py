"""Small runs, without the launcher."""

import torch

from tom_bench import catalog
from tom_bench.config.settings import PPO, Evaluation, RunSpec, TeamSettings
from tom_bench.envs.simulator import Simulator
from tom_bench.training.trainer import Trainer


def plugin(kind, source, options):
    loaded = catalog.load(kind, str(source))
    known = {key: value for key, value in options.items() if key in loaded.Options.model_fields}
    return catalog.describe(loaded).model_copy(update={"options": loaded.Options(**known).model_dump()})


def spec(good="plain", adversary=None, *, task="physical_deception", seed=0, iterations=4, **settings):
    """`settings` holds any of the run's, PPO's, the task's, the methods' and the algorithm's settings."""
    settings = {"envs": 8, "steps": 6, "epochs": 2, "minibatches": 2, "width": 16} | settings
    ppo = PPO(**{key: value for key, value in settings.items() if key in PPO.model_fields})
    names = Simulator(catalog.load_task(str(task))(), 1).teams
    teams = dict(zip(names, (good, adversary or good), strict=False))
    model = plugin("model", settings.get("model", "mlp"), settings)
    own = TeamSettings(
        algorithm=plugin("algorithm", settings.get("algorithm", "mappo"), settings),
        model=None if model.name in ("mlp", "gru") else model,
        share=settings.get("share", True),
    )
    return RunSpec(
        task=plugin("task", task, settings),
        baseline="test",
        seed=seed,
        teams={team: plugin("method", name, settings) for team, name in teams.items()},
        frames=iterations * ppo.envs * ppo.steps,
        model=model.name,
        schedule=settings.get("schedule", "simultaneous"),
        ppo=ppo,
        evaluation=Evaluation(
            points=settings.get("points", 0), episodes=8, final_episodes=settings.get("final", 8)
        ),
        team_settings={} if own == TeamSettings() else dict.fromkeys(teams, own),
    )


def trained(specs, iterations=None, **keywords):
    return finish(Trainer(specs, **keywords), iterations)


def finish(trainer, iterations=None):
    while not trainer.finished and trainer.iteration != iterations:
        trainer.advance()
    return trainer


def weights(trainer, run=0):
    return torch.cat([learner.optimiser.state[0, run].cpu() for learner in trainer.learners.values()])
