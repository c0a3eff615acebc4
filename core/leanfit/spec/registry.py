"""The families, strategies and metrics that are installed. Ours and other packages' alike are entry points."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

from leanfit.errors import InputError, unknown

Item = TypeVar("Item")
_INSTALLED = entry_points()


class Registry(dict[str, list[EntryPoint]]):
    """The names that one key of the spec may take, with their entry points. Nothing is imported until it is loaded."""

    def __init__(self, key: str, group: str) -> None:
        self._key = key
        self._loaded: dict[str, Any] = {}
        for entry in sorted(_INSTALLED.select(group=group), key=lambda entry: entry.name):
            self.setdefault(entry.name, []).append(entry)

    def load(self, name: str, kind: type[Item]) -> Item:
        if name not in self._loaded:
            self._loaded[name] = self._import(name, kind)
        item: Item = self._loaded[name]
        return item

    def _import(self, name: str, kind: type) -> Any:
        if name not in self:
            raise unknown(self._key, name, self, self._key)
        # Installing a package must not change what one of our names means.
        entries = [entry for entry in self[name] if entry.module.startswith("leanfit.")] or self[name]
        what = f'The {self._key} "{name}", from {" and ".join(entry.value for entry in entries)},'
        if len(entries) > 1:
            raise InputError(f"{what} is installed more than once. Keep one of those packages.", self._key)
        try:
            item = entries[0].load()
        except Exception as error:  # another package may raise anything
            raise InputError(f"{what} cannot be loaded: {type(error).__name__}: {error}", self._key) from error
        if not isinstance(item, kind):
            raise InputError(f"{what} is not an instance of {kind.__name__}.", self._key)
        return item


FAMILIES = Registry("model", "leanfit.families")
STRATEGIES = Registry("strategy", "leanfit.strategies")
METRICS = Registry("metric", "leanfit.metrics")
