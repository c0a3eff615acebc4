"""Looks for crashes, hangs and changed cells in the reader: `python -m benchmarks.fuzz_reader SECONDS [SEED]`.

Each case is a synthetic table, written in a random way. It must read back exactly, or be refused. It is then damaged,
and must give a table or an InputError. A case that fails is printed with its seed.
"""

import contextlib
import csv
import faulthandler
import io
import sys
import time
import traceback
import warnings
from collections import Counter
from random import Random

from leanfit.data.inspection import inspect_table
from leanfit.errors import InputError
from leanfit.reading import read_table, text
from leanfit.spec.reading import ReadOptions

WORDS = ["red", "dark, blue", 'a "b"', "x;y", "très", "North Bay", "two\nlines", "it's", "a|b"]
TITLES = ["", "", "Trial 4\n", "Trial 4, by Ana, week 2\n\n", "# source: rig; 2\n", "Operator:\tAna\n\n"]
PIECES = [*",;\t|\"'\\ \n\r.-+<>%{}:e0159\0é²٣", "  ", "1e999", "LOD", "n.d.", "Total", "Feb", "24:00", "mm", "?", "pm"]
SLOW_SECONDS = 1.0
HUNG_SECONDS = 20

Value = float | str | None


def column(random: Random, rows: int, mark: str) -> tuple[list[Value], list[str]]:
    """Values, and how they are written."""
    kind = random.choice(["number", "number", "whole", "limit", "unit", "word", "gaps"])
    values: list[Value] = []
    cells = []
    words = random.sample(WORDS, 3)
    for row in range(rows):
        number = round(random.uniform(0.01, 900), 2) if kind != "whole" else random.randrange(-50, 50)
        cell, odd = str(number).replace(".", mark), row > 2 and random.random() < 0.3
        value: Value = number
        if kind == "word":
            value = cell = random.choice(words)
        elif kind == "unit":
            cell += " kg"
        elif kind == "limit" and odd:
            value, cell = number / 2, f"<{cell}"
        elif kind == "gaps" and odd:
            value, cell = None, random.choice(["", "NA", "-"])
        values.append(value)
        cells.append(cell)
    return values, cells


def written(random: Random) -> tuple[str, ReadOptions, list[list[Value]]]:
    separator, mark = random.choice([",.", ",.", ";,", ";.", "\t.", "\t,", "|.", ",,"])
    rows, transpose = random.choice([8, 12, 30, 170]), random.random() < 0.2
    values, cells = zip(*(column(random, rows, mark) for _ in range(random.randint(2, 7))), strict=True)
    lines = [["name", *(f"S{row}" for row in range(rows))], *([f"c{at}", *own] for at, own in enumerate(cells))]
    quoting, end = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), random.choice(["\n", "\r\n"])
    writer = csv.writer(stream := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows(lines if transpose else zip(*lines, strict=True))
    return random.choice(TITLES) + stream.getvalue(), ReadOptions(transpose=transpose), list(values)


def damaged(random: Random, content: str) -> bytes:
    forms = [content, content, content.replace(",", "   "), "@attribute a real\n@attribute b {x}\n@data\n" + content]
    content = random.choice(forms)[: random.choice([60, 300, 10**6])]
    for _ in range(random.choice([1, 3, 20])):
        at, piece = random.randrange(len(content) + 1), random.choice(PIECES) * random.choice([1] * 30 + [2, 20_000])
        content = content[:at] + piece + content[at + random.choice([0, 1, 9]) :]
    return content.encode()


def try_case(seed: int) -> str:
    random = Random(seed)
    text.BULK_CELLS = random.choice([0, 10**9])
    content, options, expected = written(random)
    with contextlib.suppress(InputError):
        broken = damaged(random, content)
        table = read_table(broken, options.model_copy(update={"skip": random.choice([None, None, 1])}), target="c0")
        inspect_table(table)
        read_table(broken, options, like=table.columns)
    try:
        table = read_table(content.encode(), options)
    except InputError:
        return "refused"
    found = [
        [None if cell != cell else each.levels[int(cell)] if each.levels else cell for cell in each.values.tolist()]
        for each in table.columns[1:]
    ]
    return "same" if found == expected else "changed"


def main(seconds: float, seed: int = 0) -> None:
    warnings.simplefilter("error")
    outcomes: Counter[str] = Counter()
    while (start := time.process_time()) < seconds:
        faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
        try:
            outcome = try_case(seed := seed + 1)
        except Exception:
            outcome = "crashed: " + " ".join(traceback.format_exc().splitlines()[-4:])
        outcome = "slow" if time.process_time() - start > SLOW_SECONDS else outcome
        outcomes[outcome[:100]] += 1
        if outcome != "same" and outcomes[outcome[:100]] <= 5:
            print(seed, outcome, flush=True)
    print(dict(outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
