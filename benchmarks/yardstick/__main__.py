"""The accuracy benchmark: `peers` fills their cache, `run` measures leanfit, `report` compares them."""

import argparse
from pathlib import Path

from benchmarks.peers import run_module
from benchmarks.yardstick.records import LEANFIT_RESULTS, PEER_RESULTS, RESULTS, load
from benchmarks.yardstick.report import METHOD, render
from benchmarks.yardstick.splits import REGIMES
from benchmarks.yardstick.tables import HALVES, divide


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.yardstick", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    peers = commands.add_parser("peers", help="add the peers' missing results to their cache")
    run = commands.add_parser("run", help="measure leanfit")
    report = commands.add_parser("report", help="print the comparison; with no option, also save it")
    for command in (peers, run, report):
        command.add_argument("--half", choices=HALVES, help="default: both")
    for command in (peers, run):
        command.add_argument("--data", type=Path, required=True, help="the folder with clean/ and paper/")
    for command in (run, report):
        command.add_argument("--results", type=Path, default=LEANFIT_RESULTS, help="leanfit's records")
    peers.add_argument("--cpu-minutes", type=float, default=float("inf"), help="start no run after this")
    run.add_argument("--regime", choices=REGIMES, default="small")
    run.add_argument("--tables", nargs="+", default=[], help="default: every table of the half")
    return parser


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    halves = [options.half] if options.half else ["held-out", "tuning"]
    if options.command == "peers":
        run_module("benchmarks.yardstick.peer_queue", str(options.data), str(options.cpu_minutes), *halves)
    elif options.command == "run":
        from benchmarks.yardstick.leanfit_fit import run_tables

        tables = {table.name: table for half in halves for table in divide()[half]}
        if unknown := set(options.tables) - set(tables):
            parser.error(f"No table {min(unknown)} in this half. Choose from: {', '.join(tables)}.")
        chosen = [tables[name] for name in options.tables or tables]
        run_tables(options.data, chosen, options.regime, options.results)
    else:
        text = render(load(PEER_RESULTS) | load(options.results), halves)
        print(text)
        if not options.half and options.results == LEANFIT_RESULTS:
            (RESULTS / "yardstick.md").write_text(f"{METHOD}\n{text}")


if __name__ == "__main__":
    main()
