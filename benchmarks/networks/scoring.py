"""Scoring a stored shard with the paper's network on every core, beside a large matrix product."""

import tempfile
import time

import numpy as np

from benchmarks.networks.toy import SKY_RMS, make_universe
from benchmarks.result import Result
from llrcore.io.manifest import Folder, FolderWriter
from llrcore.io.records import encode_records
from llrcore.model.inference import log_likelihood_maps
from llrcore.model.spec import network_spec
from llrcore.shards import read_records
from llrjobs.pipeline.tensorflow_setup import load_tensorflow

_SIDE = 4096


def run(images: int = 384) -> list[Result]:
    pixels = make_universe(train=2000, test=500).images("train")[:images]
    load_tensorflow(whole_node=True)
    from benchmarks.networks.flops import forward_flops
    from llrcore.model.network import PixelCNN

    spec = network_spec("gaussian", "full", sky_rms=SKY_RMS)
    network, flops = PixelCNN(spec), forward_flops(spec)
    log_likelihood_maps(network, pixels[:1, 0])
    with tempfile.TemporaryDirectory() as folder:
        writer = FolderWriter(folder, "benchmark")
        writer.write("scored.tfrecord", encode_records((str(i), {"pixels": x}) for i, x in enumerate(pixels)))
        writer.finish()
        started = time.perf_counter()
        records = read_records(Folder(folder), "scored").values()
        log_likelihood_maps(network, np.stack([arrays["pixels"][0] for arrays in records]))
        rate = images / (time.perf_counter() - started)

    matrix, seconds = np.random.default_rng(0).random((_SIDE, _SIDE), "float32"), []
    for _ in range(5):
        started = time.perf_counter()
        np.matmul(matrix, matrix)
        seconds.append(time.perf_counter() - started)
    return [
        Result(
            work="Scoring with the paper's network",
            ours=rate * flops / 1e9,
            baseline=2 * _SIDE**3 / float(np.median(seconds)) / 1e9,
            unit="GFLOP/s",
            higher_is_better=True,
            min_ratio=0.7,
            note=f"{rate:.1f} images/s at {flops / 1e9:.2f} GFLOP an image, counting convolutions only.",
        )
    ]
