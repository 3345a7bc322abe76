"""One HTML file that needs nothing else."""

import json
from html import escape

import msgspec

from pith.evals import stats, summary
from pith.evals.results import Header
from pith.evals.summary import Groups, Table

STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; display: block; overflow-x: auto; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #8884; text-align: left; white-space: nowrap }
pre { white-space: pre-wrap; background: #8881; padding: .6rem; font-size: 13px }
svg { max-width: 46rem; fill: currentColor; font-size: 13px }
.pass { color: #2a9d5c } .fail { color: #d1495b } .fault { color: #c98a12 }
"""


def render(header: Header, groups: Groups) -> str:
    plan = header.plan
    title = escape(f"{plan.suite} ({plan.protocol}): {plan.model or plan.agent}")
    fired = summary.mechanisms(groups)
    about = json.dumps(msgspec.to_builtins(header), indent=2, ensure_ascii=False)
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title><style>{STYLE}</style>
<h1>{title}</h1>
<p>{escape(summary.last_line(groups["default"]))}. {escape(header.hardware)}, {escape(header.started)}.</p>
{_chart(groups)}
{_table(summary.overview(groups))}
<p>Steps, tokens and time are means for one task. Time to fix is the median over the tasks that passed. A false
success ended with exit code 0 while tests that the agent could run fail.
A difference is in points, against the first row, paired by task.</p>
<h2>How often each mechanism fired</h2>
{_table(fired) if fired[0][1:] else "<p>None fired.</p>"}
<h2>Tasks</h2>
{"".join(_tasks(groups))}
<h2>What was run</h2>
<pre>{escape(about)}</pre>
</html>
"""


def _table(table: Table) -> str:
    head, *body = ([escape(cell) for cell in row] for row in table)
    rows = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in body)
    return f"<table><tr><th>{'</th><th>'.join(head)}</th></tr>{rows}</table>"


def _chart(groups: Groups) -> str:
    left, width, bottom = 170, 500, 28 * len(groups) + 6
    parts = []
    for percent in range(0, 101, 25):
        x = left + width * percent / 100
        parts.append(f'<path d="M{x} 0V{bottom}" stroke="#8884"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{percent}%</text>')
    for number, (name, rows) in enumerate(groups.items()):
        y = 28 * number + 16
        parts.append(f'<text x="{left - 10}" y="{y + 4}" text-anchor="end">{escape(name)}</text>')
        if rate := stats.pass_rate(rows):
            low, high = left + width * rate.low, left + width * rate.high
            parts.append(f'<rect x="{left}" y="{y - 9}" width="{width * rate.value:.1f}" height="18" fill="#5b9bd5"/>')
            parts.append(f'<path d="M{low:.1f} {y - 5}v10m0-5H{high:.1f}m0-5v10" fill="none" stroke="currentColor"/>')
    label = "Pass rates with their 95% intervals"
    return f'<svg viewBox="0 0 700 {bottom + 24}" role="img" aria-label="{label}">{"".join(parts)}</svg>'


def _tasks(groups: Groups) -> list[str]:
    parts = []
    for name, rows in groups.items():
        parts.append(f"<details><summary><b>{escape(name)}</b>: {summary.score(rows)}</summary><blockquote>")
        for row in rows:
            line = f'<span class="{row.result}">{row.result}</span> {escape(row.task)}, trial {row.trial}'
            line += ", false success" if row.false_success else ""
            facts = f"{row.steps} steps, {row.tries} tries, {row.seconds:.1f} s\n{row.journal}\n{row.detail}"
            parts.append(f"<details><summary>{line}</summary><pre>{escape(facts.strip())}</pre></details>")
        parts.append("</blockquote></details>")
    return parts
