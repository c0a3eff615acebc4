"""Names the training cells that the saved model did not take at face value."""

import numpy as np

from leanfit.data.coding import NUMBER
from leanfit.data.problem import Dataset
from leanfit.errors import first_few, listing
from leanfit.models.fitted import FittedModel

MOST_NAMED = 5


def note_wild_cells(dataset: Dataset, model: FittedModel) -> list[str]:
    coding, notes = model.coding, []
    for own in np.flatnonzero(coding.level == NUMBER).tolist():
        column = dataset.columns[model.columns[coding.source[own]]]
        wild = np.flatnonzero((column.values < coding.low[own]) | (column.values > coding.high[own]))
        if len(wild):
            shown = column.kind == "number"
            cells = [f"row {dataset.rows[at]}" + f" ({column.values[at]:g})" * shown for at in wild[:MOST_NAMED]]
            notes.append((column.name, first_few(cells, len(wild))))
    named = [
        f'"{name}" is far outside its other values in {cells}. The fit is shielded from such cells. Are they mistakes?'
        for name, cells in notes[:MOST_NAMED]
    ]
    others = [name for name, _ in notes[MOST_NAMED:]]
    return named + [f"There are such cells in {listing(others, MOST_NAMED)} too."] * bool(others)
