"""The page's colours as readers without one kind of cone see them, by arithmetic on its tokens."""

import itertools
import math
import re

import pytest
from harness import ROOT

# Machado, Oliveira and Fernandes (2009), at full severity. They act on linear RGB.
VISIONS = {
    "normal": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "protanopia": [
        [0.152286, 1.052583, -0.204868],
        [0.114503, 0.786281, 0.099216],
        [-0.003882, -0.048116, 1.051998],
    ],
    "deuteranopia": [
        [0.367322, 0.860646, -0.227968],
        [0.280085, 0.672501, 0.047413],
        [-0.011820, 0.042940, 0.968881],
    ],
    "tritanopia": [
        [1.255528, -0.076749, -0.178779],
        [-0.078411, 0.930809, 0.147602],
        [0.004733, 0.691367, 0.303900],
    ],
}
TO_XYZ = [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]

# In CIELAB, where about 2.3 is just noticeable.
LEAST_DISTANCE = 12

each_reader = pytest.mark.parametrize("vision", VISIONS)


@pytest.fixture(params=["light", "dark"])
def tokens(request):
    text = (ROOT / "aggregator/web/src/styles/tokens.css").read_text()
    block = text.split('[data-theme="dark"]')[request.param == "dark"]
    return {name: value.split(", ") for name, value in re.findall(r"--([\w-]+): (#.*);", block)}


def times(matrix, vector):
    return [sum(a * b for a, b in zip(row, vector, strict=True)) for row in matrix]


def xyz(colour, vision):
    channels = [byte / 255 for byte in bytes.fromhex(colour[1:])]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return times(TO_XYZ, [min(1, max(0, c)) for c in times(VISIONS[vision], linear)])


def lab(colour, vision):
    shares = [c / sum(row) for c, row in zip(xyz(colour, vision), TO_XYZ, strict=True)]
    x, y, z = (s ** (1 / 3) if s > 0.008856 else 7.787 * s + 16 / 116 for s in shares)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def alike(colours, vision):
    pairs = itertools.combinations(colours, 2)
    return [(a, b) for a, b in pairs if math.dist(lab(a, vision), lab(b, vision)) < LEAST_DISTANCE]


def test_the_arithmetic_confuses_what_such_readers_confuse():
    red_and_green = ["#d62728", "#2ca02c"]
    assert alike(red_and_green, "deuteranopia") and not alike(red_and_green, "normal")


@each_reader
def test_series_differ_from_each_other_and_from_the_background(tokens, vision):
    assert not alike(tokens["series"] + tokens["other"] + tokens["surface"], vision)


@each_reader
def test_scales_run_one_way_in_lightness_and_a_change_shows_its_sign(tokens, vision):
    assert not alike(tokens["diverging"], vision)
    for scale in "sequential", "heat":
        lightness = [lab(colour, vision)[0] for colour in tokens[scale]]
        steps = [b - a for a, b in itertools.pairwise(lightness)]
        assert min(steps) > 2.3 or max(steps) < -2.3, scale


@each_reader
def test_text_has_the_contrast_that_wcag_asks_for(tokens, vision):
    inks = "text", "muted", "accent", "bad", "warn", "good"
    for ink, paper in itertools.product(inks, ["page", "surface", "sunken"]):
        dark, light = sorted(xyz(tokens[name][0], vision)[1] for name in (ink, paper))
        assert (light + 0.05) / (dark + 0.05) >= 4.5, (ink, paper)
