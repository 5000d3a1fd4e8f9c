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
