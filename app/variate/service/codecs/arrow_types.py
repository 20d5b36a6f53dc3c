"""Rewrites the simple types inside a nested Arrow type."""

from collections.abc import Mapping

import pyarrow as pa


def replace_types(kind: pa.DataType, replacements: Mapping[int, pa.DataType]) -> pa.DataType:
    """`kind` with each type whose id is in `replacements` replaced, at any depth."""
    fields = [kind.field(number) for number in range(kind.num_fields)]
    fields = [field.with_type(replace_types(field.type, replacements)) for field in fields]
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        return pa.map_(*fields[0].type, keys_sorted=kind.keys_sorted)
    if pa.types.is_list(kind):
        return pa.list_(fields[0])
    if pa.types.is_large_list(kind):
        return pa.large_list(fields[0])
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(fields[0], kind.list_size)
    if pa.types.is_dictionary(kind):
        values = replace_types(kind.value_type, replacements)
        return pa.dictionary(kind.index_type, values, kind.ordered)
    return replacements.get(kind.id, kind)
