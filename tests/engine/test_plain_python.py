"""A method means what its file says when it is run as plain Python for one run."""

import io
import os
import pickle

import pytest
import torch

from tests.engine.specs import finish, spec, trained, weights
from tests.engine.user_code import STOCK, head, line_of, write
from tom_bench import UsageError
from tom_bench.tracing.saved_attributes import SavedAttributes
from tom_bench.training.modes import choose_mode
from tom_bench.training.trainer import Trainer


def small(method, **settings):
    usual = {"task": "reference_game", "steps": 3, "max_steps": 3, "epochs": 1, "points": 4}
    return spec(method, **usual | settings)


def logged(trainer, name="intrinsic_reward", run=0):
    return [point[f"good/train/{name}"] for point in trainer.outcomes()[run].curve[1:]]


def resumed(specs, after=2):
    """Trained in two parts, through a file that is read as checkpoints are."""
    stored = io.BytesIO()
    torch.save(trained(specs, after).state_dict(), stored)
    second = Trainer(specs)
    second.load_state_dict(torch.load(io.BytesIO(stored.getvalue()), weights_only=True))
    return finish(second)


TALLY = "class Tally:\n    def __init__(self):\n        self.seen = np.zeros(1)"
COUNTERS = {
    "number": {"build": "self.n = 0", "reward": "self.n += 1\nones * self.n"},
    "made late": {"reward": "self.n = getattr(self, 'n', 0) + 1\nones * self.n"},
    "queue": {"build": "self.q = collections.deque()", "reward": "self.q.append(own)\nones * len(self.q)"},
    "object": {
        "before": TALLY,
        "build": "self.t = Tally()",
        "reward": "self.t.seen += 1\nones * self.t.seen[0]",
    },
    "tensor": {"build": "self.n = torch.zeros(())", "reward": "self.n.data.add_(1)\nones * self.n"},
    "growing buffer": {
        "build": "self.register_buffer('b', torch.zeros(0))",
        "reward": "self.b = torch.cat([self.b, torch.ones(1)])\nones * self.b.sum()",
    },
    "frozen parameter": {
        "build": "self.p = nn.Parameter(torch.zeros(1), requires_grad=False)",
        "reward": "self.p.data = self.p.data + 1\nones * self.p",
    },
    "parameter": {
        "build": "self.p = nn.Parameter(torch.zeros(1))",
        "reward": "self.p.data = self.p + 1\nones * self.p",
    },
    "option": {
        "body": "class Options(Method.Options):\n    n: float = 0.0",
        "reward": "self.options.n = self.options.n + 1\nones * self.options.n",
    },
}


@pytest.mark.parametrize("form", COUNTERS)
def test_state_counts_on_across_a_resume(tmp_path, form):
    run = small(write(tmp_path, **COUNTERS[form]))
    assert not choose_mode(run).traced
    assert logged(resumed([run])) == [1, 2, 3, 4]


def test_a_counter_that_matters_only_later_is_found(tmp_path):
    run = small(write(tmp_path, build="self.n = 0", reward="self.n += 1\nones * (self.n > 3)"))
    assert logged(trained([run])) == [0, 0, 0, 1]
    assert "`self.n`" in choose_mode(run).notes[0]


def test_a_buffer_is_traced_and_starts_afresh_for_each_seed(tmp_path):
    path = write(
        tmp_path,
        build="self.register_buffer('n', torch.zeros(self.plan.runs))",
        reward="self.n += 1\nscale(ones, self.n)",
    )
    assert choose_mode(small(path)).batched
    trainer = resumed([small(path)])
    assert logged(trainer) == [1, 2, 3, 4]
    assert trainer.reseed([small(path, seed=1)])
    assert logged(finish(trainer)) == [1, 2, 3, 4]


def test_progress_serves_a_schedule(tmp_path):
    run = small(write(tmp_path, reward="ones * self.progress"))
    assert choose_mode(run).batched
    assert logged(trained([run])) == [0, 0.25, 0.5, 0.75]


def test_a_layer_that_was_handed_progress_follows_it_across_a_resume(tmp_path):
    build = "self.n, self.held = 0, [self.progress]"
    run = small(write(tmp_path, build=build, reward="self.n += 1\nones * self.held[0]"))
    assert logged(resumed([run])) == [0, 0.25, 0.5, 0.75]


@pytest.mark.parametrize(
    "draw", ["random.random()", "np.random.rand()", "self.rng.random()", "torch.ones(1).exponential_()"]
)
def test_each_iteration_draws_anew_and_the_seed_repeats_it(tmp_path, draw):
    path = write(
        tmp_path, build="self.rng = np.random.default_rng(np.random.randint(999))", reward=f"ones * {draw}"
    )
    first = logged(trained([small(path)]))
    assert len({*first, *logged(trained([small(path, seed=1)]))}) == 8
    assert logged(resumed([small(path)])) == first


@pytest.mark.parametrize("read", ["tolist()", "item()", "numpy().item()"])
def test_a_value_is_read_in_every_iteration(tmp_path, read):
    path = write(tmp_path, reward=f"ones * (self.progress * 4).{read}")
    assert logged(trained([small(path)])) == [0, 1, 2, 3]
    assert line_of(path, read) in choose_mode(small(path)).notes[0]


@pytest.mark.parametrize(
    "reward",
    [
        "r - r.mean()",
        "torch.where(self.progress > 0.99, r - r.amax(0), r)",
        "r.flip(0) * (self.progress > 0.99)",
        "ones * r[0]",
    ],
)
def test_a_method_that_pools_runs_is_not_batched_even_if_that_shows_only_later(tmp_path, reward):
    path = write(tmp_path, reward=reward)
    mode = choose_mode(small(path))
    assert mode.traced and not mode.batched
    assert line_of(path, reward) in mode.notes[0]
    with pytest.raises(UsageError, match="cannot train in one batch"):
        Trainer([small(path), small(path, seed=1)])


def test_each_run_has_its_own_option(tmp_path):
    path = write(tmp_path, base="FirstOrder", reward="ones * self.options.belief_weight")
    assert not choose_mode(small(path)).batched
    assert [logged(trained([small(path, belief_weight=w)]))[0] for w in (0.0, 1.0)] == [0, 1]


def test_a_stock_layer_takes_an_option_and_a_loss_reads_the_reward(tmp_path):
    body = "class Options(Method.Options):\n    p: float = 0.5"
    loss = "(self.drop(batch[keys.REWARD]) == 0).float().mean()"
    path = write(tmp_path, body, build="self.drop = nn.Dropout(self.options.p)", loss=loss)
    assert [logged(trained([small(path, p=p)]), "loss_x") for p in (0.0, 1.0)] == [[0] * 4, [1] * 4]


@pytest.mark.parametrize(
    "build, network",
    [
        ("self.net = MLP(self.plan.runs, [size, 8, 1])", "self.net"),
        ("self.nets = {'a': [nn.Linear(size, 1)]}", "self.nets['a'][0]"),
        ("net = nn.Linear(size, 1)\nself.f = lambda x: net(x)", "self.f"),
        ("self.w = torch.zeros(size, requires_grad=True)", "(lambda x: x.abs() @ self.w)"),
    ],
)
def test_every_parameter_is_optimised_wherever_it_is_kept(tmp_path, build, network):
    path = write(tmp_path, build=build, loss=f"self.mean(({network}(x) - 5).square())")
    first, *_, last = logged(trained([small(path, learning_rate=0.1, final_rate=1.0, epochs=2)]), "loss_x")
    assert last < first / 3


def test_what_build_sets_or_copies_is_kept_and_each_seed_draws_its_own(tmp_path):
    build = """
    self.zeroed, self.net = MLP(self.plan.runs, [size, 1]), MLP(self.plan.runs, [size, 1])
    self.zeroed.layers[0].weight.data.zero_()
    self.target = copy.deepcopy(self.net).requires_grad_(False)
    """
    path = write(tmp_path, build=build, loss="self.mean(self.net(x).square())")
    trainer = Trainer([small(path), small(path, seed=1)])
    method = trainer.learners["good"].policy.method
    drawn = method.net.layers[0].weight.clone()
    assert not method.zeroed.layers[0].weight.any()
    assert not torch.equal(*drawn)
    finish(trainer)
    assert torch.equal(method.target.layers[0].weight, drawn)
    assert not torch.equal(method.net.layers[0].weight, drawn)


def test_a_hook_cannot_spoil_the_frames_or_replace_a_term(tmp_path):
    body = """
    def losses(self, batch):
        batch[keys.OBSERVATION].zero_()
        return {"loss_entropy": 0 * self.mean(batch[keys.LOGITS])}
    """
    path = write(tmp_path, body, reward="own[keys.OBSERVATION].zero_()\nr *= 0\nr")
    for traced in (True, False):
        ours, plain = (trained([small(method)], traced=traced) for method in (path, "plain"))
        torch.testing.assert_close(weights(ours), weights(plain))
    assert logged(ours, "loss_entropy") == logged(plain, "loss_entropy")
    assert logged(ours, "loss_entropy_method") == [0] * 4


def test_stock_modules_are_traced_and_resume_exactly(tmp_path):
    specs = [small(write(tmp_path, **STOCK))]
    mode, whole = choose_mode(specs[0]), trained(specs)
    assert mode.traced and not mode.batched and not mode.reads_labels
    assert torch.equal(weights(resumed(specs)), weights(whole))
    torch.testing.assert_close(
        weights(trained(specs, 1, traced=False)), weights(trained(specs, 1)), atol=1e-4, rtol=0
    )


def test_a_head_with_state_is_saved_with_it_and_not_disturbed_by_evaluation(tmp_path):
    before = """
    class Clock(nn.Module):
        calls = 0
        def forward(self, x):
            self.calls += 1
            return x * self.calls
    """
    build = head("Clock()", "size")
    path = write(tmp_path, before=before, build=build)
    watched, unwatched = trained([small(path)]), trained([small(path, points=0)])
    assert torch.equal(weights(watched), weights(unwatched))
    loaded = Trainer([small(path)]).learners["good"].policy
    loaded.load_weights([watched.policy(0)["teams"]["good"]])
    assert loaded.method.heads["c"].module.calls == 4 * (3 + 2)


@pytest.mark.parametrize(
    "reads, function, seen",
    [
        ("keys.TRUTH", "x.sum(-1, keepdim=True)", "the ground truth"),
        ("keys.OBSERVATION", "x.flip(-2)[..., :1]", "teammates"),
    ],
)
def test_a_policy_that_sees_too_much_is_a_diagnostic(tmp_path, reads, function, seen):
    build = head(f"lambda x: {function}", 1, reads)
    mode = choose_mode(small(write(tmp_path, build=build)))
    assert mode.reads_labels == ["good"]
    assert seen in mode.notes[0]


REFUSED = {
    r"intrinsic_reward.*\[runs, time, envs, agents\], here \[1, 3, 8, 2\].*\[1, 3, 8\]": {
        "reward": "r.mean(-1)"
    },
    r"`losses`.*'loss_x' as one number": {"loss": "x.sum(-1)"},
    r"`targets`.*'t' as \[runs, time": {
        "body": "def targets(self, rollout):\n    return {'t': torch.ones(2, 2)}"
    },
    r"'advantage', the engine's": {"body": "def targets(self, rollout):\n    return {'advantage': 1}"},
    r"changes `Idea.n`.*Keep it on `self`": {"body": "n = 0", "reward": "Idea.n += 1\nones"},
    r"changes `SEEN`": {"before": "SEEN = []", "reward": "SEEN.append(1)\nones"},
    r"changes `self.g`, which a checkpoint": {
        "build": "self.g = (n for n in range(999))",
        "reward": "ones * next(self.g)",
    },
    r"weights `NET.weight` outside itself": {
        "before": "NET = nn.Linear(1, 1)",
        "loss": "NET(x[..., :1]).mean()",
    },
    r"`self.late.*`": {"reward": "self.late = nn.Linear(1, 1)\nones"},
    r"two results for one seed": {"reward": "ones * np.random.default_rng().normal(0, 100)"},
    r"Wrap it: TensorDictModule": {"build": "self.heads['a'] = nn.Linear(size, 1)"},
    r"`actor_inputs` reads 'critic_state'": {"build": "self.actor_inputs[keys.CRITIC_STATE] = 3"},
    r"idea.py, line \d+: ZeroDivisionError": {"reward": "ones * (1 / 0)"},
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_trained_rightly_is_refused_with_the_cause(tmp_path, message):
    with pytest.raises(UsageError, match=message):
        choose_mode(small(write(tmp_path, **REFUSED[message])))


def test_state_that_becomes_unstorable_only_later_is_not_dropped_in_silence(tmp_path):
    reward = "self.n += 1\nself.f = (lambda: 1) if self.n > 3 else None\nones"
    with pytest.raises(UsageError, match=r"method.f` has become something that a checkpoint cannot hold"):
        trained([small(write(tmp_path, build="self.n = 0", reward=reward))])


def test_loading_stored_attributes_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    layout = torch.tensor(list(pickle.dumps(Trap())), dtype=torch.uint8)
    with pytest.raises(UsageError, match="not plain data"):
        SavedAttributes(torch.nn.Linear(1, 1)).load({"layout": layout})
    assert not (tmp_path / "sprung").exists()
