"""A report is made to be shared, so it holds no absolute path."""

import base64
import gzip
import json
import re
from dataclasses import replace

import pytest

import explorer as fx
from explorer.widgets.report import report_html
from explorer.widgets.short_paths import ShortPaths
from tests.readers.samples import of_run, text_of, write


def contents(report):
    packed = max(re.findall(rb"[A-Za-z0-9+/=\n]{1000,}", report), key=len)
    return json.dumps(json.loads(gzip.decompress(base64.b64decode(packed))), ensure_ascii=False)


@pytest.mark.parametrize("home", ["/home/alice", "/home/alice/my thèse", r"C:\Users\alice"])
def test_a_report_keeps_only_what_tells_the_files_apart(home, tmp_path):
    run = tmp_path / "alice's work" / "run"
    for file in (of_run("*stage0*_graph_kernel_cse_*"), of_run("*shape_ops_splitter*")):
        text = text_of(file).replace("In file site-packages", f"In file {home}/site-packages")
        write(run / file.name, text.replace("In file device_nets", f"In file {home}/device_nets"))
    for name in ("run.log", "copy.log"):
        write(run / name, text_of(of_run("run.log")))
    shown = contents(report_html(fx.fuse(run).fusion))
    assert "alice" not in shown and str(tmp_path) not in shown
    assert "device_nets.py:39" in shown and "run/copy.log" in shown


def test_namesakes_keep_a_folder_and_other_text_is_left_alone(tmp_path):
    first, rest = text_of(of_run("*stage0*_graph_kernel_cse_*")).split("In file device_nets.py:39", 1)
    dump = f"{first}In file /home/a/encoder/net.py:39{rest.replace('device_nets', '/home/a/decoder/net')}"
    shortened = ShortPaths(replace(fx.load(write(tmp_path / "dump", dump)), paths=()))
    assert (
        shortened("/home/a/encoder/net.py:39 /home/a/decoder/net.py.") == "encoder/net.py:39 decoder/net.py."
    )
    assert shortened("built from /opt/alice/op.so") == "built from op.so"
    untouched = "Default/net/Add-op0 x/y/z (a)/b/c </g></svg> http://www.w3.org/2000/svg"
    assert shortened(untouched) == untouched
