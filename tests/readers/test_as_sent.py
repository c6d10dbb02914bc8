"""Files as people send them: packed, linked, appended to, or of a kind that cannot help."""

import gzip
import io
import json
import re
import shutil
import tarfile
import tempfile
import zipfile

import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.cli import main
from explorer.graph import InputError
from explorer.kernels.tbe.naming import job_name
from explorer.readers import limits, load
from tests.readers.samples import BERT_RUN, FAULTS, SAMPLES, contents, text_of, write
from tests.recordings import public_folder, run_folder

TWO_RUNS = FAULTS / "two-runs-one-pid.log.gz"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where archives are unpacked."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def tar_of(path, *members):
    with tarfile.open(path, "w:gz") as archive:
        for name, content, kind, target in members:
            member = tarfile.TarInfo(name)
            member.size, member.type, member.linkname = len(content), kind, target
            archive.addfile(member, io.BytesIO(content))
    return path


def inspected(path):
    return json.loads(CliRunner().invoke(main, ["inspect", str(path), "--json"]).stdout)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar", "bztar"])
def test_an_archive_of_a_run_is_the_run(kind, tmp_path, scratch):
    folder = run_folder("simple.ascend.2.10")
    archive = shutil.make_archive(tmp_path / folder.name, kind, folder.parent, folder.name)
    packed, plain = fx.fuse(archive), fx.fuse(folder)
    assert (contents(packed.model), repr(packed)) == (contents(plain.model), repr(plain))
    assert packed.kernels.equals(plain.kernels) and not list(scratch.iterdir())


def test_messages_name_the_member_and_not_the_scratch_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as archive:
        archive.writestr("run\\dump.ir", SAMPLES["dump"][:3000])
        archive.writestr("__MACOSX/run/dump.ir", "junk")
    with pytest.raises(InputError) as refusal:
        load(tmp_path / "run.zip")
    assert refusal.value.file == tmp_path / "run.zip" / "run" / "dump.ir"
    files = [
        each["file"] for each in inspected(shutil.make_archive(tmp_path / "k", "zip", BERT_RUN))["kernels"]
    ]
    assert len(files) == 10 and all(file.startswith(str(tmp_path / "k.zip")) for file in files)


def test_no_member_is_written_outside(tmp_path, scratch):
    dump, outside = SAMPLES["dump"].encode(), tmp_path / "outside"
    outside.mkdir()
    linked = ("ir", b"", tarfile.SYMTYPE, str(outside)), ("ir/dump.ir", dump, tarfile.REGTYPE, "")
    assert load(tar_of(tmp_path / "a.tgz", *linked)).graphs
    assert load(tar_of(tmp_path / "b.tgz", (f"{outside}/dump.ir", dump, tarfile.REGTYPE, ""))).graphs
    with pytest.raises(InputError, match="outside"):
        load(tar_of(tmp_path / "c.tgz", ("../../outside/dump.ir", dump, tarfile.REGTYPE, "")))
    assert not list(outside.iterdir()) and not list(scratch.iterdir())


def test_a_link_that_an_archive_lacks_the_target_of_is_mentioned(tmp_path):
    members = (
        ("run.log", SAMPLES["log"].encode(), tarfile.REGTYPE, ""),
        ("ir", b"", tarfile.SYMTYPE, "/data/ir"),
    )
    assert "/data/ir" in load(tar_of(tmp_path / "run.tgz", *members)).notes[0]


@pytest.mark.parametrize("limit", ["ARCHIVE_BYTES", "FOLDER_FILES"])
def test_an_archives_limits_are_enforced(limit, tmp_path, monkeypatch):
    archive = shutil.make_archive(tmp_path / "run", "zip", BERT_RUN)
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match="limit"):
        load(archive)


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar", "tar"])
def test_an_archive_that_is_cut_short_is_refused(kind, tmp_path):
    archive = tmp_path / shutil.make_archive(tmp_path / "run", kind, BERT_RUN)
    with pytest.raises(InputError, match=r"archive|cut short"):
        load(write(archive, archive.read_bytes()[: archive.stat().st_size * 2 // 3 + 1]))


def test_a_linked_folder_is_followed(tmp_path):
    shutil.copy(BERT_RUN / "run.log.gz", tmp_path)
    for name in ("ir", "akg_kernel_meta"):
        (tmp_path / name).symlink_to(BERT_RUN / name)
    (tmp_path / "up").symlink_to(tmp_path.parent)
    assert contents(load(tmp_path)) == contents(load(BERT_RUN))


def second_run(change):
    lines = text_of(TWO_RUNS).splitlines(keepends=True)
    half = len(lines) // 2
    return "".join(lines[:half]) + change("".join(lines[half:]).replace("2026-12-25", "2026-12-26"))


@pytest.mark.parametrize(
    "text",
    [
        text_of(TWO_RUNS),
        second_run(str),
        second_run(
            lambda text: text.replace("7ff2d761eb80", "7f0000000001").replace("Tanh_Mul", "Other_Mul")
        ),
        re.sub(".*all flags.*\n", "", second_run(lambda text: text.replace("7ff2d761eb80", "7f0000000001"))),
    ],
    ids=["as recorded", "later", "another model", "without flags"],
)
def test_two_runs_with_one_process_id_are_told_apart(text, tmp_path):
    run = fx.fuse(write(tmp_path / "log", text))
    assert run.areas["ops"].sum() == 6 and any("another run or process" in note for note in run.notes)


def test_the_later_run_has_its_own_flags_though_the_first_was_killed(tmp_path):
    text = second_run(
        lambda text: text.replace('limit_size":200', 'limit_size":50').replace("7ff2d7", "7f0000")
    )
    killed = text[: text.index("Run pattern reshape")] + "\n" + text[text.rindex("[INFO] ME(") :]
    assert [load(write(tmp_path / "log", each)).flags for each in (text, killed)] == [
        "--composite_op_limit_size=50"
    ] * 2


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("renamed", text_of(FAULTS / "analyze_fail.ir"), "compile that failed before fusion"),
        ("analyze_fail.dat", "# [No.1] construct.1\nfuncgraph fg_1(", "compile that failed before fusion"),
        ("renamed", text_of(FAULTS / "old_release.ir"), "MindSpore 1.x"),
        ("net.mindir", b"\x0a\x050.1.1\x12\x09MindSpore", "exported model"),
        ("renamed", '{\n "session_and_graph_id_0_1": {"graph_fusion": {}}}', "Graph Engine"),
        ("fusion_result.json", "null", "Graph Engine"),
        ("net.ckpt", bytes(range(256)), "checkpoint"),
        ("run.7z", b"7z\xbc\xaf", "unpack"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_known_file_that_cannot_help_is_named(name, content, words, tmp_path):
    file = write(tmp_path / name, content)
    for given in (file, tmp_path):
        with pytest.raises(InputError, match=words):
            load(given)
    assert contents(load(file, BERT_RUN)) == contents(load(BERT_RUN))


def job(*op_types):
    def tensor(name):
        return {"name": name, "data_type": "float16", "format": "ND", "shape": [4, 8], "ori_shape": [4, 8]}

    ops = [{"name": "t0", "type": "Data", "output_desc": [tensor("t0")]}]
    for number, op_type in enumerate(op_types, 1):
        slots = {"input_desc": [tensor(f"t{number - 1}")], "output_desc": [tensor(f"t{number}")]}
        ops.append({"name": f"t{number}", "type": op_type, "func_name": op_type.lower(), **slots})
    request = {"job_type": "FusionOpCompile" if op_types[1:] else "Compile", "job_content": {"op_list": ops}}
    request["job_content"]["fusion_op_name"] = job_name(request, 0)
    return json.dumps(request)


def test_a_cache_of_jobs_is_read_whatever_else_lies_in_it(tmp_path):
    write(tmp_path / "kernel_meta" / "a.info", job("Abs", "Neg"))
    write(tmp_path / "kernel_meta" / "b.info", job("Exp"))
    for name, content in {
        "Initialize.info": '{"job_content": {"SocInfo": {}}, "job_type": "Initialize"}',
        "coverage.info": "TN:",
        "broken.json": '{"attrs": [',
        "old.gz": gzip.compress(b"x" * 999)[:20],
    }.items():
        write(tmp_path / "kernel_meta" / name, content)
    found = inspected(tmp_path)
    sizes = [(each["ops"], each["input_bytes"], each["output_bytes"]) for each in found["kernels"]]
    assert sizes == [(2, [64], [64]), (1, [64], [64])]
    assert found["fusions_without_result"] == [found["kernels"][0]["name"]]
    assert [op.type for each in load(tmp_path).graphs for op in each.latest.ops] == ["Abs", "Neg", "Exp"]


def test_the_names_of_real_jobs_are_recomputed():
    kernels = inspected(public_folder() / "tbe-jobs")["kernels"]
    assert len(kernels) == 18 and all(each["name_matches"] for each in kernels)


def plain_tar(path, name):
    with tarfile.open(path, "w") as archive:
        archive.add(BERT_RUN, name)
    return path


@pytest.mark.parametrize("past_the_header", [0, 1, 300])
def test_a_tar_that_is_cut_inside_a_header_is_refused(past_the_header, tmp_path):
    file = plain_tar(tmp_path / "run.tar", "run")
    with tarfile.open(file) as archive:
        last = archive.getmembers()[-1].offset
    with pytest.raises(InputError, match="cut short"):
        load(write(file, file.read_bytes()[: last + past_the_header]))


@pytest.mark.parametrize("name", [".", ".run", "home/.cache/run"])
def test_a_tar_of_a_hidden_folder_is_read(name, tmp_path):
    assert contents(load(plain_tar(tmp_path / "run.tar", name))) == contents(load(BERT_RUN))
