"""The columns in which Minitab, JMP, Design-Expert and R keep track of a design's runs."""

from collections.abc import Sequence

_OWN = {"stdorder", "standardorder", "runorder", "pttype", "centerpt", "spacetype", "buildtype", "wholeplots"}
_OWN |= {"stdrfolge", "dlaufrfolg", "zentrpunkt", "punkttyp", "ordrestd", "ordessai", "randomblock", "subplots"}
_OWN |= {"runnoinstdorder", "runnostdrp"}
_PAIRS = ({"std", "run"}, {"pattern", "block"})
_GAPS = str.maketrans("", "", " _.")
_IN_COMPANY = {"std", "run", "block", "blocks", "blöcke", "blocs", "pointtype"}


def bookkeeping(names: Sequence[str]) -> set[str]:
    """`Std` and `Blocks` may be measurements, so they count only beside a name that is plainly a design's."""
    plain = "\n".join(names).lower().translate(_GAPS).split("\n")
    if len(plain) != len(names) or (_OWN.isdisjoint(plain) and not any(pair.issubset(plain) for pair in _PAIRS)):
        return set()
    return {name for name, key in zip(names, plain, strict=True) if key in _OWN or key in _IN_COMPANY}


def is_pattern(name: str, levels: Sequence[object]) -> bool:
    """JMP's spelling of a run's settings, such as `+-0`."""
    marks = "+-\N{MINUS SIGN}0123456789aA"
    return name.lower() == "pattern" and not any(str(level).strip(marks) for level in levels)
