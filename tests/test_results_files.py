import csv
import io
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dfree.sim import load, merge, sweep

FORMAT_1 = Path(__file__).with_name("format1.csv")


def counts(results):
    return [point.counts for point in results]


def test_format_1_opens_whole_and_resumes(tmp_path):
    """This file stands for every released file of its format, so it must never be regenerated."""
    rows, points = list(csv.DictReader(FORMAT_1.read_text().splitlines())), load(FORMAT_1)
    for row, point in zip(rows, points, strict=True):
        for name, text in row.items():
            value = getattr(point, name)
            if isinstance(value, float):
                assert value == pytest.approx(float(text or "nan"), rel=1e-5, nan_ok=True), name
            else:
                assert str("" if value is None else value) == text
    assert (
        merge([FORMAT_1], tmp_path / "copy.csv")
        and (tmp_path / "copy.csv").read_text() == FORMAT_1.read_text()
    )
    assert (
        sweep("k3", p=0.05, frames=100)[0].counts == points[0].counts
    )  # the same seed, the same frames


def test_resuming_redoes_nothing_and_equals_one_run(tmp_path):
    out = tmp_path / "r.csv"
    first = sweep("k3", [3, 8], precision=0.3, out=out)
    assert list(sweep("k3", [3, 8], precision=0.3, out=out)["seconds"]) == pytest.approx(
        first["seconds"], rel=1e-5
    )
    more = {"codes": ["k3", "k5"], "ebn0_db": [3, 4, 8], "precision": 0.05}
    assert counts(sweep(**more, out=out)) == counts(sweep(**more))
    assert len(load(out)) == 6
    sweep("k7", 2, frames=70, out=out)
    assert counts(sweep("k7", 2, frames=200, out=out)) == counts(sweep("k7", 2, frames=200))


def test_merging_adds_seeds_and_counts_a_run_once(tmp_path):
    a, b, longer, out = (tmp_path / f"{name}.csv" for name in "abco")
    runs = [
        sweep("k3", 4, frames=n, seed=seed, out=path)
        for path, seed, n in ((a, 1, 100), (b, 2, 200), (longer, 1, 300))
    ]
    for _ in range(2):
        (pooled,) = merge([a, b, a, longer], out)
        assert (pooled.frames, pooled.bit_errors) == (
            500,
            runs[1][0].bit_errors + runs[2][0].bit_errors,
        )
    sweep("k3", 4, frames=100, modulation="qpsk", out=out)
    assert len(load(out, a)) == 2


def test_methods_pool_without_bias(tmp_path):
    (plain,), (tilted,) = (
        sweep("k3", 6, method=m, precision=0.05, out=tmp_path / "r.csv")
        for m in ("plain", "importance")
    )
    (pooled,) = load(tmp_path / "r.csv")
    assert (pooled.method, pooled.frames) == ("mixed", plain.frames + tilted.frames)
    assert min(plain.ber, tilted.ber) <= pooled.ber <= max(plain.ber, tilted.ber)
    assert pooled.estimate().precision < 0.045


def test_runs_that_share_a_file_lose_nothing(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(
                lambda seed: sweep("k3", 2, frames=10, seed=seed, out=tmp_path / "r.csv"), range(18)
            )
        )
    assert load(tmp_path / "r.csv")[0].frames == 180


@pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_killed_run_resumes_to_the_same_counts(tmp_path, name):
    out, stop = tmp_path / "r.csv", getattr(signal, name)
    options = ["--ebn0", "7", "--frames", "1e9", "--workers", "1", "--out", out]
    default = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(
        [sys.executable, "-m", "dfree.cli", "sweep", "k7", *options], preexec_fn=default
    ) as process:
        while not out.exists() and process.poll() is None:
            time.sleep(0.05)
        saved = load(out)[0].frames
        time.sleep(0.5)
        process.send_signal(stop)
    (point,) = load(out)
    assert process.returncode == (-stop if name == "SIGKILL" else 128 + stop)
    assert point.stop == "interrupted" and (point.frames > saved or name == "SIGKILL")
    goal = {"ebn0_db": 7, "frames": point.frames + 1000}
    assert counts(sweep("k7", **goal, out=out)) == counts(sweep("k7", **goal))


def test_a_full_disk_leaves_the_file_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    sweep("k3", 1, frames=10, out=tmp_path / "r.csv")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        sweep("k3", 2, frames=10, out=tmp_path / "r.csv")
    assert len(load(tmp_path / "r.csv")) == 1
    assert not list(tmp_path.glob("*.part"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "name,age\nx,3\n", "not a dfree results file"),
        (lambda text: text.replace(",1\n", ",2\n"), "newer"),
        (lambda text: text.replace("\n", ",note\n"), "would be lost"),
        (lambda text: text[:-40], "cells under"),
        (lambda text: text.replace(",2048,", ',"2,048",', 1), "line 2: frame_bits"),
        (lambda text: text.replace(",plain,100,", ",plain,900,", 1), "disagree"),
    ],
)
def test_a_file_that_is_not_ours_is_never_overwritten(tmp_path, change, message):
    out, text = tmp_path / "r.csv", change(FORMAT_1.read_text())
    out.write_text(text)
    for attempt in (lambda: sweep("k3", 1, out=out), lambda: merge([FORMAT_1], out)):
        with pytest.raises(ValueError, match=message):
            attempt()
    assert out.read_text() == text


def test_a_file_that_a_spreadsheet_saved_again(tmp_path):
    def localised(cell):
        try:
            return f"{float(cell):.10G}".replace(".", ",")
        except ValueError:
            return cell

    rows = [list(map(localised, row)) for row in csv.reader(FORMAT_1.read_text().splitlines())]
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows([*rows[:2], [""] * len(rows[0]), *rows[2:], []])
    (tmp_path / "r.csv").write_bytes(text.getvalue().encode("utf-8-sig"))
    again, original = load(tmp_path / "r.csv"), load(FORMAT_1)
    assert [p.row_key for p in again] == [p.row_key for p in original]
    assert again["ber_high"] == pytest.approx(original["ber_high"])


@given(
    st.integers(0, 6),
    st.integers(0, 33),
    st.sampled_from(["", "-1", "0", "1e400", "1e300", "x", "nan", '"', "\0", "7,5", "1e-320"]),
)
def test_any_damaged_cell_loads_or_gets_a_clear_error(tmp_path_factory, row, column, cell):
    rows, path = (
        list(csv.reader(FORMAT_1.read_text().splitlines())),
        tmp_path_factory.mktemp("f") / "r.csv",
    )
    rows[row][column] = cell
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    try:
        results = load(path)
    except ValueError as error:
        assert str(error).startswith("r.csv")
    else:
        assert len(repr(results).splitlines()) == len(rows)
