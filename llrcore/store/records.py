"""Pixels as TFRecord: one ``tf.train.Example`` per image, with a text key and named float32 arrays."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from llrcore.arrays import Array

_FRAME_BYTES = 16  # a record's length, and the checksums of that and of its content


def encode_records(records: Iterable[tuple[str, Mapping[str, Array]]]) -> bytes:
    """Return a TFRecord file. An array ``a`` becomes the features ``a`` (its bytes) and ``a/shape``."""
    import tensorflow as tf

    # TensorFlow cannot open buckets, so the file passes through local disk.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "shard")
        with tf.io.TFRecordWriter(str(path)) as writer:
            for key, arrays in records:
                example = tf.train.Example()
                features = example.features.feature
                features["key"].bytes_list.value.append(key.encode())
                for name, array in arrays.items():
                    features[name].bytes_list.value.append(array.astype("<f4").tobytes())
                    features[f"{name}/shape"].int64_list.value.extend(array.shape)
                writer.write(example.SerializeToString(deterministic=True))
        return path.read_bytes()


def record_spans(data: bytes) -> list[tuple[int, int]]:
    """Return where each record starts and ends. A record has its own checksum, and can be read alone."""
    spans, start = [], 0
    while start < len(data):
        end = start + _FRAME_BYTES + int.from_bytes(data[start : start + 8], "little")
        spans.append((start, start := end))
    return spans


def decode_records(data: bytes) -> dict[str, dict[str, Array]]:
    """Return the arrays of a TFRecord file by key and name."""
    import tensorflow as tf

    records = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "shard")
        path.write_bytes(data)
        for batch in tf.data.TFRecordDataset(str(path)).batch(1024).as_numpy_iterator():
            for serialized in batch:
                features = tf.train.Example.FromString(serialized).features.feature
                records[features["key"].bytes_list.value[0].decode()] = {
                    name: np.frombuffer(features[name].bytes_list.value[0], "<f4").reshape(
                        features[f"{name}/shape"].int64_list.value
                    )
                    for name in features
                    if f"{name}/shape" in features
                }
    return records
