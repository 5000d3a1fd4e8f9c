"""What a `view` user is told of a run that cannot start."""

from collections.abc import Callable
from typing import TypeVar

from headrace_query_runner.runs.access import Reader
from headrace_query_runner.runs.live import RunPlan
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.core.errors import Invalid
from headrace_shared.core.identity import Caller
from headrace_shared.models.internal.resolved import ResolvedCheck, ResolvedSource
from headrace_shared.models.sources.parameters import Variable
from headrace_shared.models.viewers import DETAILS_WITHHELD

R = TypeVar("R", ResolvedSource, ResolvedCheck)

_STAND_INS: dict[str, object] = {"boolean": True, "date": "1999-09-19", "timestamp": "1999-09-19"}
_OTHER_STAND_IN = "919"  # it passes for text and for any kind of number


async def planned(
    plan: Callable[[R], RunPlan], resolved: R, caller: Caller, catalog: CatalogClient
) -> RunPlan:
    """`plan(resolved)`. A refusal reaches a viewer only if it tells nothing of a variable."""
    try:
        return plan(resolved)
    except Invalid as refusal:
        reader = await Reader.of(caller, catalog)
        if reader.may_query(_connection_ids(resolved)) or _comes_anyway(refusal, plan, resolved):
            raise
    raise Invalid(f"The source cannot run with its variables as they are. {DETAILS_WITHHELD}")


def _comes_anyway(refusal: Invalid, plan: Callable[[R], RunPlan], resolved: R) -> bool:
    """Word for word with other values in the variables, as it does for the caller's own mistake."""
    try:
        plan(_with_stand_ins(resolved))
    except Invalid as again:
        return again.details() == refusal.details()
    return False


def _connection_ids(resolved: R) -> set[str]:
    sources = resolved.sources.values() if isinstance(resolved, ResolvedCheck) else [resolved]
    return {each.connection.id for each in sources}


def _with_stand_ins(resolved: R) -> R:
    if isinstance(resolved, ResolvedCheck):
        sources = {name: _with_stand_ins(each) for name, each in resolved.sources.items()}
        return resolved.model_copy(update={"sources": sources})
    variables = {name: _stand_in(each) for name, each in resolved.variables.items()}
    return resolved.model_copy(update={"variables": variables})


def _stand_in(variable: Variable) -> Variable:
    value = _STAND_INS.get(variable.type, _OTHER_STAND_IN)
    is_list = isinstance(variable.value, list)
    return variable.model_copy(update={"value": [value] if is_list else value})
