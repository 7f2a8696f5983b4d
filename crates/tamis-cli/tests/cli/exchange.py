"""Exchanges sketches between the tamis command, whose path is given, and Apache's Python package."""

import json
import math
import subprocess
import sys
from pathlib import Path

import datasketches as ds
import numpy as np

SIZES = [0] + [10**power for power in range(7)]
BITS = [ds.HLL_4, ds.HLL_6, ds.HLL_8]
QUANTILES = [0.01, 0.25, 0.5, 0.99]


def tamis(line, keys=()):
    text = "\n".join(map(str, keys)).encode()
    return subprocess.run([sys.argv[1], *line.split()], input=text, stdout=subprocess.PIPE, check=True).stdout


def rows(line, keys=()):
    return json.loads(tamis(f"{line} --output json", keys))["rows"]


def to_tamis(image, flags=""):
    Path("theirs.sk").write_bytes(image)
    tamis(f"convert theirs.sk --to tamis -o theirs.tamis {flags}")


def from_tamis(name, flags=""):
    tamis(f"convert {name} --to datasketches -o ours.sk {flags}")
    return Path("ours.sk").read_bytes()


def assert_same_count(line, sketch):
    (ours,) = rows(line)
    assert ours["distinct"] == math.floor(sketch.get_estimate() + 0.5), (line, ours, str(sketch))
    assert ours["lower"] <= ours["distinct"] <= ours["upper"]


def filled(sketch, keys):
    for key in keys:
        sketch.update(key)
    return sketch


def counts(keys, key_type):
    hlls = [filled(ds.hll_sketch(12, bits), keys) for bits in BITS]
    theta = filled(ds.update_theta_sketch(), keys)
    hll_images = [image for hll in hlls for image in (hll.serialize_compact(), hll.serialize_updatable())]
    theta_images = [
        theta.compact(False).serialize(),
        theta.compact().serialize(True),
        theta.compact().serialize(),
    ]
    for kind, read, images in [
        ("hll", ds.hll_sketch.deserialize, hll_images),
        ("theta", ds.compact_theta_sketch.deserialize, theta_images),
    ]:
        for image in images:
            to_tamis(image)
            assert_same_count("distinct theirs.tamis", read(image))
            assert read(from_tamis("theirs.tamis")).get_estimate() == read(image).get_estimate()
        tamis(
            f"distinct --format lines --kind datasketches-{kind} --key-type {key_type} --save ours.tamis",
            keys,
        )
        ours = read(from_tamis("ours.tamis"))
        assert_same_count("distinct ours.tamis", ours)
        assert math.isclose(ours.get_estimate(), read(images[0]).get_estimate()), (kind, len(keys))

        # The same keys from both sides must not count twice, in a union on either side.
        union = ds.hll_union(12) if kind == "hll" else ds.theta_union()
        theirs = filled(union, [ours, read(images[0])]).get_result()
        assert theirs.get_lower_bound(3) <= len(keys) <= theirs.get_upper_bound(3)
        assert_same_count("distinct ours.tamis theirs.tamis", theirs)
        unions = (
            [union.get_result(bits).serialize_compact() for bits in BITS]
            if kind == "hll"
            else [theirs.serialize()]
        )
        for image in unions:
            to_tamis(image)
            assert_same_count("distinct theirs.tamis", read(image))


def assert_same_quantiles(name, sketch):
    ours = rows(f"quantiles {name} -q {','.join(map(str, QUANTILES))}")
    facts = json.loads(tamis(f"inspect {name} --output json"))
    assert (facts["values"], facts["keys"]) == (sketch.n, sketch.num_retained)
    if sketch.n > 0:
        assert [row["value"] for row in ours] == [sketch.get_quantile(q, True) for q in QUANTILES], (
            name,
            sketch.n,
        )
        assert (facts["min"], facts["max"]) == (sketch.get_min_value(), sketch.get_max_value())


def quantiles(size):
    values = np.random.default_rng(size).permutation(size) - 5
    tamis("quantiles --format lines --kind kll --save ours.tamis", values.tolist())
    for kind, dtype, flag in [
        (ds.kll_doubles_sketch, np.float64, ""),
        (ds.kll_floats_sketch, np.float32, "--value-type float"),
        (ds.kll_ints_sketch, np.int32, "--value-type int"),
    ]:
        theirs = filled(kind(200), [values.astype(dtype)])
        to_tamis(theirs.serialize(), flag)
        assert_same_quantiles("theirs.tamis", theirs)
        ours = kind.deserialize(from_tamis("ours.tamis", flag))
        assert_same_quantiles("ours.tamis", ours)
        ours.merge(theirs)
        assert filled(ours, [values.astype(dtype)]).n == 3 * size


for size in SIZES:
    counts(range(-3, size - 3), "integer")
    quantiles(size)
counts([f"ключ {number}" for number in range(20_000)], "text")
counts([number / 4 for number in range(-50, 20_000)], "float")
