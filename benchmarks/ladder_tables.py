"""The tables of docs/ladder.md that no single report holds. `benchmarks.publish` writes them."""

from benchmarks.result_tables import VERDICT_NOTE, study, verdict_cell
from tom_bench.config.settings import GOOD
from tom_bench.results.ladder import PROBE, Ladder, mind_accuracy
from tom_bench.results.reference import SHIPPED
from tom_bench.results.study import Study
from tom_bench.results.table import Table, number
from tom_bench.results.verdicts import judge
from tom_bench.store.runs import Run, read_runs


def ladder_curve() -> str:
    """Scores by difficulty, for the baselines that were run at every level."""
    both = Study.load(SHIPPED / "ladder", SHIPPED / "ladder_difficulty")
    table = Ladder.of(both).by_difficulty()
    return Table("", table.columns, [row for row in table.rows if None not in row]).markdown()


def ladder_minds() -> str:
    """The accuracy at each rung's own order: of the truth at order 1, and of false beliefs above it."""
    ladder = Ladder.of(study("ladder"))

    def accuracy(rung, row: str) -> str:
        order = rung.orders[-1]
        source, overall, _, false, *_ = mind_accuracy(rung, row, order)
        return number((overall if order == 1 else false).value) + " (probe)" * (source == PROBE)

    rows = [[row, *(accuracy(rung, row) for rung in ladder.rungs)] for row in ladder.rows]
    return Table("", ["Baseline", *(rung.task for rung in ladder.rungs)], rows).markdown()


def ladder_verdicts(*pairs: str) -> str:
    """The difference in score and the verdict on every rung, for each `BASELINE:AGAINST`."""
    sections, rows = {section.task: section for section in study("ladder").sections}, []
    for rung in Ladder.of(study("ladder")).rungs:
        found = {
            f"{one.comparison.baseline}:{one.comparison.against}": one
            for one in judge(study("ladder"), sections[rung.task])
        }
        rows.append([rung.task, *(verdict_cell(found[pair]) for pair in pairs)])
    return Table("", ["Task", *(pair.replace(":", " − ") for pair in pairs)], rows, VERDICT_NOTE).markdown()


def ladder_rival() -> str:
    """Plain MAPPO: as it is in the staircase, at the best of its search, and at ten times the budget."""
    search = read_runs(SHIPPED / "ladder_tuning")
    long = [run for sweep in ("ladder_long", "ladder_long_food_truck") for run in read_runs(SHIPPED / sweep)]
    rows = []
    for rung in Ladder.of(study("ladder")).rungs:
        best = max(
            (run for run in search if run.spec.task.name == rung.task), key=lambda run: run.score(GOOD)
        )
        ppo = best.spec.ppo
        longer = {
            run.spec.ppo.learning_rate: run.score(GOOD) for run in long if run.spec.task.name == rung.task
        }
        setting = f"{ppo.learning_rate:g}, {ppo.entropy:g}, {ppo.gae_lambda:g}"
        standard = rung.estimate("no_belief", Run.score)
        rows.append([rung.task, standard, best.score(GOOD), setting, longer[0.02], longer[0.005]])
    columns = ["Task", "Standard", "Best of its search", "Its step size, entropy, λ"]
    return Table("", [*columns, "Ten times the frames", "The same, step size 0.005"], rows).markdown()


KINDS = (ladder_curve, ladder_minds, ladder_verdicts, ladder_rival)
