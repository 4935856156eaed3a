import re

import pytest

from benchmarks.publish import PAGES, ROOT, regenerated
from tom_bench.config import sweeps
from tom_bench.config.expansion import Expansion
from tom_bench.results import reference
from tom_bench.store.folder import Store


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs_agree_with_the_shipped_results(page):
    text = page.read_text(encoding="utf-8")
    assert "<!-- end -->" in text
    assert regenerated(text) == text, "Run: python -m benchmarks.publish"


@pytest.mark.parametrize(
    "sweep", ["paper", "controls", "standard", "sensitivity_radius", "sensitivity_budget"]
)
def test_the_shipped_runs_are_those_that_the_sweep_would_train(sweep):
    """A file's hash may move with a comment; its version and every setting may not."""

    def settings(records):
        digests = {"task": {"digest"}, "teams": {"__all__": {"digest"}}}
        return sorted(record.spec.model_dump_json(exclude=digests) for record in records)

    shipped = [run.record for run in Store(reference.SHIPPED / sweep).runs()]
    assert settings(shipped) == settings(Expansion(sweeps.load(sweep, {})).records)


def test_the_shipped_results_stay_small():
    assert sum(path.stat().st_size for path in reference.SHIPPED.rglob("*") if path.is_file()) < 20e6


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
