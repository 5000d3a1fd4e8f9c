import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_catalog.resolve.locations import members_from
from headrace_shared.models.sources.members import LocationQuery

words = st.sampled_from(["a", "b", "c"])
locations = st.dictionaries(
    words, st.dictionaries(st.sampled_from(["host", "id", "region"]), words)
)


@given(locations, st.sampled_from([None, "id"]), st.sampled_from([{}, {"region": "a"}]))
def test_every_matching_location_is_asked_or_reported_and_no_host_twice(locations, label, where):
    query = LocationQuery(property="host", label_property=label, where=where)
    members = members_from(query, locations)

    matching = [each for each in locations.values() if not where or each.get("region") == "a"]
    assert len({each.label for each in members}) == len(members) == len(matching)
    assert all((each.member is None) != (each.error is None) for each in members)
    hosts = [each.member.host for each in members if each.member]
    assert len(hosts) == len(set(hosts))


def test_a_location_without_the_property_is_named():
    query = LocationQuery(property="db_host", label_property="store_id")
    bergen, oslo = members_from(
        query, {"bergen": {"store_id": "2"}, "oslo": {"db_host": "db1", "store_id": "1"}}
    )
    assert (oslo.label, oslo.member.host, oslo.error) == ("1", "db1", None)
    assert (bergen.label, bergen.error.code) == ("2", "property_missing")
    assert "'bergen' has no property 'db_host'" in bergen.error.detail


MIXED = LocationQuery(
    property="host",
    port_property="port",
    database_property="db",
    schema_property="schema",
    connection_property="connection",
)
OSLO = {"host": "db1", "port": "5433", "db": "shop"}
FLEET = {
    "oslo": OSLO,
    "t1": OSLO | {"schema": "t1", "region": "north"},
    "t2": OSLO | {"schema": "t2"},
    "rome": {"connection": "maria", "region": "south"},
}


def test_a_mixed_fleet_is_labelled_by_location_and_tagged_with_its_properties():
    oslo, t1, t2, rome = (each.member for each in members_from(MIXED, FLEET))
    assert (oslo.label, oslo.host, oslo.port, oslo.database) == ("oslo", "db1", 5433, "shop")
    assert [each.schema_name for each in (oslo, t1, t2)] == [None, "t1", "t2"]
    assert (rome.connection, rome.host, rome.tags) == ("maria", None, FLEET["rome"])
    assert [each.label for each in members_from(MIXED, FLEET, {"region": "south"})] == ["rome"]


@pytest.mark.parametrize(
    ("properties", "code", "cause"),
    [
        ({"host": "db2", "port": "1"}, "property_missing", "no property 'db'"),
        (OSLO | {"host": "db2", "shema": "t3"}, "property_missing", "It has 'shema'"),
        ({"connection": "maria", "DB": "x"}, "property_missing", "It has 'DB'"),
        (OSLO | {"port": "http"}, "invalid_member", "'port' of the location 'new'"),
        ({"connection": "Not a name"}, "invalid_member", "'connection' of the location 'new'"),
        (OSLO | {"schema": "t2"}, "duplicate_host", "'t2' and 'new'"),
    ],
)
def test_an_unusable_location_fails_alone(properties, code, cause):
    *others, new = members_from(MIXED, FLEET | {"new": properties})
    assert not any(each.error for each in others)
    assert (new.label, new.member, new.error.code) == ("new", None, code)
    assert cause in new.error.detail


def test_a_property_that_no_location_has_fails_every_member():
    query = LocationQuery(property="host", schema_property="tenant")
    (oslo,) = members_from(query, {"oslo": OSLO})
    assert "no property 'tenant'. No location has" in oslo.error.detail


def test_locations_must_supply_some_part_of_an_address():
    with pytest.raises(ValueError, match="Give `property`"):
        LocationQuery(label_property="id")
