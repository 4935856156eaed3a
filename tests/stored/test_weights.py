import random

import pytest
import torch

from tests.stored import released
from tom_bench.rollout.saved import checksum, read_policy
from tom_bench.store.folder import POLICY, Damaged

RUN = "runs/physical_deception/first_order/seed-0"
TRIES = 100


def test_damage_anywhere_in_a_policy_is_found_or_changes_no_weight(tmp_path):
    folder, draw = released.copy("finished", tmp_path) / RUN, random.Random(0)
    sound, expected = (folder / POLICY).read_bytes(), checksum(read_policy(folder))
    found = 0
    for _ in range(TRIES):
        start = draw.randrange(len(sound))
        wrong = draw.choice([bytes(512), bytes([sound[start] ^ 1 << draw.randrange(8)])])
        (folder / POLICY).write_bytes(sound[:start] + wrong + sound[start + len(wrong) :])
        try:
            # The archive has padding and dates, which no weight depends on.
            assert checksum(read_policy(folder)) == expected
        except Damaged:
            found += 1
    assert found > TRIES / 2


@pytest.mark.parametrize("fault", [NameError("in torch"), RuntimeError("can't allocate memory")], ids=repr)
def test_a_fault_of_pytorchs_is_not_taken_for_damage(monkeypatch, fault):
    def load(*_, **__):
        raise fault

    monkeypatch.setattr(torch, "load", load)
    with pytest.raises(type(fault)):
        read_policy(released.folder("finished") / RUN)
