"""Pixels as TFRecord: one ``tf.train.Example`` per image, with a text key and named float32 arrays.

TensorFlow's own reader would cost each process 7 s and 0.8 GB to import, and cannot open buckets.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import google_crc32c
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from llrcore.arrays import Array
from llrcore.errors import InputError

_HEAD_BYTES, _TAIL_BYTES = 12, 4  # a record's length with its checksum; the checksum of its content

_SCHEMA = """
name: "example.proto" syntax: "proto3"
message_type {name: "Bytes" field {name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES}}
message_type {name: "Integers" field {name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64}}
message_type {name: "Feature"
  field {name: "bytes_list" number: 1 type_name: "Bytes"}
  field {name: "int64_list" number: 3 type_name: "Integers"}}
message_type {name: "Entry"
  field {name: "key" number: 1 type: TYPE_STRING}
  field {name: "value" number: 2 type_name: "Feature"}}
message_type {name: "Features" field {name: "feature" number: 1 label: LABEL_REPEATED type_name: "Entry"}}
message_type {name: "Example" field {name: "features" number: 1 type_name: "Features"}}
"""


def encode_records(records: Iterable[tuple[str, Mapping[str, Array]]]) -> bytes:
    """Return a TFRecord file. An array ``a`` becomes the features ``a`` (its bytes) and ``a/shape``."""
    parts = []
    for key, arrays in records:
        example = _example_class()()
        add = example.features.feature.add
        add(key="key").value.bytes_list.value.append(key.encode())
        for name, array in arrays.items():
            add(key=name).value.bytes_list.value.append(array.astype("<f4").tobytes())
            add(key=f"{name}/shape").value.int64_list.value.extend(array.shape)
        parts.append(_framed(example.SerializeToString()))
    return b"".join(parts)


def record_spans(data: bytes) -> list[tuple[int, int]]:
    """Return where each record starts and ends. A record has its own checksum, and can be read alone."""
    spans, start = [], 0
    while start < len(data):
        end = start + _HEAD_BYTES + int.from_bytes(data[start : start + 8], "little") + _TAIL_BYTES
        spans.append((start, start := end))
    return spans


def decode_records(data: bytes) -> dict[str, dict[str, Array]]:
    """Return the arrays of a TFRecord file by key and name.

    Raises
    ------
    InputError
        If a record is cut short or differs from its checksum.
    """
    records = {}
    for start, end in record_spans(data):
        content = data[start + _HEAD_BYTES : end - _TAIL_BYTES]
        if _framed(content) != data[start:end]:
            raise InputError("A TFRecord is damaged: its checksum differs.")
        features = {entry.key: entry.value for entry in _example_class().FromString(content).features.feature}
        records[features["key"].bytes_list.value[0].decode()] = {
            name: np.frombuffer(feature.bytes_list.value[0], "<f4").reshape(shape.int64_list.value)
            for name, feature in features.items()
            if (shape := features.get(f"{name}/shape"))
        }
    return records


def _framed(content: bytes) -> bytes:
    length = len(content).to_bytes(8, "little")
    return length + _masked_crc(length) + content + _masked_crc(content)


def _masked_crc(data: bytes) -> bytes:
    crc: int = google_crc32c.value(data)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32).to_bytes(4, "little")


@cache
def _example_class() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))
