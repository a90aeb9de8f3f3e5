"""Read Parquet files."""

from collections.abc import Iterator
from typing import Any

from l2w_lib.errors import InputError

from . import limits
from .table import Log, Table, from_records


def read_parquet(data: bytes, log: Log) -> Table:
    """Read every row, checking the size that the file declares before unpacking it."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    log.unit = "row"
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        meta = file.metadata
        limits.check_cells(meta.num_rows * meta.num_columns)
        declared = sum(meta.row_group(group).total_byte_size for group in range(meta.num_row_groups))
        limits.check_bytes(declared, "after decompression")
        if len(set(file.schema_arrow.names)) < len(file.schema_arrow.names):
            raise InputError("several of its columns have the same name. Rename them.")
        return from_records(enumerate(_records(file), 1))
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"it is not a readable Parquet file ({error}). Copy or export it again.") from error


def _records(file: Any) -> Iterator[dict[str, object]]:
    size = 0
    for batch in file.iter_batches(batch_size=256, use_threads=False):
        size += batch.nbytes  # a repeated value is stored once, so the declared size can be far too small
        limits.check_bytes(size, "after decompression")
        yield from batch.to_pylist()
