import platform
import sys
from typing import get_args

from headrace_query_runner.drivers.base import DriverMetadata
from headrace_query_runner.drivers.registry import DRIVERS, why_unavailable
from headrace_shared.models.connections import Connection


def test_every_kind_of_connection_is_listed_with_its_fields(headrace):
    listed = {item["type"]: item for item in headrace.user().read("drivers")["items"]}
    for model in get_args(get_args(Connection)[0]):
        for kind in get_args(model.model_fields["type"].annotation):
            assert listed[kind]["connection_schema"]["properties"].keys() == set(model.model_fields)
    postgres = listed["postgres"]
    assert (postgres["available"], postgres["verified"], postgres["fans_out"]) == (
        True,
        "server",
        True,
    )
    assert all(item["available"] == (item["reason"] is None) for item in listed.values())
    assert all(item["runs_on"] in (None, *listed) for item in listed.values())


def test_a_missing_client_names_its_install_command():
    metadata = DriverMetadata(
        "Example", "databases", "adapter", module="absent_package.client", extra="example"
    )
    assert "pip install 'headrace[example]'" in why_unavailable(metadata)


def test_db2_on_arm_linux_says_that_no_client_exists(monkeypatch):
    """A mock of such a machine, on which the extra installs nothing."""
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setitem(sys.modules, "ibm_db", None)
    reason = why_unavailable.__wrapped__(DRIVERS["db2"].metadata)
    assert "Linux on ARM" in reason and "pip install" not in reason
