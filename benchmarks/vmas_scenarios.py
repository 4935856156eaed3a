"""Every scenario that VMAS ships, under one generic wrapper: does it pass `check`, match VMAS, and train?

    python -m benchmarks.vmas_scenarios [SCENARIO ...]

A scenario that `check` refuses is tried again with the lines that `check` gives. The sizes are tiny.
"""

import argparse
import tempfile
import time
import warnings
from collections import Counter
from importlib import import_module
from pathlib import Path

import vmas

import tom_bench
from tests.envs.stock import assert_matches_stock_vmas
from tom_bench.check import check_task

WRAPPER = """import torch
from {module} import Scenario

from tom_bench import Continuous, Task


class Wrapped(Task, Scenario):
    name = "vmas_{name}"
    continuous_actions = True
    max_steps = 4

    def beliefs(self):
        return {{"place": Continuous(self.world.agents[-1].state.pos)}}

"""
TINY = {
    "seeds": 1,
    "workers": 1,
    "frames": 64,
    "baselines": ["first_order"],
    "ppo": {"envs": 8, "steps": 4, "width": 8, "epochs": 1, "minibatches": 1},
    "evaluation": {"points": 1, "episodes": 8, "final_episodes": 8},
}
WORKS = "passes check, matches VMAS and trains"


def scenario_modules() -> dict[str, str]:
    root = Path(vmas.__file__).parent
    files = (path for path in (root / "scenarios").rglob("*.py") if path.stem != "__init__")
    return {path.stem: ".".join(path.relative_to(root.parent).with_suffix("").parts) for path in files}


def try_scenario(name: str, module: str, folder: Path) -> str:
    path, source = folder / f"vmas_{name}.py", WRAPPER.format(name=name, module=module)

    def errors(text: str) -> list[str]:
        path.write_text(text, encoding="utf-8")
        return [fault.fix for fault in check_task(tom_bench.make_scenario(path), quick=True) if fault.fatal]

    if fixes := errors(source):
        if errors(source + fixes[0].partition("\n")[2]):
            return "is refused, and needs more than the lines that check gives"
    else:
        assert_matches_stock_vmas(tom_bench.make_scenario(path), import_module(module).Scenario(), batch=8)
    rows = tom_bench.run("quick", TINY | {"tasks": [str(path)]}, out=folder / name)
    assert rows["return"].notna().all()
    return "is refused, and trains with the lines that check gives" if fixes else WORKS


def main() -> None:
    modules = scenario_modules()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", default=sorted(modules))
    outcomes = {}
    warnings.filterwarnings("ignore", module="vmas")
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().scenarios:
            started = time.perf_counter()
            try:
                outcomes[name] = try_scenario(name, modules[name], Path(folder))
            except Exception as error:
                outcomes[name] = f"fails: {error!r}"
            print(f"* {name} {outcomes[name]} ({time.perf_counter() - started:.0f} s)", flush=True)
    for outcome, count in Counter(outcomes.values()).most_common():
        print(f"{count} of {len(outcomes)}: {outcome}")


if __name__ == "__main__":
    main()
