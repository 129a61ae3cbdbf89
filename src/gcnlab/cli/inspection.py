"""The commands that only look."""

import json
from typing import Any

import gcnlab
from gcnlab.cli import options
from gcnlab.cli.options import data_options, with_data_options


@with_data_options(learning=True)
def check(data: options.Data = None, as_json: options.Json = False, **given: Any) -> None:
    """Say what is read from the data, what is repaired, and what is decided."""
    found = gcnlab.check(data, **data_options(given))
    print(json.dumps(found.to_dict()) if as_json else "\n".join(found.lines()))


def keys(plugin: options.Plugins = None) -> None:
    """List the keys for --set, --try and --sweep, and the presets."""
    from gcnlab.report.keys import keys_as_text
    from gcnlab.spec import load_plugin

    for file in plugin or ():
        load_plugin(file)
    print(keys_as_text())
