"""Reads columns of doubles straight from a stream of many small batches, as DuckDB writes them.

pyarrow takes several microseconds to make, validate and free each column of each batch, which is
as long as its numbers take to compute. But batches with the same header have the same layout. So
pyarrow reads the first of each run, and a column of the whole run is one strided array.
"""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from variate.runtime.tensors import Dense, Doubles, Tensor
from variate.service.codecs.arrow_column import LazyColumn
from variate.service.codecs.arrow_framing import Run

# Otherwise there are too few batches, or too few that are alike, for this to gain anything.
_MOST_BATCH_ROWS, _LEAST_MEAN_RUN, _MOST_RUNS = 16_384, 4, 16


def read_runs(
    body: pa.Buffer, runs: Sequence[Run], names: Collection[str]
) -> dict[str, Tensor] | None:
    """The named columns, if they are valid doubles with no nulls. None leaves them to pyarrow."""
    count = sum(run.count for run in runs)
    is_regular = 0 < len(runs) <= min(count // _LEAST_MEAN_RUN, _MOST_RUNS)
    are_small = all(run.rows <= _MOST_BATCH_ROWS for run in runs)
    if not (count == 1 or (is_regular and are_small)) or not all(run.rows for run in runs):
        return None
    try:
        reader = pa.ipc.open_stream(body)
        if any(reader.schema.field(name).type != pa.float64() for name in names):
            return None
        # The stream's own reader would swap the bytes of a big-endian stream into a copy.
        batches = [reader.read_next_batch()]
        batches += [pa.ipc.read_record_batch(body[x.start :], reader.schema) for x in runs[1:]]
        for batch in batches:
            batch.validate()
    except (pa.ArrowException, OSError, UnicodeError):
        # Reading the whole table either reports this, or finds it in a column that is not wanted.
        return None
    columns: dict[str, Tensor] = {}
    for name in names:
        pairs = zip(runs, batches, strict=True)
        parts = [
            part for run, batch in pairs if (part := _view(body, run, batch[name])) is not None
        ]
        if len(parts) < len(runs):
            return None
        size = sum(part.size for part in parts)
        columns[name] = (
            Dense(parts[0][0]) if count == 1 else LazyColumn(size, partial(_rows, parts))
        )
    return columns


def _view(body: pa.Buffer, run: Run, first: pa.Array) -> Doubles | None:
    """The column in all of a run's batches, one to a row, if `first` lies within its message."""
    validity, data = first.buffers()
    offset = data.address + 8 * first.offset - body.address
    if validity is not None or len(first) != run.rows:
        return None
    if not run.start <= offset <= run.start + run.stride - 8 * run.rows:
        return None
    return np.ndarray((run.count, run.rows), np.float64, body, offset, (run.stride, 8))


def _rows(parts: Sequence[Doubles], first: int, count: int) -> tuple[Doubles, None]:
    """So many of the numbers in all the parts together, from number `first` on."""
    found = []
    for part in parts:
        start, stop, width = max(first, 0), min(first + count, part.size), part.shape[1]
        if start < stop:
            whole_batches = part[start // width : -(-stop // width)].reshape(-1)
            found.append(whole_batches[start % width :][: stop - start])
        first -= part.size
    return found[0] if len(found) == 1 else np.concatenate(found), None
