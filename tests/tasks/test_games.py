"""What the games with turns hide, what their scripts earn, and their exact exploitability."""

import sys
from dataclasses import replace
from statistics import fmean

import pytest
import torch
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import exploitability

from tests.engine.specs import spec
from tests.tasks.test_open_spiel import careless_steps, hanabi
from tom_bench import Policy, Symmetry, UsageError, catalog, keys, load_results, make_scenario, run
from tom_bench.check import check_task
from tom_bench.envs.canvas import Canvas
from tom_bench.envs.simulator import Simulator
from tom_bench.evaluation.exact import GameTree
from tom_bench.evaluation.matches import MatchRunner, Mixed, Pairing
from tom_bench.results.contents import all_tables
from tom_bench.results.inference import Sample
from tom_bench.results.study import Study
from tom_bench.rollout.players import PolicyPlayer, ScriptPlayer
from tom_bench.rollout.scripted import keys_for, scripted_returns, scripted_steps

TINY = {"frames": 256, "ppo.envs": 16, "evaluation.points": 0, "evaluation.final_episodes": 64}
TINY |= {"trace": False, "workers": 0}


@pytest.mark.parametrize("size", ["small", "three_players"])
def test_in_hanabi_no_observation_or_script_depends_on_own_cards_or_the_deck(size):
    simulator = Simulator(hanabi(size), 64)
    task, positions = (
        simulator.task,
        [(before, playing) for before, _, _, playing in careless_steps(simulator)],
    )
    for number, (before, playing) in enumerate(positions[:12]):
        simulator.load(before.state)
        move = task.rule_based(task.world.agents, {})
        for seat in range(task.options.players):
            hands = before.state["task.hands"].clone()
            hands[:, seat] = torch.where(hands[:, seat] < 0, -1, hands[:, seat].roll(1, 0).clamp(min=0))
            other = simulator.look(before.state | {"task.hands": hands, "task.deck": task.deck.roll(1, 0)})
            assert not torch.equal(other.observation["good"], before.observation["good"])
            assert torch.equal(other.observation["good"][:, seat], before.observation["good"][:, seat])
            assert torch.equal(other.legal["good"][:, seat], before.legal["good"][:, seat])
            if seat == number % task.options.players:
                assert torch.equal(task.rule_based(task.world.agents, {})[playing], move[playing])


@pytest.mark.parametrize("name", ["kuhn_poker", "leduc_poker", "tiny_hanabi"])
def test_a_player_never_sees_the_others_card_not_even_while_waiting(name):
    simulator = Simulator(make_scenario(name), 64)
    for before, *_ in list(scripted_steps(simulator, dict.fromkeys(simulator.teams, "random"))):
        for seat in (0, 1):
            cards = before.state["task.cards"].clone()
            cards[:, 1 - seat] = cards[:, 1 - seat].roll(1)
            other = simulator.look(before.state | {"task.cards": cards})
            views = [torch.cat(list(each.observation.values()), 1) for each in (before, other)]
            assert [torch.equal(*(view[:, i] for view in views)) for i in (seat, 1 - seat)] == [True, False]


@pytest.mark.parametrize(
    ("name", "scripts", "value"),
    [
        ("tiny_hanabi", ["random"], 67 / 18),
        ("tiny_hanabi", ["play_safe"], 8),
        ("tiny_hanabi", ["signal"], 10),
        ("kuhn_poker", ["random", "random"], 0.125),
        ("kuhn_poker", ["equilibrium", "equilibrium"], -1 / 18),
        ("leduc_poker", ["random", "random"], -0.078),
        ("cat_or_dog", ["leave"], 1),
        ("cat_or_dog", ["show"], 5),
        ("cat_or_dog", ["on_for_cat"], 10),
        ("cat_or_dog", ["off_for_cat"], 10),
    ],
)
def test_scripts_earn_the_known_values(name, scripts, value):
    simulator = Simulator(make_scenario(name), 20_000)
    earned = scripted_returns(simulator, dict(zip(simulator.teams, scripts, strict=True)))["good"]
    assert abs(earned.mean() - value) <= 4 * earned.std() / len(earned) ** 0.5


def test_a_code_fails_beside_the_opposite_code_and_showing_works_with_either():
    pairs = [("on_for_cat", "off_for_cat"), ("show", "on_for_cat"), ("show", "off_for_cat")]
    runner = MatchRunner(make_scenario("cat_or_dog"), 64)
    earned = runner.returns([Pairing({"good": Mixed(*pair)}, [0]) for pair in pairs])
    assert [each["good"] for each in earned] == [-10, 5, 5]


def test_a_shared_policy_has_no_output_that_is_both_a_light_and_a_guess():
    simulator = Simulator(make_scenario("cat_or_dog"), 1)
    first, second = (before.legal["good"][0] for before, *_ in scripted_steps(simulator, {"good": "show"}))
    assert (first[0] & second[1]).nonzero().flatten().tolist() == [0]


def test_a_cards_prospects_count_the_hints_the_stacks_and_the_discards():
    simulator = Simulator(make_scenario("hanabi"), 1)
    state = simulator.reset(keys_for(simulator, 0)).state
    knowledge = state["task.knowledge"].clone()
    knowledge[0, 0, 0, 1] = False  # It is red.
    knowledge[0, 0, 1, [2, 4, 5, 6]] = False  # It is a 2.
    discards = torch.zeros(1, 10, dtype=torch.long)
    discards[0, 6] = 1  # A yellow 2.
    known = {"task.knowledge": knowledge, "task.stacks": torch.tensor([[1, 0]]), "task.discards": discards}
    simulator.load(state | known)
    # Nine red cards are left, of which two are 2s and two are 1s. Of the three 2s left, two are red.
    expected = torch.tensor([[[2 / 9, 2 / 9], [2 / 3, 0]], [[5 / 18, 2 / 18]] * 2])
    torch.testing.assert_close(simulator.task.prospects()[0], expected)


def test_hanabi_refuses_hands_that_the_deck_cannot_fill():
    with pytest.raises(UsageError, match="8 cards"):
        make_scenario("hanabi", ranks=2, players=3, hand=3)


def test_pokers_drawing_shows_the_cards_the_bets_and_the_winnings():
    simulator, canvas = Simulator(make_scenario("kuhn_poker"), 1), Canvas()
    draws = keys_for(simulator, 0)
    state = simulator.reset(draws).state | {"task.cards": torch.tensor([[0, 2]])}
    for first, second in [(0, 0), (0, 1), (1, 0)]:
        moves = {"good": torch.tensor([[first]]), "adversary": torch.tensor([[second]])}
        state = simulator.step(state, moves, draws).snapshot.state
    simulator.task.draw(canvas)
    words = [mark.text for mark in canvas.marks if mark.text]
    assert words == ["first", "J", "pass", "bet", "reward -2", "second", "K", "bet", "reward +2"]


class Uniform:
    def __init__(self, team):
        self.team = team

    def blank_memory(self, batch):
        return {}

    def act(self, snapshot, is_init, memory, draw):
        return {keys.LOGITS: snapshot.legal[self.team].float().log()}, memory


@pytest.mark.parametrize(("name", "known"), [("kuhn_poker", 0.4583), ("leduc_poker", 2.3736)])
def test_uniform_play_has_its_known_exploitability(name, known):
    tree = GameTree(make_scenario(name))
    left = [tree.return_left(team, Uniform(team)) for team in ("good", "adversary")]
    assert -sum(left) / 2 == pytest.approx(known, abs=1e-4)


class Tabulated(Uniform):
    """One of Kuhn's scripts, with its chances estimated from the many draws of `simulator`."""

    def __init__(self, team, name, simulator):
        self.team, self.script, self.simulator = team, ScriptPlayer(simulator, team, name), simulator

    def act(self, snapshot, is_init, memory, draw):
        copies = self.simulator.batch // len(draw)
        state = {name: value.repeat_interleave(copies, 0) for name, value in snapshot.state.items()}
        outputs, _ = self.script.act(snapshot._replace(state=state), is_init, {}, keys_for(self.simulator, 0))
        bets = (outputs[keys.ACTION].view(len(draw), copies).float().mean(1, keepdim=True) * 6).round() / 6
        return {keys.LOGITS: torch.stack([1 - bets, bets], -1).log()}, memory


def test_kuhns_reference_is_an_equilibrium():
    tree, many = GameTree(make_scenario("kuhn_poker")), Simulator(make_scenario("kuhn_poker"), 30 * 2_000)
    left = [tree.return_left(team, Tabulated(team, "equilibrium", many)) for team in many.teams]
    assert left == pytest.approx([-1 / 18, 1 / 18])


def test_a_recurrent_policys_exploitability_is_openspiels_own_from_playing_each_history():
    tree, one = GameTree(make_scenario("kuhn_poker")), Simulator(make_scenario("kuhn_poker"), 1)
    run_spec, players = spec(task="kuhn_poker", model="gru"), {}
    for team in one.teams:
        policy = Policy.for_runs([run_spec], team, one.layout).requires_grad_(False)
        for weight in policy.parameters():
            weight.normal_(0, 0.5, generator=torch.Generator().manual_seed(weight.numel()))
        players[team] = PolicyPlayer(policy, traced=False)

    table, draws = spiel_policy.TabularPolicy(tree.game), keys_for(one, 0)
    for state in table.states:
        player, cards = list(players.values())[state.current_player()], torch.tensor([state.history()[:2]])
        snapshot, memory = one.look(one.reset(draws).state | {"task.cards": cards}), player.blank_memory(1)
        for step, move in enumerate([*state.history()[2:], 0]):
            outputs, memory = player.act(snapshot, torch.tensor([step == 0]), memory, draws)
            moves = {team: torch.tensor([[move * (seat == step % 2)]]) for seat, team in enumerate(players)}
            snapshot = one.step(snapshot.state, moves, draws).snapshot
        table.policy_for_key(state.information_state_string())[:] = outputs[keys.LOGITS][0, 0].softmax(-1)
    left = [tree.return_left(team, player) for team, player in players.items()]
    assert -sum(left) / 2 == pytest.approx(exploitability.exploitability(tree.game, table), abs=1e-5)


def test_a_player_that_peeks_has_no_exact_exploitability():
    class Peeking(Uniform):
        def act(self, snapshot, is_init, memory, draw):
            return {keys.LOGITS: snapshot.state["task.cards"].float().unsqueeze(1)}, memory

    assert GameTree(make_scenario("kuhn_poker")).return_left("good", Peeking("good")) is None


def test_poker_trains_without_openspiel_and_is_measured_once_it_is_there(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(catalog.load_task("kuhn_poker"), "scores", {})  # Scoring would train best responses.
    settings = TINY | {"tasks": ["kuhn_poker"], "baselines": ["no_belief"], "seeds": 1}
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "pyspiel", None)
        run("quick", out=tmp_path, **settings)
    assert "Install it from tom-bench's folder: pip install '.[poker]'" in capsys.readouterr().out
    assert "kuhn_poker-exact_exploitability" not in all_tables(Study.load(tmp_path))
    run("quick", out=tmp_path, **settings)
    [[_, exploitable, *_]] = all_tables(Study.load(tmp_path))["kuhn_poker-exact_exploitability"].rows
    assert 0.2 < exploitable.value < 0.6


def test_the_report_shows_the_return_with_ones_own_partner_and_with_strangers(tmp_path):
    run("quick", out=tmp_path, **TINY | {"tasks": ["cat_or_dog"], "baselines": ["no_belief"], "seeds": 2})
    study = Study.load(tmp_path)
    table = all_tables(study)["cat_or_dog-strangers"]
    own, strangers, shipped = table.rows[0][-3:]
    assert table.columns[-3:-1] == ["Own partner", "Strangers"] and shipped is not None
    assert own.value == pytest.approx(load_results(tmp_path)["return"].mean())
    first, second = (each.analysis.with_strangers["good"] for each in study.runs)
    assert first == pytest.approx(second) == strangers.value != own.value


def test_the_interval_for_strangers_is_the_jackknifes():
    earned = {(0, 1): 10, (0, 2): -10, (0, 3): 4, (1, 2): 1, (1, 3): 7, (2, 3): -3}
    means = [fmean(value for pair, value in earned.items() if seed in pair) for seed in range(4)]
    without = [fmean(value for pair, value in earned.items() if seed not in pair) for seed in range(4)]
    assert list(Sample.of_pairings(means).values) == pytest.approx(
        [4 * fmean(earned.values()) - 3 * rest for rest in without]
    )


def changed(name, change):
    """The task with only its first symmetry, which has been tampered with."""
    kind = catalog.load_task(name)

    class Changed(kind):
        def symmetries(self):
            return {"changed": change(self, next(iter(kind.symmetries(self).values())))}

    return Changed


def hanabi_without(attribute):
    def change(task, symmetry):
        return replace(symmetry, state={k: v for k, v in symmetry.state.items() if k != attribute})

    return changed("hanabi", change)(ranks=2)


def cat_or_dog(symmetry):
    return changed("cat_or_dog", lambda task, _: symmetry(task))()


def mostly_dogs():
    swap = changed("cat_or_dog", lambda task, _: Symmetry({"bob": [0, 1, 2, 3, 5, 4]}, {"pet": 1 - task.pet}))

    class MostlyDogs(swap):
        def reset_world_at(self, env_index=None):
            self.assign("pet", (torch.rand(len(self.t)) < 0.8).long(), env_index)

    assert check_task(swap(), quick=True) == []
    return MostlyDogs()


def light_lost_on_cats():
    class Leaky(catalog.load_task("cat_or_dog")):
        def observation(self, agent):
            return torch.cat([super().observation(agent), (self.pet * (self.moves[:, 0] == 2))[:, None]], 1)

    return Leaky()


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (lambda: cat_or_dog(lambda task: Symmetry({"carol": [1, 0]})), "no agent 'carol'"),
        (lambda: cat_or_dog(lambda task: Symmetry({"alice": [0, 1, 2, 2]})), "not an ordering"),
        (lambda: cat_or_dog(lambda task: Symmetry(state={"pets": task.pet})), "no tensor 'pets'"),
        (lambda: cat_or_dog(lambda task: Symmetry({"alice": [0, 2, 1, 3]})), "reward"),
        (lambda: cat_or_dog(lambda task: Symmetry(state={"pet": 1 - task.pet})), "reward"),
        (lambda: hanabi_without("discards"), "task.discards"),
        (lambda: hanabi_without("hands"), "other actions are legal"),
        (mostly_dogs, "start with another mean of task.pet"),
        (light_lost_on_cats, "bob can tell apart"),
    ],
)
def test_check_refuses_a_false_symmetry(task, words):
    [fault] = check_task(task(), quick=True)
    assert fault.kind == "symmetry" and fault.fatal and words in fault.problem
