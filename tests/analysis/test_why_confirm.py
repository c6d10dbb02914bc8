"""`--confirm`, with recordings of the real compiler in place of a compile."""

import json
import sys

import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.analysis.why import confirm
from explorer.cli import main
from explorer.live.capture import Captured
from tests.recordings import run_folder

PAIR = "expand_AddN/Add-op1", "layer_norm_grad"


@pytest.fixture(scope="module")
def run():
    return fx.fuse(fx.load(run_folder("mlp.cpu.2.10")))


@pytest.fixture
def compiler(monkeypatch):
    """Answers each compile with the next of `results`: a recording's name, or an error."""

    def capture(job, **options):
        capture.calls.append((job.command[2:], options))
        result = capture.results.pop(0) if len(capture.results) > 1 else capture.results[0]
        if isinstance(result, Exception):
            raise result
        return Captured(
            fx.load(run_folder(result)), capture.builds, None if capture.builds else "It crashed."
        )

    capture.calls, capture.builds = [], True
    monkeypatch.setattr(confirm, "capture", capture)
    return capture


def confirmed(run, *names, **options):
    return run.why(*names, confirm=[__file__, "two words"], python=sys.executable, **options)


def test_the_pair_is_found_in_a_compile_that_names_its_ops_anew(run, compiler):
    compiler.results = ["mlp-adam.cpu.2.10"]
    answer = confirmed(run, *PAIR)
    assert (answer.fixes[0].confirmed.fused, answer.fixes[0].confirmed.builds) == (True, True)
    assert "Confirmed: the real compiler fused them; the result builds." in str(answer)
    assert "predicted" not in " ".join(answer.fixes[0].warnings)
    args, options = compiler.calls[0]
    assert (args, options["flags"], options["device"]) == (("two words",), answer.fixes[0].flags, "CPU")


def test_a_compile_that_leaves_them_apart_or_does_not_build_confirms_nothing(run, compiler):
    compiler.results = ["mlp.cpu.2.10"]
    assert "Not confirmed: the real compiler has not fused them" in str(confirmed(run, *PAIR))
    compiler.results, compiler.builds = ["mlp-adam.cpu.2.10"], False
    assert "Not confirmed: the real compiler fused them; the result does not build." in str(
        confirmed(run, *PAIR)
    )
    assert "without the fix either" in confirmed(run, *PAIR).fixes[0].confirmed.failure


def test_another_models_script_gives_no_answer(run, compiler):
    compiler.results = ["simple.ascend.2.10"]
    real = confirmed(run, *PAIR).fixes[0].confirmed
    assert real.fused is None and "is it the one" in real.failure


def test_a_failure_is_the_fixs_only_if_the_script_compiles_without_it(run, compiler):
    compiler.results = [fx.ExplorerError("It hung."), "mlp.cpu.2.10"]
    real = confirmed(run, *PAIR).fixes[0].confirmed
    assert (real.fused, real.builds, real.failure) == (None, False, "It hung.")
    compiler.results = [fx.ExplorerError("No data.")]
    with pytest.raises(fx.ExplorerError, match="No data"):
        confirmed(run, *PAIR)


def test_on_the_command_line(compiler):
    compiler.results = ["mlp-adam.cpu.2.10"]
    words = ["why", str(run_folder("mlp.cpu.2.10")), *PAIR, "--json", "--confirm", f"'{__file__}' --size 2"]
    fix = json.loads(CliRunner().invoke(main, words).stdout)["fixes"][0]
    assert (fix["confirmed"]["fused"], fix["confirmed"]["builds"]) == (True, True)
    assert compiler.calls[0][0] == ("--size", "2")
    result = CliRunner().invoke(main, [*words[:-1], "--", sys.executable, "-m", "train", "--json"])
    assert (result.exit_code, compiler.calls[-1][0]) == (0, ("train", "--json"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--confirm", "missing.py"], "no such script"),
        (["--confirm", ""], "Give the script"),
        (["--confirm", "net.py 'open"], "closing quotation"),
        (["--python", "python3"], "is for --confirm"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    result = CliRunner().invoke(main, ["why", "example:size-limit", "Neg", "Add", *options])
    assert result.exit_code == 2 and message in result.stderr


def test_a_path_with_a_space_needs_no_quotes(tmp_path):
    (script := tmp_path / "my net.py").touch()
    assert confirm.Compiler.of(str(script), None).job.command[1] == str(script)
