"""Whole commands, large files, threads and clusters."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import peers
from headline import yardstick
from timing import RNG, command, duration, figure, peak_megabytes, received, seconds, table

from dfree.codec import StreamDecoder, viterbi
from dfree.kernels.threads import allowed_cores
from dfree.sim import sweep

_COMMANDS = [
    "--help",
    "sweep k7 --ebn0 2",
    "sweep k3 k5 k7 --ebn0 0:0.5:6 --decision soft,hard --plot ber.png",
    "sweep k3 k5 k7 k9 --decision soft,hard --ebn0 0:1:10",
    "sweep k7 --ebn0 3 --frames 1e6",
    "compare k3 k5 k7 k9 k7:3/4 --ber 1e-7",
    "plot saved.csv",
    "merge saved.csv --out merged.csv",
    "info k11",
    "bound k6 k8 k11",
    "draw k4 trellis",
    "search 11",
    "encode k6 megabyte.bin coded.i8",
    "decode k6 coded.i8 decoded.bin --one positive",
    "decode auto coded.i8",
]


def commands() -> None:
    def rows(folder: str) -> Iterator[list[Any]]:
        Path(folder, "megabyte.bin").write_bytes(RNG.bytes(10**6))
        sweep(["k6", "k8"], "0:0.5:6", out=Path(folder, "saved.csv"))
        for line in _COMMANDS:
            wall, size = command(line, folder)
            yield [f"`dfree {line}`", duration(wall), size]
        for i, name in ((1, "`dfree sweep k7 --ebn0 2`"), (2, "the `ber.png` sweep")):
            wall, size = command(_COMMANDS[i], folder, 1, NUMBA_CACHE_DIR=f"{folder}/cold{i}")
            yield [f"{name}, with no kernel compiled", duration(wall), size]

    with tempfile.TemporaryDirectory() as folder:
        table(f"Commands on {allowed_cores()} cores", ["command", "time", "peak MB"], rows(folder))


def files() -> None:
    def rows(folder: str) -> Iterator[list[Any]]:
        for form, dtype in (("i8", np.int8), ("f32", np.float32)):
            piece = received("k7", 1, 1 << 22, dtype, 4)[1]  # it ends in state 0, so it can repeat
            piece[0, :4096].tofile(Path(folder, f"tiny.{form}"))
            with Path(folder, f"large.{form}").open("wb") as file:
                for _ in range(copies := 10**9 // piece.nbytes):
                    file.write(piece.data)
            for sync in ("", " --sync"):
                (start, _), (wall, size) = (
                    command(
                        f"decode k7:truncate {name}.{form} out.bin --one negative{sync}",
                        folder,
                        3,
                        NUMBA_NUM_THREADS="1",
                    )
                    for name in ("tiny", "large")
                )
                bits, volk = copies * piece.size / 2, yardstick()
                yield [
                    f"`{form}{sync}`",
                    duration(wall),
                    bits / wall / volk,
                    bits / (wall - start) / volk,
                    size,
                ]
            Path(folder, f"large.{form}").unlink()

    with tempfile.TemporaryDirectory() as folder:
        table(
            "`dfree decode`, K=7, a 1 GB file",
            ["input", "time", "V", "V after start-up", "peak MB"],
            rows(folder),
        )


def memory() -> None:
    llr = np.tile(received("k7", 1, 10**6 - 6)[1][0], 100)

    def stream() -> None:
        decoder = StreamDecoder("k7")
        for chunk in np.split(llr, 100) * 10:
            decoder.push(chunk)

    rows = [
        [
            "one K=7 frame of 1e8 bits, beyond its input and output",
            peak_megabytes(lambda: viterbi("k7", llr)) - 100,
        ],
        ["a stream of 1e9 bits, in chunks of 1e6", peak_megabytes(stream)],
    ]
    table("Memory", ["case", "peak MB"], rows)


def scaling() -> None:
    cores, llr = allowed_cores(), received("k7", 16384, 2048)[1]

    def job(**options: Any) -> float:
        options = {"decision": "soft8", "frames": 500_000 * cores, "method": "plain"} | options
        return seconds(lambda: sweep("k7", 3, **options), 0)

    threads = job()
    rows = [
        [
            f"`viterbi`, {cores} threads ÷ 1",
            seconds(lambda: viterbi("k7", llr, workers=1), 1)
            / seconds(lambda: viterbi("k7", llr), 1),
        ],
        [f"sweep, {cores} threads ÷ 1", job(workers=1) / threads],
    ]
    try:
        distributed = peers.module("distributed", "distributed")
    except peers.Missing as reason:
        rows.append(["Dask", str(reason)])
    else:
        with distributed.Client(
            n_workers=cores, threads_per_worker=1, dashboard_address=None
        ) as client:
            rows.append(
                [f"sweep, {cores} Dask workers ÷ {cores} threads", threads / job(scheduler=client)]
            )
            # The scheduler and the client both live in this process, so its CPU time is theirs.
            before, began = (
                client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks),
                time.process_time(),
            )
            sweep(
                "k3",
                np.linspace(0, 1, 1000),
                frames=1,
                frame_bits=8,
                method="plain",
                scheduler=client,
            )
            used = time.process_time() - began
            cost = used / (
                client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) - before
            )
            rows.append(["CPU time of the scheduler and the client, for one task", duration(cost)])
            rows.append(
                ["so, with tasks of 0.25 s, the cores that they can keep busy", figure(0.25 / cost)]
            )
    table("Scaling", ["case", "result"], rows)
