"""The accuracy benchmark: `peers` fills their cache, `run` measures leanfit, `report` compares them."""

import argparse
from pathlib import Path

from benchmarks.peers import run_module
from benchmarks.yardstick import fresh_report, report
from benchmarks.yardstick.records import AUTOGLUON, LEANFIT_RESULTS, PEER_RESULTS, RELEASE, RESULTS, load
from benchmarks.yardstick.release import run_in_release
from benchmarks.yardstick.suites import FRESH, SUITES
from benchmarks.yardstick.tables import HALVES

QUEUE = "benchmarks.yardstick.peer_queue"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.yardstick", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    peers = commands.add_parser("peers", help="add the peers' missing results to their cache")
    run = commands.add_parser("run", help="measure leanfit")
    compare = commands.add_parser("report", help="print the comparison; with no option, also save it")
    for command in (peers, run, compare):
        command.add_argument("--half", choices=HALVES, help="default: both")
        command.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES), help="default: all")
    for command in (peers, run):
        command.add_argument("--data", type=Path, required=True, help="the folder with clean/, lab/ and paper/")
    for command in (run, compare):
        command.add_argument("--results", type=Path, default=LEANFIT_RESULTS, help="leanfit's records")
    peers.add_argument("--cpu-minutes", default="inf", help="start no run after this, in each environment")
    run.add_argument("--tables", nargs="+", default=[], help="default: every table of the half")
    return parser


def _fill_cache(options: argparse.Namespace, halves: list[str]) -> None:
    arguments = [str(options.data.resolve()), options.cpu_minutes, "--suites", *options.suites, "--halves", *halves]
    peers = {peer for name in options.suites for peer in SUITES[name].peers}
    run_module(QUEUE, *arguments, "--peers", *sorted(peers - {AUTOGLUON, RELEASE}))
    if AUTOGLUON in peers:
        run_module(QUEUE, *arguments, "--peers", AUTOGLUON, environment=AUTOGLUON)
    if RELEASE in peers:
        run_in_release(QUEUE, *arguments, "--peers", RELEASE)


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    halves = [options.half] if options.half else ["held-out", "tuning"]
    if options.command == "peers":
        _fill_cache(options, halves)
    elif options.command == "run":
        from benchmarks.yardstick.leanfit_fit import run_tables

        suites = [SUITES[name] for name in options.suites]
        tables = [(table, suite.splits) for half in halves for suite in suites for table in suite.half(half)]
        names = dict.fromkeys(table.name for table, _ in tables)
        if unknown := set(options.tables) - set(names):
            parser.error(f"No table {min(unknown)} in this half. Choose from: {', '.join(names)}.")
        run_tables(
            options.data, [each for each in tables if each[0].name in (options.tables or names)], options.results
        )
    else:
        records = load(PEER_RESULTS) | load(options.results)
        whole = not options.half and options.results == LEANFIT_RESULTS and options.suites == list(SUITES)
        for page, name, suites in ((fresh_report, "accuracy", FRESH), (report, "yardstick", ("small", "full"))):
            if set(suites) & set(options.suites):
                print(text := page.render(records, halves))
                if whole:
                    (RESULTS / f"{name}.md").write_text(f"{page.METHOD}\n{text}")


if __name__ == "__main__":
    main()
