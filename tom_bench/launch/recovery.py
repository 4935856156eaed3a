"""Finding what is damaged in a results folder, so that it is trained or measured again."""

from collections.abc import Container
from pathlib import Path

from tom_bench.rollout.saved import read_policy
from tom_bench.store.folder import ANALYSIS, POLICY, RECORD, Damaged, Store, read_if_sound
from tom_bench.store.formats import Analysis, Record


def find_damage(store: Store, stored: dict[Path, Record], wanted: Container[Path]) -> list[Damaged]:
    """`stored` holds the sound records. Weights are verified only in the `wanted` folders."""
    damage = [Damaged(path) for path in store.record_paths() if path.parent not in stored]
    finished = [folder for folder, record in stored.items() if record.status == "finished"]
    # Someone who deletes all the weights is saving space, and does not want everything trained again.
    stripped = len(finished) > 1 and not any((folder / POLICY).exists() for folder in finished)
    for folder in finished:
        try:
            if folder in wanted and not stripped:
                read_policy(folder)
        except Damaged as error:
            damage.append(error)
        else:
            if (folder / ANALYSIS).exists() and not read_if_sound(folder / ANALYSIS, Analysis):
                damage.append(Damaged(folder / ANALYSIS))
    return damage


def consequence(damage: Damaged, wanted: Container[Path]) -> str:
    """One line that says what the command does about a damaged file."""
    if damage.path.name == ANALYSIS:
        action = "The run is measured again."
    elif damage.path.name not in (RECORD, POLICY):
        action = "The batches are formed anew."
    elif damage.path.parent in wanted:
        action = "The run is trained again."
    else:
        action = "The run is left out until the command that made it is repeated."
    return f"{damage.path} is {damage.state}. {action}"
