"""Reads the observations and the fixed inputs of a fit into flat columns."""

import math
from collections.abc import Mapping
from math import inf
from typing import Any

import numpy as np

from variate.algorithms.fitting.screening import Refusal
from variate.algorithms.fitting.template import Template
from variate.algorithms.observations import NEUTRAL, RULES, rules_for
from variate.numerics.arithmetic.array import Array
from variate.runtime.conversion import as_tensor
from variate.runtime.errors import Fault, InvalidInput
from variate.runtime.pool import parallel_map
from variate.runtime.rules import enforce
from variate.runtime.tensors import Dense, Flags, Tensor
from variate.runtime.tiles import Tile, broadcast, tiles


class Data:
    """`columns` has all data sets' rows, with nulls filled in. `absent` marks missing rows."""

    def __init__(self, template: Template, fields: Mapping[str, Any], *, copy: bool) -> None:
        if fields.get("value") is None:
            raise InvalidInput(("value",), "is required")
        self.tensors: dict[str, Dense] = {}
        for name, numbers in fields.items():
            try:
                if numbers is not None:
                    self.tensors[name] = _in_memory(
                        as_tensor(name, numbers, copy_up_to=inf if copy else 0)
                    )
            except InvalidInput as error:
                raise (error.under("fixed") if name in template.inputs else error) from None
        value = self.tensors["value"]
        self.shape = value.shape
        if not self.shape:
            raise InvalidInput(("value",), "must be a list of observations, and not one number")
        self.columns: dict[str, Array] = {"value": value.values.reshape(-1)}
        self.absent: Flags | None = None if value.missing is None else value.missing.reshape(-1)
        if len(self.tensors) > 1 or template.fixed:
            self._add_fields(template)

    def fault(self, refusal: Refusal, row: int | None) -> Fault:
        """`row` counts the rows of all data sets, in the order in which they were given."""
        if row is None or refusal.field not in self.tensors:
            return Fault(_path(refusal.field), refusal.detail)
        own, index = self.tensors[refusal.field].shape, []
        for length, own_length in zip(self.shape[::-1], own[::-1], strict=False):
            row, at = divmod(row, length)
            index.append(at % own_length)
        return Fault((*_path(refusal.field), *index[::-1]), refusal.detail)

    def _add_fields(self, template: Template) -> None:
        for name, tensor in list(self.tensors.items())[1:]:
            self.columns[name] = self._column(name, tensor)
        for path in template.fixed:
            self.columns.setdefault(path, template.formulas.block[path])
        # A fault in a number that all rows share is the request's, and not one data set's.
        shared = {name: Dense(np.array(x)) for name, x in self.columns.items() if not x.ndim}
        try:
            rules = template.formulas.input_rules()
            enforce([rule for rule in rules if shared.keys() >= set(rule.names)], shared)
        except InvalidInput as error:
            raise error.under("fixed") from None
        enforce(rules_for(shared), shared)
        if "weights" in shared:
            self.columns["weights"] = np.full(math.prod(self.shape), self.columns["weights"])

    def _column(self, name: str, tensor: Dense) -> Array:
        try:
            fits = broadcast({"value": self.shape, name: tensor.shape}) == self.shape
        except InvalidInput:
            fits = False
        if not fits:
            detail = f"has shape {list(tensor.shape)}, and value has shape {list(self.shape)}"
            raise InvalidInput(_path(name), detail)
        values = tensor.values
        if tensor.missing is not None:
            filling = NEUTRAL[name] if name.startswith("truncated") else np.nan
            is_upper = name == "value_upper"
            values = np.where(
                tensor.missing, self.tensors["value"].values if is_upper else filling, values
            )
        if values.size == 1:
            return values.reshape(-1)[0]
        return np.broadcast_to(values, self.shape).reshape(-1)


def _in_memory(tensor: Tensor) -> Dense:
    if isinstance(tensor, Dense):
        return tensor
    values, missing = np.empty(tensor.size), np.zeros(tensor.size, bool)

    def read(tile: Tile) -> None:
        values[tile.start : tile.stop], gaps = tensor.read(tile)
        if gaps is not None:
            missing[tile.start : tile.stop] = gaps

    parallel_map(read, tiles(tensor.shape))
    return Dense(
        values.reshape(tensor.shape), missing.reshape(tensor.shape) if missing.any() else None
    )


def _path(field: str) -> tuple[str, ...]:
    return (field,) if field == "value" or field in RULES else ("fixed", field)
