from tests.engine.specs import spec
from tom_bench.launch import sizing

NESTED = """
from tom_bench import catalog

Base = catalog.load_task("informed_deception")


class Nested(Base):
    name = "nested"

    class Options(Base.Options):
        table: dict[str, list[int]] = {"a": [1]}
"""


def test_a_task_with_nested_options_is_sized_like_its_base(tmp_path):
    (path := tmp_path / "nested.py").write_text(NESTED)
    assert sizing.memory_bytes(spec(task=str(path))) == sizing.memory_bytes(spec(task="informed_deception"))
