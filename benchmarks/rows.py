"""What `benchmarks.speed` measures: the rows of the tables in docs/performance.md."""

from dataclasses import dataclass, field

OURS, RELEASE, JAXMARL, BENCHMARL = "tom-bench", "release", "jaxmarl", "benchmarl"


@dataclass(frozen=True)
class Training:
    """Frames per second after start-up, summed over the seeds."""

    who: str
    arguments: str
    iterations: int


@dataclass(frozen=True)
class Command:
    """Seconds from a command to its exit. It starts in an empty folder, with an empty cache."""

    who: str
    arguments: str
    before: str = ""
    """A command that is not timed, and fills the cache. `my_method.py` is edited after it."""


@dataclass(frozen=True)
class Row:
    title: str
    ours: Training | Command
    rivals: list[Training | Command] = field(default_factory=list)
    """The fastest of them counts."""
    against: str = ""
    aim: float | None = None
    """The least ratio of our speed to the rival's that the project aims for."""


def _ours(keys: str, iterations: int) -> Training:
    return Training(OURS, f"speed {keys}", iterations)


def _beside_jaxmarl(
    name: str, title: str, keys: str, flags: str, iterations: int, aim: float
) -> dict[str, Row]:
    lone = Training(JAXMARL, f"{flags} --seeds=1", iterations)
    several = Training(JAXMARL, f"{flags} --seeds=4", iterations // 4)
    return {
        f"{name}_one": Row(f"{title}, one seed", _ours(f"{keys} seeds=1", iterations), [lone], "JaxMARL", 1),
        f"{name}_four": Row(
            f"{title}, four seeds", _ours(f"{keys} seeds=4", iterations // 2), [lone, several], "JaxMARL", aim
        ),
    }


_HANABI = "tasks=[hanabi] ppo.envs=256 ppo.steps=25 ppo.epochs=4 ppo.minibatches=4 ppo.width=64"
_SHORT = "run quick baselines=[no_belief] seeds=1 frames=6400"
_VERDICT = "run paper baselines=[first_order,my_method.py] seeds=5"
# Turns of one iteration, so that two iterations compile both teams' updates.
_COMPILING = "frames=12800 ppo.swap_frames=1 compile=true --out before"

COMPARED = {
    **_beside_jaxmarl("mlp", "MLP", "model=mlp", "--model=mlp", 80, 2),
    **_beside_jaxmarl("gru", "GRU", "model=gru", "--model=gru", 24, 2),
    **_beside_jaxmarl("hanabi", "Hanabi-Small", _HANABI, "--task=hanabi", 40, 1.5),
    "stock": Row(
        "An MLP in stock `torch.nn`, four seeds",
        _ours("model=benchmarks/workloads/stock_mlp.py seeds=4", 20),
        [_ours("model=mlp seeds=4", 40)],
        "The built-in MLP",
        0.5,
    ),
    "eager": Row(
        "Plain Python (`trace=false`), two seeds",
        _ours("trace=false seeds=2", 10),
        [Training(BENCHMARL, "", 8)],
        "BenchMARL",
        2,
    ),
    "untraceable": Row(
        "VMAS's `simple_tag`, which cannot be traced, two seeds",
        _ours("tasks=[benchmarks/workloads/tag.py] seeds=2", 8),
        [Training(BENCHMARL, "--task=simple_tag", 5)],
        "BenchMARL",
        3,
    ),
    "cold": Row(
        "One run of 1.9M frames, with an empty cache",
        Command(OURS, "run speed seeds=1 frames=1920000"),
        [Command(JAXMARL, "--iterations=300")],
        "JaxMARL",
        0.8,
    ),
    "warm": Row(
        "The same, with `compile=true` and a warm cache",
        Command(OURS, "run speed seeds=1 frames=1920000 compile=true", f"run speed seeds=1 {_COMPILING}"),
        [Command(JAXMARL, "--iterations=300")],
        "JaxMARL",
    ),
    "short": Row(
        "A run of one iteration, to its report",
        Command(OURS, _SHORT, f"{_SHORT} --out before"),
        [Command(RELEASE, _SHORT)],
        "tom-bench 0.1.0",
        2,
    ),
    "short_cold": Row(
        "The same, with an empty cache",
        Command(OURS, _SHORT),
        [Command(RELEASE, _SHORT)],
        "tom-bench 0.1.0",
        2,
    ),
    "verdict": Row(
        "From editing a method to its verdict",
        Command(
            OURS, f"{_VERDICT} --with-reference", f"run paper baselines=[my_method.py] seeds=5 {_COMPILING}"
        ),
        [Command(RELEASE, _VERDICT, f"{_VERDICT} {_COMPILING}")],
        "tom-bench 0.1.0",
        2,
    ),
}

_SETTINGS = [
    *(f"tasks=[{task}]" for task in ("covert_message", "symmetric_tom", "sally_anne", "leduc_poker")),
    *(f"algorithm={algorithm}" for algorithm in ("ippo", "pqn")),
    *(f"model={model}" for model in ("lstm", "transformer")),
    *(f"baselines=[{name}]" for name in ("first_order", "second_order_good")),
    "ppo.width=256",
    "ppo.envs=2560",
]
_PLAY, _TINY = (
    "play physical_deception --good random --adversary random",
    "run quick frames=6400 --out before",
)
_COMMANDS = {
    "play": Command(OURS, f"{_PLAY} --episodes 4096"),
    "play_large": Command(OURS, f"{_PLAY} --episodes 40960"),
    "check": Command(OURS, "check my_method.py"),
    "crossplay": Command(OURS, "crossplay before", _TINY),
    "report": Command(OURS, "report --reference standard"),
}
ALONE = {keys: Row(f"`{keys}`", _ours(f"seeds=1 {keys}", 6)) for keys in _SETTINGS} | {
    name: Row(f"`tom-bench {command.arguments}`", command) for name, command in _COMMANDS.items()
}
ROWS = COMPARED | ALONE
