"""A still picture of a cluster with very many areas."""

import re

import explorer as fx
from tests.analysis.tuning import chain


def drawn(picture):
    return sorted(map(int, re.findall(r"^\ta(\d+) \[", picture.dot, re.MULTILINE)))


def test_up_to_300_areas_are_all_drawn():
    picture = fx.fuse(chain(300), limit=1).draw()
    assert (len(drawn(picture)), picture.note) == (300, None)


def test_of_more_only_a_neighbourhood_is_drawn_and_the_picture_says_so():
    run = fx.fuse(chain(301), limit=1)
    result, step = run.draw(), run.draw(2 * 301 + 10)
    assert drawn(result) == list(range(24))
    assert (
        result.note == "Of 301 areas, 24 are drawn, around the largest, area 0." and result.note in result.dot
    )
    assert (drawn(step), step.note) == ([8, 9], "Of 301 areas, 2 are drawn, which this step concerns.")
