"""The command line: parse, call the API, print."""

from gcnlab.cli.app import main

__all__ = ["main"]
