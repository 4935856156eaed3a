import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tom_bench import UsageError
from tom_bench.config import overrides, yaml_files

CLEAN = "seeds: [0, 1]\nppo:\n  learning_rate: 0.001\nframes: 2000000\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("0.001", "1e-3").replace("2000000", "2_000_000"),
        CLEAN.replace("0.001", "1E-03").replace("2000000", "2e6"),
        "---\n" + CLEAN.replace("0.001", ".001  # tuned"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    (tmp_path / "a.yaml").write_bytes(text.encode())
    assert yaml_files.read(tmp_path / "a.yaml") == yaml.safe_load(CLEAN)


def test_yaml_1_1_surprises_are_gone():
    assert yaml_files.parse("[010, no, 1:30, 2024-01-02, '7']", "x") == [10, "no", "1:30", "2024-01-02", "7"]


def test_a_merge_gives_way_to_the_keys_beside_it():
    assert yaml_files.parse("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}", "x")["b"] == {"x": 1, "y": 3}


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 10}]\n" for i in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seeds: 1\nframes: 2\nseeds: 3\n", r"a.yaml, line 3: duplicate key 'seeds'.*line 1"),
        (b"ppo:\n\tenvs: 4\n", r"a.yaml, line 2, column 1: .*tab"),
        (b"seeds: [1\nframes: 2\n", r"a.yaml, line 2"),
        (b"a: !!python/object/apply:os.mkdir [made]\n", r"line 1: the tag .* is not allowed"),
        (b"a: !!int x\n", "not allowed"),
        ("a:\xa01\nb: 2\n".encode(), "Line 1 has a no-break space"),
        (b"- a\n", "key: value"),
        (b"", "key: value"),
        ("a: 1".encode("utf-16"), "UTF-8"),
        (BOMB.encode(), "aliases"),
        (b"a: &a [*a]", "nested"),
        (b"a: " + b"[" * 50_000, "nested"),
        (b"#" * 300_000, "larger than"),
    ],
    ids=range(13),
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, monkeypatch, content, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.yaml").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        yaml_files.read("a.yaml")
    assert not (tmp_path / "made").exists()


LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
WORDS = st.text("abc _:#-", max_size=6)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.recursive(LEAVES | WORDS, lambda x: st.lists(x) | st.dictionaries(WORDS, x), max_leaves=10))
def test_what_pyyaml_writes_reads_back(value):
    assert yaml_files.parse(yaml.safe_dump([value]), "x") == [value]


def test_arguments():
    parsed = overrides.parse(["ppo.clip=1e-1", "tasks=[a.py:b,c]", "device=cuda:1", "compile=False"])
    assert parsed == {"ppo.clip": 0.1, "tasks": ["a.py:b", "c"], "device": "cuda:1", "compile": False}
