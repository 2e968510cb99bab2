"""Draws accuracy_speed.png from the accuracy and speed tables of benchmarks.md.

Run from the repository's root: python -m docs.figures.accuracy_speed
"""

from pathlib import Path

from matplotlib.figure import Figure

HERE = Path(__file__).parent
PEERS = ("CSRT", "Nano")


def table_under(heading: str) -> dict[str, list[str]]:
    section = (HERE.parent / "benchmarks.md").read_text().split(f"## {heading}\n")[1]
    table = next(block for block in section.split("\n\n") if block.startswith("|"))
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
    return {name: cells for name, *cells in rows}


def main() -> None:
    accuracy, speed = table_under("Accuracy"), table_under("Speed on real clips")
    figure = Figure((6.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, (auc, *_) in accuracy.items():
        point = float(speed[name][2]), float(auc)
        colour, marker = ("#6b7280", "s") if name in PEERS else ("#c2610c", "o")
        axes.plot(*point, marker, color=colour, markersize=8)
        label = f"OpenCV {name}" if name in PEERS else name
        alignment = "left" if name == "CSRT" else "center"
        axes.annotate(label, point, (0, 8), textcoords="offset points", ha=alignment)
    axes.set(xlabel="Frames a second on one core", ylabel="AUC on 100 clips, out of fold")
    axes.margins(0.12)
    axes.set_xlim(left=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.savefig(HERE / "accuracy_speed.png", dpi=110)


if __name__ == "__main__":
    main()
