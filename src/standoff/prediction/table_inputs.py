"""A table's columns as a model's inputs: numbers, or categories."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from standoff.errors import StandoffError
from standoff.surrogates.protocol import Array
from standoff.tables import Table

MAX_CATEGORIES = 50
MIN_LOG_RATIO = 30  # The least max / min ratio at which a log transform is considered.
_MEASUREMENT_PREFIX = re.compile(r"[<>~≈≤≥]?\s*[-+]?[.,]?\d")


@dataclass(frozen=True)
class NumericInput:
    name: str
    low: float
    high: float
    typical: float
    log: bool

    @classmethod
    def from_table(cls, table: Table, name: str) -> Self:
        values = table.get_numbers(name)
        low, high = float(values.min()), float(values.max())
        log = 0 < MIN_LOG_RATIO * low <= high and _compute_abs_skewness(
            np.log(values)
        ) < _compute_abs_skewness(values)
        return cls(name, low, high, float(np.median(values)), log)

    def encode_column(self, table: Table) -> Array:
        values = table.get_numbers(self.name)
        if self.low == self.high:
            return np.empty((len(values), 0))
        if not self.log:
            return values
        # Extrapolate the log linearly below `low`, so that values <= 0 have a finite encoding.
        return np.log(np.maximum(values, self.low)) + np.minimum(values / self.low - 1, 0)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}" + (", on a log scale" if self.log else "")


@dataclass(frozen=True)
class CategoryInput:
    """`categories` are sorted by descending frequency."""

    name: str
    categories: list[str]

    @classmethod
    def from_table(cls, table: Table, name: str, declared: bool) -> Self:
        counts = Counter(table.get_texts(name))
        location = f"{table.source}, column {name!r}"
        if not declared and (example := _find_measurement(counts)):
            raise StandoffError(
                f"{location}: is text, but looks like measurements ({example!r}). Make every cell a plain "
                "number, declare the column with --category, or leave it out with --ignore."
            )
        spellings: dict[str, str] = {}
        for text in counts:
            first_spelling = spellings.setdefault("".join(text.casefold().split()), text)
            if first_spelling != text and not declared:
                raise StandoffError(
                    f"{location}: has both {first_spelling!r} and {text!r}. Spell them alike, or "
                    "declare the column with --category if they do differ."
                )
        if len(counts) > (MAX_CATEGORIES if declared else min(MAX_CATEGORIES, len(table) // 2)):
            raise StandoffError(
                f"{location}: its text takes {len(counts)} values in {len(table)} rows, too many for "
                f"categories (the limit is {MAX_CATEGORIES}, and half the rows). "
                "Leave it out with --ignore."
            )
        return cls(name, [text for text, _ in counts.most_common()])

    @property
    def typical(self) -> str:
        return self.categories[0]

    def encode_column(self, table: Table) -> Array:
        codes = {category: code for code, category in enumerate(self.categories)}
        texts = table.get_texts(self.name)
        for index, text in enumerate(texts):
            if text not in codes:
                raise table.create_cell_error(
                    index, self.name, f"the model has not seen {text!r}. It was trained on the {self}"
                )
        one_hot = np.eye(len(codes)) if len(codes) > 1 else np.empty((1, 0))
        return one_hot[[codes[text] for text in texts]]

    def __str__(self) -> str:
        return "categories " + ", ".join(map(repr, self.categories))


type Input = NumericInput | CategoryInput


def encode_inputs(inputs: list[Input], table: Table) -> Array:
    """Return the feature matrix, with categories one-hot encoded and constant inputs omitted."""
    return np.column_stack([column.encode_column(table) for column in inputs])


def is_identifier(table: Table, name: str) -> bool:
    """Return whether the column's text is unique in every row and is not numbers with units."""
    texts = set(table.get_texts(name, allow_empty=True))
    return len(texts) == len(table) and not _find_measurement(texts)


def _find_measurement(texts: Collection[str]) -> str | None:
    """Return an example if at least half of `texts` start with a number."""
    matches = [text for text in texts if _MEASUREMENT_PREFIX.match(text)]
    return min(matches) if 2 * len(matches) >= len(texts) else None


def _compute_abs_skewness(values: Array) -> float:
    return abs(float(np.mean(((values - values.mean()) / values.std()) ** 3)))
