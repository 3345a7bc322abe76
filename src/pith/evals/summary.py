"""Results as tables, for the terminal and for the report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, median

from pith.core.messages import Usage
from pith.evals import stats
from pith.evals.task import Row

Table = list[list[str]]
Groups = Mapping[str, Sequence[Row]]  # the first is what the others are compared with


def overview(groups: Groups) -> Table:
    table = [["", "passed", "rate (95%)", "difference (95%)", "faults", "steps", "tokens in/out", "cached", "time"]]
    table[0] += ["median time", "time to fix", "false successes"]
    base = next(iter(groups.values()))
    for name, rows in groups.items():
        graded = [row for row in rows if row.result != "fault"]
        rate, change = stats.pass_rate(rows), None if rows is base else stats.difference(base, rows)
        usage, count = sum((row.usage for row in graded), Usage()), max(1, len(graded))
        table.append(
            [
                name,
                score(rows),
                f"{rate.value:.0%} ({rate.low:.0%} to {rate.high:.0%})" if rate else "-",
                "{:+.0f} ({:+.0f} to {:+.0f})".format(*(100 * x for x in change[:3])) if change else "-",
                str(len(rows) - len(graded)),
                f"{sum(row.steps for row in graded) / count:.1f}" if any(row.steps for row in graded) else "-",
                f"{usage.input // count:,}/{usage.output // count:,}" if usage.input else "-",
                f"{usage.cached / usage.input:.0%}" if usage.input else "-",
                f"{fmean(row.seconds for row in graded):.1f} s" if graded else "-",
                _median_seconds([row.seconds for row in graded]),
                _median_seconds([row.seconds for row in graded if row.result == "pass"]),
                str(sum(row.false_success for row in graded)) if any(r.claimed is not None for r in graded) else "-",
            ]
        )
    return table


def _median_seconds(seconds: Sequence[float]) -> str:
    return f"{median(seconds):.1f} s" if seconds else "-"


def mechanisms(groups: Groups) -> Table:
    counts = [sum((Counter(row.fired) for row in rows), Counter[str]()) for rows in groups.values()]
    names = sorted({name for count in counts for name in count})
    rows = [[group, *(str(count[name]) for name in names)] for group, count in zip(groups, counts, strict=True)]
    return [["", *names], *rows]


def score(rows: Sequence[Row]) -> str:
    results = Counter(row.result for row in rows)
    return f"{results['pass']}/{results['pass'] + results['fail']}"


def last_line(rows: Sequence[Row]) -> str:
    faults = sum(row.result == "fault" for row in rows)
    uncounted = f", and {faults} not counted for a fault outside the model" if faults else ""
    return f"{score(rows)} passed{uncounted}"


def as_text(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def disagreements(groups: Groups) -> list[str]:
    """For two groups: the tasks on which each did better."""
    (first, a), (second, b) = ((name, stats.scores(rows)) for name, rows in groups.items())
    shared = sorted(a.keys() & b.keys())
    better = {
        first: [task for task in shared if a[task] > b[task]],
        second: [task for task in shared if b[task] > a[task]],
    }
    return [f"Better in {name}: {', '.join(tasks)}" for name, tasks in better.items() if tasks]
