"""The commands that describe data and options, and train nothing."""

import json
from typing import Any

import gcnlab
from gcnlab.cli import options
from gcnlab.errors import InputError


@options.shared(*options.DATA)
def check(data: options.Data = None, as_json: options.Json = False, **given: Any) -> None:
    """Show how the data is read: columns, labels, split and repairs."""
    from gcnlab.api.data_sets import is_several

    if is_several(data):
        raise InputError(f"{data} holds several data sets; check one at a time")
    found = gcnlab.check(data, **options.arguments(given))
    print(json.dumps(found.to_dict()) if as_json else "\n".join(found.lines()))


def keys(plugin: options.Plugins = None) -> None:
    """List the keys for --set, --try, --sweep and --grid, and the presets."""
    from gcnlab.report.keys import keys_as_text
    from gcnlab.spec import load_plugin

    for file in plugin or ():
        load_plugin(file)
    print(keys_as_text())
