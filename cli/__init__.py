"""The command line. A verb imports the library only when it runs, so that `--help` is quick."""

from dfree.cli.app import main

__all__ = ["main"]
