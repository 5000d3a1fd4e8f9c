"""Each source's share of the request for a check's run."""

from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import name_hosts
from headrace_shared.models.internal.resolved import ResolvedCheck
from headrace_shared.models.runs import RunRequest


def source_requests(resolved: ResolvedCheck, request: RunRequest) -> dict[str, RunRequest]:
    """A source gets the values that it declares, and is narrowed if it has any of `only_hosts`."""
    declared = {name for each in resolved.sources.values() for name in each.source.parameters}
    if unknown := sorted(request.values.keys() - declared):
        raise Invalid.at(
            f"values.{unknown[0]}",
            f"No source of the check has a parameter '{unknown[0]}'. They declare: "
            f"{', '.join(sorted(declared)) or 'none'}.",
            code="unknown_parameter",
        )
    wanted = set(request.only_hosts or ())
    hosts = {
        name: [member.label for member in each.members or () if member.label in wanted]
        for name, each in resolved.sources.items()
    }
    if unknown := sorted(wanted.difference(*hosts.values())):
        message = f"No source of the check has a host named {name_hosts(unknown)}."
        raise Invalid.at("only_hosts", message, code="unknown_host")
    return {
        name: RunRequest(
            source=each.reference,
            values={key: v for key, v in request.values.items() if key in each.source.parameters},
            time_zone=request.time_zone,
            only_hosts=hosts[name] or None,
        )
        for name, each in resolved.sources.items()
    }
