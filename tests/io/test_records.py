import numpy as np
import pytest

from llrcore.errors import InputError
from llrcore.io.records import decode_records, encode_records, record_spans

RECORDS = {
    f"galaxy/é {k}": {"pixels": np.random.default_rng(k).random((k + 1, 4, 3), "float32")} for k in range(3)
}
DATA = encode_records(RECORDS.items())


def test_tensorflow_reads_our_records_and_we_read_its(tmp_path):
    import tensorflow as tf

    (tmp_path / "ours").write_bytes(DATA)
    examples = [tf.train.Example.FromString(r.numpy()) for r in tf.data.TFRecordDataset(tmp_path / "ours")]
    for example, (key, arrays) in zip(examples, RECORDS.items(), strict=True):
        features = example.features.feature
        assert features["key"].bytes_list.value == [key.encode()]
        assert features["pixels"].bytes_list.value == [arrays["pixels"].tobytes()]
        assert tuple(features["pixels/shape"].int64_list.value) == arrays["pixels"].shape
    with tf.io.TFRecordWriter(str(tmp_path / "theirs")) as writer:
        for example in examples:
            writer.write(example.SerializeToString())
    np.testing.assert_equal(decode_records((tmp_path / "theirs").read_bytes()), RECORDS)


def test_each_record_can_be_read_alone():
    assert [list(decode_records(DATA[start:end])) for start, end in record_spans(DATA)] == [
        [key] for key in RECORDS
    ]


def test_any_changed_byte_or_cut_within_a_record_is_found():
    ends = {0, *(end for _, end in record_spans(DATA))}
    for place in range(len(DATA)):
        with pytest.raises(InputError, match="damaged"):
            decode_records(DATA[:place] + bytes([DATA[place] ^ 1]) + DATA[place + 1 :])
        if place not in ends:
            with pytest.raises(InputError, match="damaged"):
                decode_records(DATA[:place])
