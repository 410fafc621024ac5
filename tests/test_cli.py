import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure
from samples import noisy

from dfree import plots, sim
from dfree.cli import main
from dfree.codec import encode

DFREE = [sys.executable, "-m", "dfree.cli"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def run(line, status=0, stdin=None):
    result = CliRunner().invoke(main, line, input=stdin, catch_exceptions=False)
    assert status is None or result.exit_code == status, result.output
    return result


def test_the_main_job():
    result = run("sweep k3 k5 k7 --ebn0 0:0.5:6 --decision soft,hard --out run.csv --plot ber.png")
    assert result.stdout.count("precision") == len(sim.load("run.csv")) == 78
    assert "gain dB" in result.stdout and "\x1b" not in result.output
    run("plot run.csv --fer -o f.pdf")
    run(r"plot run.csv --x esn0 -o f.svg --title '$\oops$'")
    assert [Path(f).read_bytes()[:4] for f in ("ber.png", "f.pdf", "f.svg")] == [
        b"\x89PNG",
        b"%PDF",
        b"<?xm",
    ]
    rows = list(
        csv.DictReader(
            run("compare run.csv --ber 1e-5 --format csv --plot g.png").stdout.splitlines()
        )
    )
    assert [float(row["gain_db"]) for row in rows[::2]] == pytest.approx([3.7, 4.6, 5.4], abs=0.12)
    assert rows[1]["needed"] == "" and "above" in rows[1]["note"]
    assert run("compare run.csv --format markdown").stdout.startswith("| curve |")
    assert "k7, hard" in run("merge run.csv run.csv --out all.csv").stdout


def test_help_loads_no_numerics():
    script = "import sys, dfree.cli; print({'numpy', 'numba', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.skipif(os.name != "posix", reason="it needs a pseudo-terminal")
def test_a_terminal_gets_a_live_table():
    import pty

    ours, theirs = pty.openpty()
    line = ["sweep", "k7", "--ebn0", "1,9", "--method", "plain", "--max-seconds", "1"]
    with subprocess.Popen(
        [*DFREE, *line], stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        seen = b""
        while b" time" not in seen:
            seen += os.read(ours, 4096)
    assert b"running" in seen and b"s left" in seen


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sweep k7 --ebn0 9 --frames 1e12 --out missing/run.csv", "no folder"),
        ("sweep k7 --ebn0 9 --frames 1e12 --plot ber.jpg", ".png, .svg or .pdf"),
        ("sweep k7 --ebn0 9 --frames 1e12 --out .", "folder"),
        ("sweep 6,5 --ebn0 1", "catastrophic"),
        ("sweep k7", "noise levels"),
        ("plot missing.csv", "No such file"),
        ("info 554,744", "133,171"),
        ("bound k7 --kind sphere", "only for the FER"),
        ("draw k7 trellis", "64 states"),
        ("search 30", "limit"),
        ("encode lte - -", "--frame-bits"),
    ],
)
def test_bad_input_gets_one_message(line, message):
    result = run(line, 2)
    assert message in result.stderr and result.stderr.count("\n") == 1


def test_analysis_verbs():
    facts = json.loads(run("info k7 --json").stdout)
    assert (facts["bit_errors"][:3], facts["column_distances"]) == (
        [36, 0, 211],
        [2, 3, 3, 4, 4, 4, 4],
    )
    assert facts["asymptotic_gain_db"] == pytest.approx(6.99, abs=0.005)
    assert "poly2trellis(7, [171 133])" in run("info k7").stdout
    assert (
        "5.6092e-09"
        in run("bound k7 k3 --kind union,chernoff,lower,ensemble,capacity --plot b.png").stdout
    )
    assert "561,753" in run("search 9").stdout or "435,657" in run("search k9").stdout
    assert "p=" in run("search k5 --rate 3/4").stdout
    for line in (
        "k7",
        "k3 states",
        "k3 trellis",
        "k7 spectrum",
        "k3:tailbite --received 1.5,-1,2,0.5,-1,1 -o t.png",
    ):
        run(f"draw {line}")
    assert len(list(Path().glob("*.png"))) == 6


def test_figures_show_what_is_true():
    def legend(**options):
        results = sim.sweep("k3", [3, 5, 12], frames=200, **options)
        ax = plots.plot_rates(results, ax=Figure().add_subplot())
        ax.figure.draw_without_rendering()
        return [text.get_text() for text in ax.get_legend().get_texts()]

    before = dict(matplotlib.rcParams)
    assert legend() == ["K=3", "uncoded", "union bound", "importance sampled"]
    assert legend(depth=[5, 9], method="plain") == [
        "depth 5",
        "depth 9",
        "uncoded",
        "no errors: upper limit",
    ]
    own = {"channel": ["awgn", lambda coded, *_: 1 - 2.0 * coded], "channel_name": r"_my $\oops$"}
    assert r"_my $\oops$" in legend(**own)
    assert dict(matplotlib.rcParams) == before


def test_the_drawn_trellis_shows_the_true_metric():
    ax = plots.draw_trellis(
        "7,5", [1, 1, 1, 0, 1, 0, 1, 0, 1, 1], hard=True, ax=Figure().add_subplot()
    )
    assert [(t.get_position(), t.get_text()) for t in ax.texts][-1] == ((5, 0), "1")


@pytest.mark.parametrize(
    "name",
    ["k7", "ccsds", "k7:7/8", "13,15:fb=13:truncate", "5,7,0,1/0,1,3,2/1,0,0,3", "7,5:p=111100"],
)
@pytest.mark.parametrize("form", ["bits", "packed", "text", "i8", "u8", "f32"])
def test_encode_piped_into_decode_returns_the_file(rng, name, form):
    for size in (1, 2, 3, 1001):
        data, options = rng.bytes(size), f"{name} - - --format {form} --one negative"
        result = run(f"decode {options}", None, run(f"encode {options}", stdin=data).stdout_bytes)
        assert result.stdout_bytes == data, result.stderr


@pytest.mark.parametrize(
    "extension", ["f32", "cf32", "soft", "u8", "txt", "npy", "packed", "sigmf-meta"]
)
def test_files_by_their_extension(rng, extension):
    Path("in.bin").write_bytes(rng.bytes(800))
    for name, framing in (("k7", ""), ("lte", "--frame-bits 64")):
        run(f"encode {name} in.bin coded.{extension} {framing}")
        one = "--one positive" * (extension in ("f32", "cf32", "sigmf-meta"))
        run(f"decode {name} coded.{extension} out.bin {one} {framing}")
        assert Path("out.bin").read_bytes() == Path("in.bin").read_bytes()


def test_text_as_people_type_it(rng):
    message, llr = noisy(rng, "k7", 200, 0.3, float)
    for text in (
        "\ufeff" + "\r\n".join(map(str, llr)),
        ";".join(f'"{x}"' for x in llr),
        ", ".join(f"{x:+.2E}" for x in llr) + ",\n\n",
    ):
        assert (
            run(
                "decode k7 - - --format text --one negative --output-format bits",
                stdin=text.encode(),
            ).stdout_bytes
            == message.tobytes()
        )
    for gap in ("", " ", ".0\n"):
        text = gap.join(map(str, encode("k7", message)))
        assert (
            run("decode k7 - - --format text", stdin=text).stdout_bytes
            == np.packbits(message).tobytes()
        )


def test_locks_are_told_in_their_order(rng):
    frames = b"".join(bytes.fromhex("1ACFFC1D") + rng.bytes(250) for _ in range(20))
    symbols = 1 - 2.0 * encode("ccsds", np.unpackbits(np.frombuffer(frames, np.uint8)))
    symbols = np.concatenate([symbols[:30_000], -symbols[30_001:]])
    (symbols + rng.normal(0, 0.4, len(symbols))).astype("<f4").tofile("pass.f32")
    lines = run("decode ccsds pass.f32 o.bin --sync --marker 1ACFFC1D").stderr.splitlines()
    lines = [line for line in lines if "lock" in line]
    assert [line.split()[0] for line in lines] == ["Code", "Marker", "Slip,", "Marker"]
    assert lines[1] == "Marker lock from decoded bit 0, inverted"
    assert "again" in lines[3]
    assert "inverted" not in lines[3]


def test_a_real_recording(reference):
    path = reference / "captures" / "voyager1.f32"
    for code in ("voyager --sync", "auto"):
        result = run(f"decode {code} {path} frames.bin --marker 03915ED3 --plot q.png")
        assert Path("frames.bin").read_bytes().startswith(bytes.fromhex("03915ED3af6eb401"))
        assert all(
            words in result.stderr
            for words in ("Code lock", "Marker lock", "Markers found: 12", "Eb/N0: 4.")
        )
    assert result.stdout == "133i,171:zero\n"
    assert (
        "no marker was found"
        in run(f"decode voyager {path} o.bin --sync --marker 1ACFFC1D", 1).stderr
    )


FLOATS = np.random.default_rng(0).standard_normal(20_000).astype("<f4")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", "--format f32 --one positive", "is empty"),
        (FLOATS.tobytes(), "--format f32", "--one positive"),
        (FLOATS.tobytes(), "", "give --format"),
        (FLOATS.tobytes()[:-1], "--format f32 --one positive", "byte 79999"),
        (FLOATS[1:].tobytes(), "--format f32 --one positive", "no message makes 19999"),
        (
            np.append(FLOATS, [np.nan] * 2).astype("<f4").tobytes(),
            "--format f32 --one positive",
            "NaN at symbol 20000",
        ),
        (FLOATS.tobytes(), "--format i8 --one positive", "floats (f32)"),
        ((FLOATS * 40).astype("i1").tobytes(), "--format f32 --one positive", "other numbers"),
        (FLOATS.astype("<f8").tobytes(), "--format f32 --one positive", "other numbers"),
        ((FLOATS > 0).tobytes(), "--format u8", "0 and 1 (bits)"),
        (((FLOATS > 0) * 7).astype("u1").tobytes(), "--format u8", "either side of 128"),
        (
            ((FLOATS > 0) * 0.8 + 0.1).astype("<f4").tobytes(),
            "--format f32 --one positive",
            "centre",
        ),
        ((FLOATS > 0).tobytes(), "--format packed", "0 or 1 (bits)"),
        ("".join(f"{i},{x}\n" for i, x in enumerate(FLOATS)).encode(), "--format text", "indices"),
        (b"\0\1\1\7", "--format bits", "value 3 is 7"),
        (b"0.5\n1.5\nvolts\n", "--format text --one positive", "line 3"),
        (b"1.5,,2.5,-1", "--format text --one positive", "cannot read ',,'"),
        (b"1,5;2,5", "--format text --one positive", "decimal point"),
        (b"0,5\n-0,93\n", "--format text --one positive", "decimal point"),
        (FLOATS.tobytes(), "--format npy", "no numpy file"),
        (FLOATS.tobytes(), "--format f32 --one positive --frame-bits 100", "into a frame"),
        (FLOATS.tobytes(), "--format f32 --one positive --sync", "no code lock"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_recording_is_named_and_the_output_survives(data, options, message):
    Path("in").write_bytes(data)
    Path("out").write_text("precious")
    assert message in run(f"decode k7 in out {options}", 1 if "lock" in message else 2).stderr
    assert sorted(os.listdir()) == ["in", "out"] and Path("out").read_text() == "precious"


def test_the_wrong_polarity_is_noticed():
    coded = run(
        "encode ccsds - - --format i8 --input-format text", stdin="10110 " * 40
    ).stdout_bytes
    right, wrong = (
        run(f"decode ccsds - - --format i8 --one {one} --output-format text", stdin=coded)
        for one in ("positive", "negative")
    )
    assert right.stdout == "10110" * 40 + "\n"
    assert "Warning" not in right.stderr and "other polarity" in wrong.stderr


def test_a_sweep_whose_reader_leaves_still_draws():
    with subprocess.Popen(
        [*DFREE, "sweep", "k3", "--ebn0", "1,2", "--plot", "a.png"], stdout=subprocess.PIPE
    ) as process:
        process.stdout.close()
    assert process.returncode == 0 and Path("a.png").exists()


def test_the_output_may_not_be_the_input():
    Path("a.bits").write_bytes(bytes(20))
    for verb in ("encode", "decode"):
        assert "is the input" in run(f"{verb} k7 a.bits ./a.bits", 2).stderr


@given(
    st.sampled_from([b"", b"\x93NUMPY\x01\x00\x10\x00{", b"1 0 ", b"-1.5,"]),
    st.binary(max_size=40),
    st.integers(1, 30),
    st.sampled_from(["f32", "cf32", "i8", "u8", "bits", "packed", "text", "npy"]),
    st.sampled_from(["", "--sync", "--frame-bits 4", "--marker 1ACF"]),
)
def test_any_bytes_decode_or_get_a_clear_error(head, body, copies, form, options):
    result = run(
        f"decode k3 - - --format {form} --one positive {options}", None, head + body * copies
    )
    assert result.exit_code == 0 or result.stderr.splitlines()[-1].startswith("Error: ")


def test_bits_leave_a_pipe_early_and_a_closed_pipe_is_quiet(rng):
    message = rng.integers(0, 2, 1000, np.uint8)
    coded, pipes = (
        encode("k7:truncate", message).tobytes(),
        dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
    )
    with subprocess.Popen([*DFREE, "decode", "k7:truncate", "-", "-"], **pipes) as process:
        process.stdin.write(coded)
        process.stdin.flush()
        assert process.stdout.read(100) == np.packbits(message[:800]).tobytes()
        process.stdout.close()
        process.stdin.write(coded)
        process.stdin.close()
        assert not process.stderr.read().replace(
            b"Compiling kernels for this machine; later runs reuse them.\n", b""
        )
    assert process.returncode == 0
