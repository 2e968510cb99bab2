"""The HTML report: one file that loads nothing else."""

import base64
from importlib.metadata import version
from importlib.resources import files
from typing import NamedTuple

import jinja2

from followspot.evaluation import DISTANCES_PX, IOU_THRESHOLDS, Scores
from followspot_cli.evaluate import tables
from followspot_cli.evaluate.known import ATTRIBUTE_NAMES
from followspot_cli.evaluate.plan import Plan
from followspot_cli.evaluate.plots import Curve, Pen, plot
from followspot_cli.evaluate.summary import Summary

_FAILED_BELOW_AUC = 0.2


class _Chart(NamedTuple):
    title: str
    note: str
    svg: bytes
    legend: list[tuple[str, str]]


def render_report(summary: Summary, plan: Plan, title: str) -> str:
    pens = {label: Pen.numbered(index) for index, label in enumerate(summary.labels)}
    bins = {label: rows for label in summary.labels if (rows := summary.calibration(label))}
    reliability = [
        Curve(pens[label], [row.mean_score for row in rows], [row.on_target for row in rows])
        for label, rows in bins.items()
    ]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        title=title,
        version=version("followspot"),
        caption=tables.caption(summary, plan),
        summary=summary,
        ranking=sorted(summary.labels, key=lambda label: -summary.overall(label).auc),
        columns=tables.columns(plan),
        failed_below_auc=_FAILED_BELOW_AUC,
        pens=pens,
        overall=[_success(summary, pens), _precision(summary, pens)],
        attributes=[_success(summary, pens, code) for code in summary.attributes],
        bins=bins,
        reliability=_Chart(
            "Reliability",
            "an honest score follows the diagonal",
            plot(reliability, "Mean score", "Share with IoU above 0.5", against_diagonal=True),
            [(label, "") for label in bins],
        ),
    )


def _success(summary: Summary, pens: dict[str, Pen], attribute: str | None = None) -> _Chart:
    scores = {label: summary.overall(label, attribute) for label in pens}
    curves = [Curve(pens[label], IOU_THRESHOLDS, scores[label].success_curve) for label in pens]
    svg = plot(curves, "IoU threshold", "Share of frames above it", small=bool(attribute))
    if attribute is None:
        return _Chart("Success", "ranked by AUC", svg, _legend(scores, tables.AUC))
    count = len(summary.with_attribute(attribute))
    note = f"{attribute}, {count} clip{'s' * (count != 1)}"
    return _Chart(ATTRIBUTE_NAMES.get(attribute, attribute), note, svg, _legend(scores, tables.AUC))


def _precision(summary: Summary, pens: dict[str, Pen]) -> _Chart:
    scores = {label: summary.overall(label) for label in pens}
    curves = [Curve(pens[label], DISTANCES_PX, scores[label].precision_curve) for label in pens]
    svg = plot(curves, "Centre error, pixels", "Share of frames within it", DISTANCES_PX[-1])
    return _Chart("Precision", "ranked at 20 pixels", svg, _legend(scores, tables.PRECISION))


def _legend(scores: dict[str, Scores], column: tables.Column) -> list[tuple[str, str]]:
    best_first = sorted(scores, key=lambda label: -getattr(scores[label], column.figure))
    return [(label, column.text(scores[label])) for label in best_first]
