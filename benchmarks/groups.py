"""How much the estimate is flattered when several rows of one subject are treated as independent."""

import argparse
from pathlib import Path

import leanfit

TABLES = {"parkinsons": ("status", "subject"), "musk1": ("class", "molecule")}
RESULTS = Path(__file__).parent / "results" / "groups.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    lines = [
        "The default job's estimate of accuracy, with its 95% interval.\n",
        "| Table | Groups found | Groups honoured | Groups ignored | Guessing |",
        "|---|---|---|---|--:|",
    ]
    for name, (target, groups) in TABLES.items():
        honoured = leanfit.run(data / "clean" / f"{name}.csv", target=target)
        ignored = leanfit.run(data / "clean" / f"{name}.csv", target=target, groups="none", drop=groups)
        cells = [
            f"{each.estimate.value:.1%} ({each.estimate.low:.1%} to {each.estimate.high:.1%}), {each.verdict}"
            for each in (honoured, ignored)
        ]
        guessing = honoured.baselines.constant.value
        lines.append(f"| {name} | `{honoured.spec.groups}` | {' | '.join(cells)} | {guessing:.1%} |")
    RESULTS.write_text(table := "\n".join(lines) + "\n")
    print(table)


if __name__ == "__main__":
    main()
