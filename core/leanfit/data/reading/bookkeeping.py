"""The columns in which Minitab, JMP and Design-Expert keep track of a design's runs."""

from collections.abc import Sequence

_OWN = {"stdorder", "standardorder", "runorder", "pttype", "centerpt", "spacetype", "buildtype", "wholeplots"}
_OWN |= {"stdrfolge", "dlaufrfolg", "zentrpunkt", "punkttyp", "ordrestd", "ordessai", "randomblock", "subplots"}
_IN_COMPANY = {"std", "run", "block", "blocks", "blöcke", "blocs", "pointtype"}


def bookkeeping(names: Sequence[str]) -> set[str]:
    """`Std` and `Blocks` may be measurements, so they count only beside a name that is plainly a design's."""
    plain = {name: name.lower().replace(" ", "").replace("_", "").replace(".", "") for name in names}
    present = set(plain.values())
    design = not _OWN.isdisjoint(present) or {"std", "run"} <= present
    return {name for name, key in plain.items() if key in _OWN or key in _IN_COMPANY} if design else set()


def is_pattern(name: str, levels: Sequence[object]) -> bool:
    """JMP's spelling of a run's settings, such as `+-0`."""
    marks = "+-\N{MINUS SIGN}0123456789aA"
    return name.lower() == "pattern" and not any(str(level).strip(marks) for level in levels)
