"""Files as people bring them give the clean result, and damaged ones the right graph or our own error."""

import gzip
import json
import random
import re
import tracemalloc

import pytest

from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.graph import InputError
from explorer.readers import limits, load
from tests.readers.samples import SAMPLES, clusters, contents, structure, write


def per_line(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines())


FORMS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "two gzip members": lambda text: gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without BOM, packed": lambda text: gzip.compress(text.encode("utf-16-le")),
    "stray bytes": lambda text: b"\0" * 70_000 + text.encode().replace(b"\n", b"\xff\x07\n") + b"\x1a",
    "colours": per_line(lambda line: f"\x1b[1;32m{line}\x1b[0m"),
    "blank lines and spaces": per_line(lambda line: f"\n  {line}  "),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "no last line end": str.rstrip,
}
PREFIXES = [
    "[rank3]: ",
    "[1,0]<stderr>:",
    "12: ",
    "trainer-1  | ",
    "2026-01-02T03:04:05.6Z ",
    "(Worker pid=7) ",
]


@pytest.fixture
def read(tmp_path):
    return lambda content: load(write(tmp_path / "données 模型", content))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", SAMPLES)
def test_the_form_does_not_matter(kind, form, read):
    assert contents(read(FORMS[form](SAMPLES[kind]))) == contents(read(SAMPLES[kind]))


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_launchers_prefix_does_not_matter(prefix, read):
    text = "loading the data\n" * 9000 + SAMPLES["log"]
    assert contents(read(per_line(lambda line: prefix + line)(text))) == contents(read(SAMPLES["log"]))


def test_indented_json_is_the_same(read):
    assert contents(read(json.dumps(json.loads(SAMPLES["kernel"]), indent=4))) == contents(
        read(SAMPLES["kernel"])
    )


def cut(text, rng):
    return text[: rng.randrange(len(text))]


def drop_lines(text, rng):
    lines = text.splitlines(keepends=True)
    start = rng.randrange(len(lines))
    return "".join(lines[:start] + lines[start + rng.choice([1, 1, 5, 30]) :])


def swap_lines(text, rng):
    lines = text.splitlines(keepends=True)
    a, b = rng.randrange(len(lines)), rng.randrange(len(lines))
    lines[a], lines[b] = lines[b], lines[a]
    return "".join(lines)


def corrupt(text, rng):
    junk = [
        "",
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        '"',
        ",",
        "%",
        "\n",
        "-",
        "9" * 5000,
        "null",
        "(" * 3000,
        "²",
        "\\ud800",
    ]
    for _ in range(rng.choice([1, 1, 4])):
        start = rng.randrange(len(text))
        text = text[:start] + rng.choice(junk) + text[start + rng.choice([0, 1, 8]) :]
    return text


@pytest.mark.parametrize("damage", [cut, drop_lines, swap_lines, corrupt])
@pytest.mark.parametrize("kind", ["dump", "log", "gpu", "kernel"])
def test_damage_never_gives_a_smaller_cluster(kind, damage, read):
    whole = [structure(node.body) for node in clusters(read(SAMPLES[kind]))]
    rng = random.Random(f"{kind} {damage.__name__}")
    for _ in range(100):
        try:
            found = [structure(node.body) for node in clusters(read(damage(SAMPLES[kind], rng)))]
        except InputError as error:
            assert error.file is not None
            continue
        if damage is corrupt:  # a changed digit or name cannot always be told from a true one
            assert {len(body) for body in found} <= {len(body) for body in whole}
        else:
            assert all(body in whole for body in found)
        if kind in (
            "dump",
            "kernel",
            "result",
            "final",
        ):  # the others state no total, and may end after any cluster
            assert len(found) == len(whole)


@pytest.mark.parametrize("damage", [cut, drop_lines, swap_lines, corrupt])
@pytest.mark.parametrize("kind", ["result", "final", "dvm", "clusters", "profile"])
def test_damage_never_gives_a_smaller_kernel(kind, damage, read):
    def sizes(model):
        return [len(kernel.body.ops) for kernel in fuse(model, Settings.for_model(model)).kernels]

    whole, rng = sizes(read(SAMPLES[kind])), random.Random(f"{kind} {damage.__name__}")
    for _ in range(60):
        try:
            found = sizes(read(damage(SAMPLES[kind], rng)))
        except InputError as error:
            assert error.file is not None
            continue
        if damage is not corrupt or kind in ("result", "dvm"):  # the others know ops only from names
            assert set(found) <= set(whole)
        if kind in ("result", "final"):
            assert len(found) == len(whole)


def test_a_whole_log_that_ends_between_two_clusters_is_refused(read):
    header = SAMPLES["log"].partition("Refresh]")[0]
    start = f"{header}Run] graph kernel pass stage3_split_4_graph_kernel_splitter is enabled.\n"
    with pytest.raises(InputError) as refusal:
        read(start + SAMPLES["log"])
    assert refusal.value.line == 1


def test_json_of_any_other_shape_never_crashes(read):
    rng, refused = random.Random(0), 0
    values = list(re.finditer(r'(?<=":)("[^"]*"|null|true|\[[\d,]*\]|[\d.]+)', SAMPLES["kernel"]))
    for value in rng.choices(values, k=200):
        other = rng.choice(["null", "[]", "{}", '""', "-3", "1.5", "[[{}]]", '{"a":[1]}', "true"])
        try:
            read(SAMPLES["kernel"][: value.start()] + other + SAMPLES["kernel"][value.end() :])
        except InputError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-200], lambda data: data[:500] + bytes(50) + data[550:]]
)
def test_a_damaged_gzip_is_refused(damage, read):
    with pytest.raises(InputError):
        read(damage(gzip.compress(SAMPLES["dump"].encode())))


@pytest.mark.parametrize("filler", [b"\0", b" ", b"\n"])
@pytest.mark.parametrize("kind", SAMPLES)
def test_a_gzip_bomb_is_refused_in_little_memory(kind, filler, read):
    start = SAMPLES[kind].partition("\n")[0] + "\n" if kind == "profile" else SAMPLES[kind][:50]
    bomb = gzip.compress(start.encode()) + gzip.compress(filler * limits.MB) * 8000
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit"):
            read(bomb)
        assert tracemalloc.get_traced_memory()[1] < 64 * limits.MB
    finally:
        tracemalloc.stop()


def test_packed_bytes_that_look_like_a_tar_header_are_still_read_as_gzip(read):
    """The gzip header's extra field is filled so that the first 512 bytes pass as a tar's."""
    packed = gzip.compress(SAMPLES["dump"].encode(), mtime=0)
    start = packed[:3] + b"\x04" + packed[4:10] + (500).to_bytes(2, "little")
    header = bytearray(start.ljust(512, b"\0"))
    header[148:155] = b"%06o\0" % (sum(header) + 8 * ord(" "))
    assert contents(read(bytes(header) + packed[10:])) == contents(read(SAMPLES["dump"]))


def test_deep_json_is_refused(read):
    with pytest.raises(InputError, match="limit"):
        read('{"op_desc":' + "[" * 100_000)


@pytest.mark.parametrize(
    ("kind", "limit"),
    [
        *(("dump", limit) for limit in ("MODEL_OPS", "CLUSTER_OPS", "DUMP_BYTES", "NODE_LINES")),
        *(("log", limit) for limit in ("MODEL_OPS", "CLUSTER_OPS", "LOG_BYTES", "SPLITTER_LOG_BYTES")),
        *(("kernel", limit) for limit in ("MODEL_OPS", "CLUSTER_OPS", "JSON_BYTES")),
    ],
)
def test_each_limit_is_enforced(kind, limit, read, monkeypatch):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match="limit"):
        read(SAMPLES[kind])
