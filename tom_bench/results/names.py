"""Names of baselines and tasks as a paper would print them."""

import re

from tom_bench.config.settings import ADVERSARY, GOOD

_NAME = re.compile(r"([a-z][a-z0-9]*(?:_[a-z0-9]+)*)( \(.*\))?")
_TEAMS = {GOOD: "good team", ADVERSARY: ADVERSARY}
_SPELLINGS = {"tom": "ToM", "anne": "Anne", "hanabi": "Hanabi"} | {
    word: word.upper() for word in ("gru", "ippo", "kl", "liam", "lstm", "mappo", "mlp", "ppo", "pqn")
}


def readable(name: str) -> str:
    """`second_order_good` becomes "Second order (good team)". Only names in snake case are changed."""
    if not (match := _NAME.fullmatch(name)):
        return name
    words, details = match[1].split("_"), [match[2][2:-1]] if match[2] else []
    if len(words) > 1 and words[-1] in _TEAMS and words[-2] != "scripted":
        details.insert(0, _TEAMS[words.pop()])
    text = " ".join(_SPELLINGS.get(word, word) for word in words)
    return text[0].upper() + text[1:] + (f" ({', '.join(details)})" if details else "")


def readable_title(title: str) -> str:
    """With each name that has an underscore made readable. Settings, such as `a.b_c=d_e`, are kept."""
    return re.sub(r"(?<!\S)[a-z][a-z0-9]*(?:_[a-z0-9]+)+(?![^\s:,])", lambda name: readable(name[0]), title)
