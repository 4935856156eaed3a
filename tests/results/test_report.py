import csv
import io
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from tests.results.synthetic import COMPARISONS, make_run, save, sweep
from tom_bench import UsageError, load_curves, load_results
from tom_bench.cli import app
from tom_bench.results import figures, marl_eval, measures, terminal
from tom_bench.results.contents import Contents, all_tables
from tom_bench.results.drawing import Plot
from tom_bench.results.looks import looks_of
from tom_bench.results.report import report
from tom_bench.results.study import Study
from tom_bench.results.table import Table
from tom_bench.store.formats import Comparison, Outcome

pytestmark = pytest.mark.filterwarnings("error")
ODD = '=1+1 <script>x</script> [/bold] $\\frac{ & 50%_#|,"é日\x1b[2J'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.ids, self.text = set(), [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]
        self.ids += [value for name, value in attributes if name == "id"]

    def handle_data(self, data):
        self.text += data


def read_csv(path):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8"))))


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """A competitive and a cooperative task, reported by a real process: its folder and what it printed."""
    effects = {"second_order_adversary": 3}
    runs = sweep(effects=effects, crossplay=True) + sweep(task="false_belief", crossplay=True)
    root = save(tmp_path_factory.mktemp("results"), runs)
    Image.new("P", (4, 4)).save(root / "runs/physical_deception/first_order/seed-0/episode.gif")
    code = "import sys, tom_bench; tom_bench.report(sys.argv[1]); assert 'torch' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", code, root], capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    return root, done.stdout


def test_the_terminal_prints_a_short_summary(reported):
    root, printed = reported
    scores = load_results(root).query("baseline == 'second_order_adversary' and team == 'adversary'")
    row = next(line for line in printed.splitlines() if line.startswith("second_order_adversary "))
    assert row.split()[1] == "first_order"
    assert f"{scores.scaled_score.mean():.2f} ▲" in row
    assert (
        "Better:     second_order_adversary against first_order on physical_deception, adversary" in printed
    )
    assert len(printed.splitlines()) < 30


def test_a_report_on_the_papers_task_alone_prints_table_1(tmp_path, capsys):
    terminal.show(Contents.of(Study.load(save(tmp_path, sweep()))), "")
    row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("no_belief"))
    assert "1.889 (± 0.23)" in row


def test_a_narrow_ascii_terminal_cuts_no_cell(reported, monkeypatch):
    screen = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", screen)
    monkeypatch.setattr(terminal, "FILE_WIDTH", 60)
    study = Study.load(reported[0])
    terminal.show(Contents.of(study), "")
    screen.seek(0)
    printed = screen.read()
    assert max(map(len, printed.splitlines())) <= 60
    scores = [score for row in Contents.of(study).overview.rows for score in row.scores if score]
    assert all(score.text.replace("▲", "^").replace("▼", "v") in printed for score in scores)


def test_the_page_opens_with_the_picture_and_needs_nothing_else(reported):
    page = Page(reported[0] / "report/index.html")
    parts = [
        "against First order",
        "Differences on",
        "does better with",
        "Table 1",
        "Learning curves",
        "Cross-play",
        "by step",
        "One episode",
    ]
    places = [page.text.index(part) for part in [*parts, "Scaled scores across tasks", "Settings on"]]
    assert places == sorted(places)
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert any(address.startswith("data:image/gif") for address in page.addresses)
    assert "url(" not in page.text


def test_each_cell_of_the_picture_leads_to_its_evidence(reported):
    path = reported[0] / "report/index.html"
    page, html = Page(path), path.read_text(encoding="utf-8")
    assert len(set(page.ids)) == len(page.ids)
    assert {address[1:] for address in page.addresses if address.startswith("#")} <= set(page.ids)
    cells = re.findall(r'<td><a href="#([^"]+)".*?title="(.*?)Seeds', html, re.S)
    assert len(cells) == 4 * 2 + 3
    for target, claim in cells:
        assert (claim.strip() or "Returns on") in html.partition(f'id="{target}"')[2][:400]


def test_files_agree_with_the_python_interface(reported):
    root, _ = reported
    stored = pd.read_csv(root / "results.csv")
    columns = [
        "task",
        "baseline",
        "seed",
        "team",
        "frames",
        "return",
        "episode_length",
        "belief_accuracy",
        "folder",
    ]
    pd.testing.assert_frame_equal(stored[columns], load_results(root)[columns])
    tables = all_tables(Study.load(root))
    assert {"physical_deception-table_1", "false_belief-returns", "suite-scores_good"} <= tables.keys()
    for name, table in tables.items():
        assert (root / f"report/tables/{name}.md").read_text(encoding="utf-8") == table.markdown()
    for name in ("overview-scores", "physical_deception-curves"):
        pdf = (root / f"report/figures/{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/FontFile" in pdf
        assert len(Image.open(root / f"report/figures/{name}.png").getcolors(10**6)) > 100
    better = [row for row in read_csv(root / "report/verdicts.csv") if row["verdict"] == "better"]
    assert [(row["team"], row["baseline"]) for row in better] == [("adversary", "second_order_adversary")]
    assert float(better[0]["low"]) < 3 < float(better[0]["high"])


def test_figures_have_readable_names_and_leave_their_captions_out(reported):
    figures_folder = reported[0] / "report/figures"
    blocks = Contents.of(Study.load(reported[0])).blocks
    for block in (block for block in blocks if isinstance(block.content, Plot)):
        words = " ".join(ElementTree.parse(figures_folder / f"{block.name}.svg").getroot().itertext())
        assert "First order" in words and "_" not in words
        assert block.content.caption[:30] not in words
        assert block.content.caption[:8] in (figures_folder / f"{block.name}.tex").read_text(encoding="utf-8")


def test_crossplay_averages_opponents_within_a_seed(tmp_path):
    rivals = [("first_order", 2), ("first_order", 3), ("random", None)]
    runs = [make_run(seed=seed, rivals=rivals) for seed in (0, 1)]
    for (_, analysis), returns in zip(runs, ([1, 3, 10], [5, 7, 20]), strict=True):
        for match, value in zip(analysis.crossplay, returns, strict=False):
            match.mean_return = value
    table = measures.crossplay(Study.load(save(tmp_path, runs)).sections[0], "good")
    assert table.columns == ["Baseline", "first_order", "random (script)"]
    assert [(cell.value, cell.seeds) for cell in table.rows[0][1:]] == [(4, 2), (15, 2)]


def test_diagnostics_are_not_ranked_across_tasks(tmp_path):
    baselines = ["first_order", "oracle_belief_good"]
    runs = sweep(baselines, task="false_belief") + sweep(baselines, task="reference_game")
    table = all_tables(Study.load(save(tmp_path, runs, diagnostics=baselines[1:])))["suite-scores_good"]
    assert [row[0] for row in table.rows] == ["first_order"]
    assert table.rows[0][2:] == pytest.approx([0.6, 0.6], abs=0.05)
    assert "oracle_belief_good" in table.note


def test_marl_eval_gets_the_same_keys_for_every_algorithm(tmp_path):
    runs = sweep(["first_order", "Mine,2"], range(3)) + sweep(task="false_belief")
    runs[0][0].status = "failed"
    study = Study.load(save(tmp_path, runs))
    exported = json.loads(json.dumps(marl_eval.export(study)))
    assert list(exported) == ["tom_bench_competitive", "tom_bench_cooperative"]
    algorithms = exported["tom_bench_competitive"]["physical_deception"]
    assert {name: list(found) for name, found in algorithms.items()} == {
        name: ["run_1", "run_2"] for name in ("first_order", "mine_2")
    }
    run, outcome = algorithms["first_order"]["run_1"], runs[1][0].outcome
    assert run["step_2"]["step_count"] == 100_000
    assert run["step_2"]["good_return"] == [outcome.curve[1]["good/return"]]
    assert run["absolute_metrics"]["adversary_return"] == [outcome.final["adversary/return"]]
    assert [row[1:] for row in marl_eval.omissions(study).rows] == [["first_order", "0"], ["Mine,2", "2"]]


def test_odd_names_stay_text(tmp_path, capsys):
    comparison = Comparison(team="good", baseline=ODD, against="first_order", question=ODD)
    folder = report(save(tmp_path, sweep(["first_order", ODD], range(2), f"../{ODD}"), [comparison]))
    printed = capsys.readouterr().out
    assert "[/bold]" in printed
    assert "\x1b" not in printed
    page = Page(folder / "index.html")
    assert "script" not in page.tags
    assert ODD in page.text
    assert {row["baseline"] for row in read_csv(tmp_path / "results.csv")} == {"first_order", f"'{ODD}"}
    (returns,) = folder.glob("tables/*-returns.csv")
    assert read_csv(returns)[1]["Baseline"] == f"'{ODD}"
    assert float(read_csv(returns)[-1]["Self-play"]) < 0
    assert {row["baseline"] for row in read_csv(folder / "verdicts.csv")} == {f"'{ODD}"}
    for path in folder.glob("figures/*.svg"):
        drawing = ElementTree.parse(path).getroot()
        assert not any(element.tag.endswith("script") for element in drawing.iter())
        assert "<script>" in " ".join(drawing.itertext())


def test_latex_and_markdown_escape_their_special_characters():
    table = Table("T", ["Name", "Value"], [[r"[a]_b\c & 5% #$ {~^} <|>*", -1.0], ["first_order", None]])
    assert (
        r"{[}a{]}\_b\textbackslash{}c \& 5\% \#\$ \{\textasciitilde{}\textasciicircum{}\} "
        r"\textless{}\textbar{}\textgreater{}{*} & $-$1.00 \\"
    ) in table.latex().splitlines()
    named = Table("Returns on sally_anne", ["Baseline", "Setting"], [["second_order_good", "ppo.gae_lambda"]])
    assert r"Second order (good team) & ppo.gae\_lambda \\" in named.latex()
    assert r"\caption{Returns on Sally Anne.}" in named.latex()
    assert table.markdown().splitlines()[2:] == [
        r"| \[a\]\_b\\c \& 5% \#\$ {\~^} \<\|\>\* | -1.00 |",
        "| first_order | – |",
    ]


def unstarted(root, baseline="first_order"):
    """A folder that is quick to report, having nothing to draw."""
    record, analysis = make_run(baseline)
    record.status, record.outcome = "unfinished", Outcome()
    return save(root, [(record, analysis)], COMPARISONS)


def test_a_merged_report_leaves_its_inputs_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    roots = [unstarted(tmp_path / name, name) for name in ("first_order", "no_belief")]
    result = CliRunner().invoke(app, ["report", *map(str, roots)])
    assert result.exit_code == 0
    assert "2 unfinished" in result.output
    (merged,) = tmp_path.rglob("results.csv")
    assert merged.is_relative_to(tmp_path / "reports")
    assert {row["source"] for row in read_csv(merged)} == set(map(str, roots))
    with pytest.raises(UsageError, match="is a results folder"):
        report(*roots, out=roots[0])


def test_only_a_reports_own_files_are_replaced_or_removed(tmp_path):
    root, out = unstarted(tmp_path / "results"), tmp_path / "out"
    out.mkdir()
    (out / "index.html").write_text("mine")
    with pytest.raises(UsageError, match="not written by a report"):
        report(root, out=out)
    (out / "index.html").rename(out / "notes.html")
    report(root, out=out, quiet=True)
    assert (out / "tables/settings-marked_runs.md").exists()
    report(save(tmp_path / "other", [make_run("no_belief", task="false_belief")]), out=out, quiet=True)
    assert not (out / "tables/settings-marked_runs.md").exists()
    assert (out / "notes.html").read_text() == "mine"


def partly_trained(root):
    """Three seeds, of which the last stopped after its fifth point."""
    runs = sweep(["first_order"], range(3), "false_belief")
    record = runs[2][0]
    record.status, record.outcome = "unfinished", Outcome(frames=400_000, curve=record.outcome.curve[:5])
    return save(root, runs), [[point["good/return"] for point in each.outcome.curve] for each, _ in runs]


def test_load_curves_has_every_point_of_every_run(tmp_path):
    root, returns = partly_trained(tmp_path / "partly")
    curves = load_curves(root)
    assert list(curves.columns[:4]) == ["task", "baseline", "seed", "frames"]
    assert curves.groupby("seed")["good/return"].agg(list).tolist() == returns
    assert curves.query("status == 'unfinished'").frames.tolist() == list(range(0, 500_000, 100_000))
    assert curves["good/belief_accuracy"].count() == 2
    assert load_curves(unstarted(tmp_path / "unstarted")).frames.empty


def test_an_unfinished_run_is_drawn_so_far_and_stays_out_of_the_mean(tmp_path):
    root, returns = partly_trained(tmp_path)
    study = Study.load(root)
    section, looks = study.sections[0], looks_of(study.runs)
    mean, so_far = figures.learning_curves(section, looks).chart().rows[0][0].series
    assert list(mean.y) == pytest.approx([(a + b) / 2 for a, b in zip(*returns[:2], strict=True)])
    del section.arms["first_order"].runs[:2]
    (alone,) = figures.learning_curves(section, looks).chart().rows[0][0].series
    assert list(so_far.y) == list(alone.y) == returns[2]
