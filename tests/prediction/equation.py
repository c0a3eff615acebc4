"""Works out a printed equation as a reader with a calculator would, from its text alone."""

import math
import re
import statistics

NAME = r'"[^"]*"|[^\W\d]\w*'
FUNCTIONS = {"exp": math.exp, "ln": math.log, "min": min, "max": max, "sum": sum}
FUNCTIONS["deviation"] = lambda *values: statistics.pstdev(values)


def read_off(formula, entries):
    """The target's value or class, and each `p(class)`, for a row of entries by column."""
    row, known = {}, {}
    floors = [line for line in formula.limits if line.endswith(" is 0 if the equation gives less")]
    for line in formula.limits[: len(formula.limits) - len(floors)]:
        if (name := re.match(NAME, line)[0]) == "deviation":
            continue
        cell = entries[name.strip('"')]
        if limits := re.search(r"held between (\S+) and (\S+), and is (\S+) if blank", line):
            low, high, blank = map(float, limits.groups())
            row[name] = blank if cell != cell else min(max(cell, low), high)
        else:
            row[name] = str(cell).strip().casefold()
    levels = {level.casefold() for level in re.findall(r' "([^"]*)"[):]', "\n".join(formula.equation))}
    skipped, taken = None, {}
    for line in formula.equation:
        depth, line = len(line) - len(line.lstrip()), line.strip()
        if skipped is not None and depth > skipped:
            continue
        skipped = None
        if line.endswith(":"):
            taken[depth] = not taken[depth] if line == "else:" else _holds(line[3:-1], row, levels)
            skipped = None if taken[depth] else depth
            continue
        name, expression = line.split(" = ")
        if votes := re.fullmatch("the class with the highest of (.*)", expression):
            winner = max(votes[1].split(", "), key=lambda vote: _value(vote, row, known))
            known["prediction"] = re.search(r"p\((.*)\)", winner)[1].strip('"')
        elif name.startswith("spread"):
            row[name] = _value(expression, row, known)
        elif re.match(r"(derived|score|held|odds|p)\(", name):
            known[name] = _value(expression, row, known)
        else:
            known["prediction"] = (math.exp if name.startswith("ln(") else float)(_value(expression, row, known))
    return known | ({"prediction": max(known["prediction"], 0.0)} if floors else {})


def _holds(condition, row, levels):
    if level := re.fullmatch(rf'({NAME}) is (known and )?not "(.*)"', condition):
        return row[level[1]] != level[3].casefold() and (row[level[1]] in levels or not level[2])
    return _value(condition, row, {})


def _value(expression, row, known):
    def every(kind):
        return [value for name, value in known.items() if name.startswith(f"{kind}(")]

    expression = expression.replace("sum(exp(score))", repr(sum(map(math.exp, every("score")))))
    expression = re.sub(r"sum\((\w+)\)", lambda found: repr(sum(every(found[1]))), expression)
    expression = re.sub(rf"\b(derived|score|held|odds|p)\(({NAME})\)", lambda found: f"({known[found[0]]})", expression)
    expression = re.sub(rf'\(({NAME}) is "([^"]*)"\)', lambda it: str(int(row[it[1]] == it[2].casefold())), expression)
    expression = re.sub(rf"(?<![\w.])({NAME})", lambda found: f"({row.get(found[0], found[0])})", expression)
    return eval(expression.replace("^", "**"), dict(FUNCTIONS))
