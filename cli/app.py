"""The `dfree` command: its verbs, and how it ends."""

import atexit
import gc
import logging
import signal
import sys
import warnings
from typing import Any

import click

from dfree.cli import bound, compare, decode, draw, encode, info, live, merge, plot, search, sweep


class _Compiling(logging.Handler):
    """Says once why a first run is slow."""

    said = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.said:
            self.said = True
            print("Compiling kernels for this machine; later runs reuse them.", file=sys.stderr)


class _Stopped(KeyboardInterrupt):
    """SIGTERM, as a cluster sends it before it kills a job."""


def _stop(*_: Any) -> None:
    raise _Stopped


class _Group(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Searching numba's many objects for cycles would take a quarter of a short command's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        log, handler = logging.getLogger("dfree.compile"), _Compiling()
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        previous = signal.signal(signal.SIGTERM, _stop)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda text, *_, **__: click.echo(
                    f"Warning: {text}", err=True
                )
                return super().invoke(ctx)
        except BrokenPipeError:  # the reader has all that it wants
            live.drop_stdout()
        except KeyboardInterrupt as stop:
            terminated = isinstance(stop, _Stopped) or isinstance(stop.__context__, _Stopped)
            ctx.exit(128 + (signal.SIGTERM if terminated else signal.SIGINT))
        except (ValueError, TypeError, OSError, MemoryError) as error:
            named = isinstance(error, OSError) and error.filename
            text = f"{error.filename}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
            click.echo(f"Error: {text or 'out of memory'}", err=True)
            ctx.exit(2)
        finally:
            signal.signal(signal.SIGTERM, previous)
            log.removeHandler(handler)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dfree")
def main() -> None:
    """Convolutional codes: BER sweeps, bounds, and decoding of recordings.

    A CODE is a name (k7, k7:3/4, ccsds, wifi:3/4, lte) or octal generators (171,133).

    \b
    Try:  dfree sweep k3 k5 k7 --ebn0 0:0.5:6 --decision soft,hard --plot ber.png
    """


for _verb in (sweep, plot, compare, merge, info, bound, draw, search, encode, decode):
    main.add_command(_verb.command)
