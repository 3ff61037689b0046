"""How much memory a Parquet file needs, found without decoding it."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


def decoded_bytes(data: bytes, most: int) -> int:
    """Return the size of a file's columns. Beyond ``most``, it may return any size that is larger."""
    facts = pq.read_metadata(file := pa.BufferReader(data))
    groups = map(facts.row_group, range(facts.num_row_groups))
    chunks = [(group.column(k), one.length) for group in groups for k, one in enumerate(facts.schema)]
    size: int = sum(max(one.total_uncompressed_size, max(width, 8) * one.num_values) for one, width in chunks)
    if size > most:
        return size
    # Those sizes count repeated text only once, so it is measured before it is expanded.
    text = [column.path for column in facts.schema if column.physical_type == "BYTE_ARRAY"]
    for column in pq.ParquetFile(file, pre_buffer=False, read_dictionary=text).read(text, use_threads=False):
        for part in column.chunks if pa.types.is_dictionary(column.type) else ():
            size += pc.sum(pc.binary_length(part.dictionary).take(part.indices), min_count=0).as_py()
    return size
