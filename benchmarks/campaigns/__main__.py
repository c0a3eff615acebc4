"""Replay the campaigns with `suggest`, and compare it with BayBE's cached runs and with blind picks."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import leanfit
from benchmarks.campaigns.pools import HALVES, IDLE_COLUMNS, LARGEST_POOL, OUTCOME, Pool
from benchmarks.campaigns.replay import BATCH, BATCHES, FIRST_TRIALS, SEEDS, Picker, Run, fill, read_runs
from benchmarks.peers import run_module
from benchmarks.ratios import summarised

RESULTS = Path(__file__).parents[1] / "results"
BAYBE = RESULTS / "campaigns-baybe.jsonl"
METHOD = (
    f"Each campaign is a pool of up to {LARGEST_POOL} distinct trials with known outcomes. A run begins with "
    f"{FIRST_TRIALS} random ones, the same for every adviser, and then takes {BATCHES} batches of {BATCH}. A cell is "
    f"the mean number of the pool's best twentieth among those {BATCHES * BATCH} picks; for blind picks it is the "
    f"expected number. Idle columns are {IDLE_COLUMNS} of uniform noise. BayBE 0.15 runs at its defaults. Only the "
    "seeds that its cache holds are compared, or all where it holds none. `suggest` was tuned on the tuning half "
    "alone, with other seeds. CPU time is for one batch: for `suggest` it includes reading both DataFrames, and for "
    "BayBE it leaves out making the search space."
)


def adviser(covered: list[bool], pool: Pool, seed: int) -> Picker:
    """Adds to `covered` whether each pick's outcome lay in its interval."""
    goal = {"maximize" if pool.maximize else "minimize": OUTCOME}

    def pick(rows: list[int]) -> list[int]:
        untried = pool.settings.drop(index=rows)
        batch = leanfit.suggest(pool.trials(rows), candidates=untried, count=BATCH, seed=seed, **goal)
        low, high = batch[f"{OUTCOME}_low"].to_numpy(), batch[f"{OUTCOME}_high"].to_numpy()
        outcomes = pool.outcome.to_numpy()[batch.index]
        covered.extend((low <= outcomes) & (outcomes <= high))
        return batch.index.tolist()

    return pick


def section(half: str, idle: bool, ours: Sequence[Run], theirs: Sequence[Run]) -> list[str]:
    lines = [
        f"\n## {half.capitalize()} half, {'with' if idle else 'without'} idle columns\n",
        "| Campaign | Seeds | Blind | BayBE | suggest | BayBE, ms | suggest, ms |",
        "|---" + "|--:" * 6 + "|",
    ]
    over_blind, found, cheaper = [], [], []
    for campaign in HALVES[half]:
        own, peer = (
            {r.seed: r for r in runs if (r.campaign, r.idle) == (campaign.name, idle)} for runs in (ours, theirs)
        )
        seeds = sorted(own.keys() & peer.keys()) or sorted(own)
        blind, hits, cost = (mean(getattr(own[seed], key) for seed in seeds) for key in ("blind", "found", "seconds"))
        over_blind.append(hits / blind)
        cells = ["-", "-"]
        if own.keys() & peer.keys():
            peer_hits, peer_cost = (mean(getattr(peer[seed], key) for seed in seeds) for key in ("found", "seconds"))
            cells = [f"{peer_hits:.2f}", f"{1000 * peer_cost / BATCHES:.0f}"]
            found.append((hits, peer_hits))
            cheaper.append(peer_cost / cost)
        row = [
            campaign.name,
            len(seeds),
            f"{blind:.2f}",
            cells[0],
            f"{hits:.2f}",
            cells[1],
            f"{1000 * cost / BATCHES:.1f}",
        ]
        lines.append(f"| {' | '.join(map(str, row))} |")
    lines.append(f"\n- Found, over blind picks: {summarised(over_blind, '.2f', higher_wins=True)}")
    if found:
        ratios = summarised(
            (hits / peer_hits for hits, peer_hits in found if hits and peer_hits), ".2f", higher_wins=True
        )
        in_all = sum(hits for hits, _ in found) / sum(peer_hits for _, peer_hits in found)
        lines.append(f"- Found, over BayBE: {ratios}; of the totals, {in_all:.2f}")
        lines.append(f"- BayBE's CPU time, over ours: {summarised(cheaper, '.0f', higher_wins=True)}")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.campaigns", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with lab/")
    parser.add_argument("--half", choices=HALVES, help="default: both, and the page is saved")
    parser.add_argument("--seeds", type=int, default=SEEDS)
    parser.add_argument("--baybe", action="store_true", help="first add BayBE's missing runs to its cache")
    options = parser.parse_args()
    halves, folder = [options.half] if options.half else list(HALVES), options.data / "lab"
    if options.baybe:
        run_module("benchmarks.campaigns.baybe_side", str(folder), str(BAYBE), str(options.seeds), environment="baybe")
    covered: dict[str, list[bool]] = {half: [] for half in halves}
    with TemporaryDirectory() as scratch:
        fill(Path(scratch, "warming"), folder, partial(adviser, []), halves[:1], 1)
        for half in halves:
            fill(Path(scratch, "runs"), folder, partial(adviser, covered[half]), [half], options.seeds)
        ours = read_runs(Path(scratch, "runs"))
    lines = [line for half in halves for idle in (False, True) for line in section(half, idle, ours, read_runs(BAYBE))]
    lines += ["\n## Intervals\n", "The share of the picks whose outcome lay in its 90% interval:\n"]
    lines += [f"- {half.capitalize()}: {sum(each) / len(each):.1%} of {len(each):,}" for half, each in covered.items()]
    print(page := "\n".join([METHOD, *lines]) + "\n")
    if not options.half and options.seeds == SEEDS:
        (RESULTS / "campaigns.md").write_text(page)


if __name__ == "__main__":
    main()
