"""Reruns the experiments of the WALSA and WDD papers, and prints them beside the papers' figures.

python -m benchmarks.papers CLIPS [--preset paper|default] [--max-frames N] [--only NAME]
"""

import argparse
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.tables import print_table
from followspot_cli.evaluate.clip import Clip
from followspot_cli.evaluate.datasets import find_clips
from followspot_cli.evaluate.execution import evaluate_clips
from followspot_cli.evaluate.plan import Plan, TrackerSpec
from followspot_cli.evaluate.summary import Summary
from followspot_cli.evaluate.tables import AUC, CENTER_ERROR, PRECISION, Column
from followspot_service.workers import usable_cores

# As printed. The ablations are given as losses from 0.580: 4.1, 6.6 and 12.1 points.
WALSA_AUC_BY_PENALTY = {0.005: "0.562", 0.008: "0.560", 0.01: "0.580", 0.05: "0.575", 0.1: "0.578"}
WDD_ERROR_PX_BY_FEATURES = {
    "hsv": "26.16",
    "rgb": "52.50",
    "lab": "39.18",
    "haar": "39.11",
    "hog": "51.69",
    "hog+hsv": "21.42",
    "hog+rgb": "22.06",
    "hog+lab": "25.92",
    "haar+hsv": "18.32",
    "haar+rgb": "21.50",
    "haar+lab": "21.63",
}
WDD_ERROR_PX_BY_WN = dict(
    enumerate(["22.63", "21.71", "20.58", "19.57", "23.48", "22.86", "20.60"], 1)
)
WDD_AND_ASLA_AUC_BY_ATTRIBUTE = {
    "IV": (0.357, 0.387),
    "OPR": (0.406, 0.348),
    "SV": (0.390, 0.360),
    "OCC": (0.408, 0.357),
    "DEF": (0.387, 0.313),
    "MB": (0.472, 0.213),
    "FM": (0.452, 0.218),
    "IPR": (0.409, 0.356),
    "OV": (0.338, 0.264),
    "BC": (0.380, 0.397),
    "LR": (0.350, 0.325),
}


class Row(NamedTuple):
    title: str
    spec: TrackerSpec
    published: str


class Claim(NamedTuple):
    """That the rows titled `better` beat those titled `worse`, each group by its mean."""

    text: str
    better: Sequence[str]
    worse: Sequence[str]


class Experiment(NamedTuple):
    title: str
    figure: Column
    rows: list[Row]
    claims: list[Claim]
    colour_only: bool = False


def experiments(preset: str) -> dict[str, Experiment]:
    def row(title: str, published: str, name: str, **settings: Any) -> Row:
        """Equal settings give equal labels, so a run that several tables show is made once."""
        settings |= {} if name == "asla" else {"preset": preset}
        full = TrackerSpec("", name, settings).create().settings.model_dump_json()
        return Row(title, TrackerSpec(f"{name} {full}", name, settings), published)

    def others(rows: list[Row], title: str) -> list[str]:
        return [other.title for other in rows if other.title != title]

    no_time, no_space, neither = "No temporal context", "No spatial context", "Neither context"
    ablations = [
        row("WALSA", "0.580", "walsa"),
        row(no_time, "0.539", "walsa", temporal_context=False),
        row(no_space, "0.514", "walsa", spatial_context=False),
        row(neither, "0.459", "walsa", spatial_context=False, temporal_context=False),
        row("ASLA", "0.434", "asla"),
    ]
    penalties = [
        row(f"λ = {penalty}", auc, "walsa", error_penalty=penalty)
        for penalty, auc in WALSA_AUC_BY_PENALTY.items()
    ]
    features = [
        row(names, error, "wdd", features=names)
        for names, error in WDD_ERROR_PX_BY_FEATURES.items()
    ]
    pairs = [one for one in features if "+" in one.title]
    singles = [one.title for one in features if "+" not in one.title]
    groups = [
        row(f"WN = {count}", error, "wdd", weight_groups=count, updates=False)
        for count, error in WDD_ERROR_PX_BY_WN.items()
    ]
    return {
        "walsa": Experiment(
            "WALSA against ASLA, and its ablations",
            AUC,
            ablations,
            [
                Claim("WALSA beats ASLA", ["WALSA"], ["ASLA"]),
                Claim("Temporal context helps", ["WALSA"], [no_time]),
                Claim("Spatial context helps", ["WALSA"], [no_space]),
                Claim("Temporal context matters more than spatial", [no_space], [no_time]),
                Claim("Without either context it still beats ASLA", [neither], ["ASLA"]),
            ],
        ),
        "lambda": Experiment(
            "WALSA's λ",
            AUC,
            penalties,
            [Claim("λ = 0.01 beats the others", ["λ = 0.01"], others(penalties, "λ = 0.01"))],
        ),
        "features": Experiment(
            "WDD's features",
            CENTER_ERROR,
            features,
            [
                Claim("Pairs beat single features", [one.title for one in pairs], singles),
                Claim("haar+hsv beats the other pairs", ["haar+hsv"], others(pairs, "haar+hsv")),
            ],
            colour_only=True,
        ),
        "wn": Experiment(
            "WDD's WN, with updates off",
            CENTER_ERROR,
            groups,
            [Claim("WN 3 and 4 beat 5 to 7", ["WN = 3", "WN = 4"], ["WN = 5", "WN = 6", "WN = 7"])],
            colour_only=True,
        ),
        "wdd": Experiment(
            "WDD against ASLA",
            AUC,
            [row("WDD", "0.395", "wdd"), row("ASLA", "0.322", "asla")],
            [Claim("WDD beats ASLA", ["WDD"], ["ASLA"])],
            colour_only=True,
        ),
    }


def is_colour(clip: Clip) -> bool:
    """A grey clip has three channels too, and its compression can leave them an even tint."""
    with closing(clip.frames()) as frames:
        pixels = next(frames).pixels
    return pixels.ndim == 3 and bool(
        np.diff(pixels[..., :3].astype(int)).std(axis=(0, 1)).max() > 1.5
    )


def measure(
    chosen: Sequence[Experiment], clips: list[Clip], plan: Plan, jobs: int
) -> dict[bool, Summary]:
    """A summary of all clips under False, and of the colour ones under True."""
    outcomes = {}
    for colour in (True, False):
        group = [clip for clip in clips if is_colour(clip) == colour]
        rows = [row for one in chosen if colour or not one.colour_only for row in one.rows]
        specs = tuple({row.spec.label: row.spec for row in rows}.values())
        outcomes[colour] = (
            evaluate_clips(group, replace(plan, trackers=specs), jobs) if group else []
        )
    everything = Summary(outcomes[True] + outcomes[False])
    if everything.faults:
        raise SystemExit("\n".join(everything.faults))
    return {False: everything, True: Summary(outcomes[True])}


def verdict(gains: np.ndarray) -> tuple[float, float, str]:
    """A 95% bootstrap interval for the mean of each clip's gain, and what it says of a claim."""
    means = np.random.default_rng(0).choice(gains, (10_000, len(gains))).mean(axis=1)
    low, high = np.percentile(means, (2.5, 97.5))
    if len(gains) < 5:
        return low, high, "too few clips"
    return low, high, "holds" if low > 0 else "fails" if high < 0 else "not shown"


def print_experiment(experiment: Experiment, summary: Summary) -> None:
    figure, columns = experiment.figure, (AUC, PRECISION, CENTER_ERROR)
    kind = "colour clips" if experiment.colour_only else "clips"
    print(f"### {experiment.title} ({len(summary.scored)} {kind})\n")
    if not summary.scored:
        return
    print_table(
        ["", f"Paper: {figure.title}", *(column.title for column in columns)],
        (
            [title, published, *(column.text(summary.overall(spec.label)) for column in columns)]
            for title, spec, published in experiment.rows
        ),
    )
    by_clip = {
        title: [figure.value(summary.of_clip(outcome, spec.label)) for outcome in summary.scored]
        for title, spec, _ in experiment.rows
    }
    judged = []
    for text, *sides in experiment.claims:
        better, worse = (np.mean([by_clip[title] for title in side], axis=0) for side in sides)
        gains = worse - better if figure is CENTER_ERROR else better - worse
        low, high, word = verdict(gains)
        mean, low, high = (format(gain, f"+{figure.spec}") for gain in (gains.mean(), low, high))
        judged.append([text, mean, f"{low} to {high}", word])
    print_table(["Claim", f"Gain: {figure.title}", "95% interval", "Verdict"], judged)


def print_attributes(experiment: Experiment, summary: Summary) -> None:
    labels = [row.spec.label for row in experiment.rows]
    codes = [code for code in WDD_AND_ASLA_AUC_BY_ATTRIBUTE if code in summary.attributes]
    if not codes:
        return
    published = np.array([WDD_AND_ASLA_AUC_BY_ATTRIBUTE[code] for code in codes])
    measured = [[summary.overall(label, code).auc for label in labels] for code in codes]
    aucs = np.hstack([published, measured])
    titles = [f"{code} ({len(summary.with_attribute(code))})" for code in codes]
    print_table(
        ["AUC by attribute (clips)", "Paper: WDD", "Paper: ASLA", "WDD", "ASLA"],
        (
            [title, *(f"{auc:.3f}" for auc in row)]
            for title, row in zip([*titles, "Mean"], [*aucs, aucs.mean(axis=0)], strict=True)
        ),
    )


def main(arguments: Sequence[str] | None = None) -> None:
    names = ["walsa", "lambda", "features", "wn", "wdd"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="annotated clips, as for `followspot eval`")
    parser.add_argument("--preset", choices=["paper", "default"], default="paper")
    parser.add_argument("--max-frames", type=int, help="only each clip's first frames")
    parser.add_argument("--only", choices=names, action="append", help="may be repeated")
    parser.add_argument("--clip", action="append", default=[], help="a pattern of clip names")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds to average")
    parser.add_argument("--jobs", type=int, default=usable_cores())
    options = parser.parse_args(arguments)

    known = experiments(options.preset)
    chosen = {name: known[name] for name in options.only or names}
    plan = Plan((), tuple(range(options.seeds)), max_frames=options.max_frames)
    clips = find_clips(options.folder, options.clip)
    summaries = measure(list(chosen.values()), clips, plan, options.jobs)
    length = (
        f"the first {plan.max_frames} frames of each clip" if plan.max_frames else "whole clips"
    )
    print(
        f"Preset `{options.preset}`, {length}, {options.seeds} seed{'s' * (options.seeds > 1)}.\n"
    )
    for name, experiment in chosen.items():
        print_experiment(experiment, summaries[experiment.colour_only])
        if name == "wdd":
            print_attributes(experiment, summaries[True])


if __name__ == "__main__":
    main()
