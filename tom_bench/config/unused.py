"""Keys that would have no effect, and comparisons that would get no verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from tom_bench.config import team_keys
from tom_bench.config.describing import split_team
from tom_bench.config.layers import Layer
from tom_bench.config.settings import FIRST_ORDER, RunSpec
from tom_bench.config.sweeps import Sweep
from tom_bench.errors import UsageError, unknown

_NEEDS = {
    "opponents": "a league needs another team that learns",
    "league": "it needs opponents=league, and another team that learns",
    "partners": "partners need a team of two or more agents",
    "partner_seats": "it needs `partners`",
}
_ASKS_FOR_NOTHING = [("opponents", "latest"), ("partners", []), ("partners", None)]


@dataclass
class Uses:
    """The keys that have an effect on some run, by team and without the team's prefix."""

    keys: dict[str, set[str]] = field(default_factory=dict)

    @classmethod
    def of_all(cls, runs: Iterable["Uses"]) -> "Uses":
        joined = cls()
        for uses in runs:
            for team, keys in uses.keys.items():
                joined.keys.setdefault(team, set()).update(keys)
        return joined

    def _reached_by(self, key: str) -> set[str]:
        return set().union(*(keys for team, keys in self.keys.items() if split_team(key)[0] in ("", team)))

    def includes(self, key: str) -> bool:
        return not team_keys.is_team_key(key) or split_team(key)[1] in self._reached_by(key)

    def unused(self, layer: Layer) -> dict[str, UsageError]:
        """The error for each key that has no effect. Asking for no league, or no partners, is no mistake."""
        return {
            key: given.error(_why(key, self._reached_by(key)))
            for key, given in layer.items()
            if not self.includes(key) and (split_team(key)[1], given.value) not in _ASKS_FOR_NOTHING
        }


def _why(key: str, used: set[str]) -> str:
    team, bare = split_team(key)
    head, _, name = bare.partition(".")
    whose = f"{team} team" if team else "team"
    namesake = next((each for each in sorted(used) if name and each.partition(".")[2] == name), None)
    hint = f" Did you mean {key.removesuffix(bare)}{namesake}?" if namesake else ""
    siblings = [key.removesuffix(bare) + each for each in used if each.startswith(f"{head}.")]
    if not used:
        reason = f"no task in this sweep has an {team} team"
    elif used == {"fixed"}:
        reason = f"the {whose} is fixed, so it does not learn"
    elif head in _NEEDS:
        reason, hint = _NEEDS[head], ""
    elif head == "ppo":
        reason = f"no {whose} has an algorithm that reads it"
    elif siblings and not hint:
        return f"{unknown('key', key, siblings)} No {head} in this sweep has that option."
    elif head in ("method", *team_keys.VALUED):
        reason = f"no {whose}'s {head} has that option"
    else:
        reason = f"no {whose} has algorithm={head}"
    return f"{key} would have no effect: {reason}.{hint}"


def notes_on_comparisons(sweep: Sweep, specs: list[RunSpec]) -> Iterator[str]:
    """A line for each reason why the sweep's own runs cannot answer some of its comparisons."""
    places: dict[str, set[tuple[str, str]]] = {}
    for spec in specs:
        places.setdefault(spec.baseline, set()).update((spec.task.name, team) for team in spec.learning_teams)
    named = dict.fromkeys(name for each in sweep.comparisons for name in (each.baseline, each.against))
    ranked = {entry.baseline.name for entry in sweep.entries if not entry.baseline.diagnostic}
    # A baseline that no comparison names is compared with the first-order one.
    implied = [FIRST_ORDER] if len(places) > 1 and (ranked & places.keys()) - named.keys() else []
    pairs = [(each.baseline, each.against) for each in sweep.comparisons]
    if "baselines" in sweep.typed:
        # Whoever picks some of a file's baselines need only hear of one that is left with no verdict at all.
        alone = places.keys() - {name for pair in pairs if places.keys() >= set(pair) for name in pair}
        pairs = [pair for pair in pairs if alone.intersection(pair)]
    if missing := [name for name in dict.fromkeys(chain(*pairs, implied)) if name not in places]:
        yield (
            f"This sweep does not run {', '.join(missing)}. A comparison with "
            f"{'it' if len(missing) == 1 else 'any of them'} gets no verdict, unless the results folder "
            "or --with-reference supplies such runs."
        )
    for each in sweep.comparisons:
        if {each.baseline, each.against} <= places.keys():
            shared = places[each.baseline] & places[each.against]
            if not any(team == each.team for _, team in shared):
                yield (
                    f"The comparison of {each.baseline} with {each.against} gets no verdict for the "
                    f"{each.team} team, which learns under both on no task of this sweep."
                )
