"""The `baseline_only` argument, which `compare` and `smoke` share."""

from typing import Any

from gcnlab.api.request import Changes, Request, Variants, make_request
from gcnlab.errors import InputError, refuse


def request_rows(
    data: Any,
    data_options: dict[str, Any],
    base: Changes | None,
    variants: Variants | None,
    *,
    baseline_only: bool = False,
    **settings: Any,
) -> Request:
    """Make a request as `make_request` does, or one for its baseline alone."""
    if not baseline_only:
        return make_request(data, data_options, base, variants, **settings)
    adding = {"variants": variants}
    adding |= {name: settings.get(name) for name in ("sweep", "grid", "against", "controls")}
    given = {name: value or None for name, value in adding.items()}
    refuse(given, "baseline_only trains no other row")

    settings["controls"] = False
    request = make_request(data, data_options, base, [], **settings)
    if request.plan.variants or request.plan.sweep:
        raise InputError(
            "--baseline-only cannot act: the study.toml has other rows; name the data itself"
        )
    return request
