"""Sources within sources, and members' connections: saving, deleting, applying and the limits."""

import pytest

from tests.support.api import refused, succeeded


def query_on(connection, **fields):
    return {"connection": connection, "query": "select 1", **fields}


def join_of(*inputs):
    return {"inputs": {f"t{n}": each for n, each in enumerate(inputs)}, "query": "select 1"}


def apply(admin, definitions, **options):
    return admin.post("/v1/definitions", json={"definitions": definitions, **options})


@pytest.fixture
def suite(scratch_headrace):
    return scratch_headrace


def test_a_copy_is_replaced_at_any_depth_and_a_name_is_kept(admin, connect, name):
    shops, out = connect(), connect(type="tidepool", url="http://127.0.0.1:9")
    original = admin.save(f"library/sources/{name}", query_on(shops)) | {"name": None}
    copy = {"copy_of": f"library/{name}"}
    nested = join_of(query_on(shops, collection={"source": copy}), f"library/{name}")
    pipeline = {
        "input": {"type": "source", "source": nested, "mode": "snapshot"},
        "output": {"type": "tidepool", "connection": out, "table": "t"},
        "paused": True,
    }
    for saved in (
        admin.save(f"library/sources/{name}-2", nested),
        admin.save(f"library/collections/{name}", {"source": nested})["source"],
        admin.save(f"checks/{name}", {"sources": {"a": nested}})["sources"]["a"],
        admin.save(f"pipelines/{name}", pipeline)["input"]["source"],
    ):
        assert saved["inputs"]["t0"]["collection"]["source"] == original
        assert saved["inputs"]["t1"] == f"library/{name}"
    succeeded(admin.delete(f"/v1/pipelines/{name}", params={"force": True}))


def test_what_a_nested_source_or_a_member_names_must_exist_and_stays(admin, connect, name):
    shops, path = connect(), f"/v1/library/sources/{name}"
    fleet = query_on(shops, collection={"hosts": ["a", {"connection": name}]})
    other = query_on(shops, queries={"mariadb": f"select {{{{ vars.{name} }}}}"})
    source = join_of(f"library/{name}-input", fleet, other)
    refused(admin.put(path, json=join_of(fleet)), 404)
    problem = refused(admin.put(path, json=source), 422)
    assert (problem["code"], problem["errors"][0]["field"]) == ("unknown_reference", "inputs.t0")

    used = {
        f"connections/{name}": {"type": "mariadb", "host": "127.0.0.1"},
        f"library/sources/{name}-input": query_on(shops),
        f"library/variables/{name}": {"type": "integer", "value": 1},
    }
    for each, body in used.items():
        admin.save(each, body)
    succeeded(admin.put(path, json=source))
    for each in used:
        assert f"the source '{name}'" in refused(admin.delete(f"/v1/{each}"), 409)["detail"]


def test_queries_are_by_connection_type(admin, connect, name):
    source = query_on(connect(), queries={"maria": "select 2"})
    problem = refused(admin.put(f"/v1/library/sources/{name}", json=source), 422)
    assert "Did you mean 'mariadb'?" in problem["detail"]


def test_a_circle_is_refused_and_named(admin, connect, name):
    shops = connect()
    admin.save(f"library/sources/{name}", query_on(shops))
    admin.save(f"library/collections/{name}", {"source": f"library/{name}"})
    for source in (join_of(f"library/{name}"), query_on(shops, collection={"library": name})):
        problem = refused(admin.put(f"/v1/library/sources/{name}", json=source), 422)
        assert problem["code"] == "circular_reference"
    assert f"uses the collection '{name}', which uses the source '{name}'" in problem["detail"]

    new = {f"{name}-a": join_of(f"library/{name}-b"), f"{name}-b": join_of(f"library/{name}-a")}
    assert refused(apply(admin, {"library/sources": new}), 422)["code"] == "circular_reference"


def test_nesting_is_limited_however_it_is_written(admin, connect, name):
    def refusals(source):
        replies = (
            admin.put(f"/v1/library/sources/{name}", json=source),
            admin.post("/v1/runs", json={"source": source}),
        )
        return [refused(reply, 422)["detail"] for reply in replies]

    deep = query_on(connect())
    wide = join_of(*[deep] * 10)
    for _ in range(4):
        deep = join_of(deep)
    for label, source in (("deep", deep), ("wide", wide)):
        admin.save(f"library/sources/{name}-{label}", source)
    for label, source, count, limit in (("deep", deep, 1, "5 deep"), ("wide", wide, 10, "100 so")):
        reference = f"library/{name}-{label}"
        for nested in (source, reference, {"copy_of": reference}):
            assert all(
                f"more than {limit}" in each for each in refusals(join_of(*[nested] * count))
            )


def test_an_edit_that_takes_its_followers_past_a_limit_fails_their_runs(admin, connect, name):
    leaf = query_on(connect())
    admin.save(f"library/sources/{name}", leaf)
    admin.save(f"library/sources/{name}-top", join_of(*[f"library/{name}"] * 20))
    admin.save(f"library/sources/{name}", join_of(*[leaf] * 20))
    reply = admin.post("/v1/runs", json={"source": f"library/{name}-top"})
    assert "more than 100 sources" in refused(reply, 422)["detail"]


def test_apply_saves_and_prunes_the_library_in_any_order(empty_headrace):
    admin = empty_headrace.admin
    definitions = {
        "connections": {"shops": {"type": "postgres", "host": "127.0.0.1"}},
        "library/collections": {"all": {"source": "library/z-list"}},
        "library/sources": {
            "a-join": join_of({"copy_of": "library/b-fleet"}, "library/b-fleet"),
            "b-fleet": query_on("shops", collection={"library": "all"}),
            "z-list": query_on("shops"),
        },
    }

    def actions(definitions, **options):
        changes = succeeded(apply(admin, definitions, **options))["changes"]
        return [each["action"] for each in changes]

    assert actions(definitions) == ["create"] * 5
    assert actions(admin.read("definitions")["definitions"]).count("update") == 0

    # Saved one at a time in this order, the first would close a circle through the stored `all`.
    turned = {"z-list": join_of("library/b-fleet"), "b-fleet": query_on("shops")}
    assert actions({"library/sources": turned}) == ["update"] * 2
    assert actions({kind: {} for kind in definitions}, prune=True) == ["delete"] * 5


def test_apply_reports_a_cause_and_not_its_consequences(admin, connect, name):
    sources = {f"{name}-a": join_of(f"library/{name}"), name: query_on(connect(), max_rows=0)}
    (error,) = refused(apply(admin, {"library/sources": sources}), 422)["errors"]
    assert error["field"] == f"definitions.library/sources.{name}.max_rows"


def test_a_schedules_values_reach_the_parameters_of_inputs(admin, connect, name):
    with_day = query_on(connect(), parameters={"day": {"type": "date"}})
    admin.save(f"library/sources/{name}", with_day)

    def save(nested, values):
        schedule = {"cron": "0 6 29 2 *", "values": values}
        check = {"sources": {"a": join_of(nested)}, "schedule": schedule}
        return admin.put(f"/v1/checks/{name}", json=check)

    for nested in (with_day, {"copy_of": f"library/{name}"}):
        assert "needs 'day'" in refused(save(nested, {}), 422)["detail"]
        assert "has 'dya'" in refused(save(nested, {"dya": "today"}), 422)["detail"]
        succeeded(save(nested, {"day": "today"}))
    succeeded(save(f"library/{name}", {"day": "today"}))
    succeeded(admin.delete(f"/v1/checks/{name}"))
