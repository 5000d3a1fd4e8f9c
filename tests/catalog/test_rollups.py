import pytest

from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name
from tests.support.ports import free_port

COLUMNS = [{"name": "qty", "type": "integer"}, {"name": "sku", "type": "text"}]


@pytest.fixture
def save(admin, connect):
    bus = connect(type="kafka", bootstrap_servers=f"127.0.0.1:{free_port()}")

    def save(column, op, value, columns=COLUMNS):
        measure = {"op": "count", "where": {"column": column, "op": op, "value": value}}
        rollups = {"r": {"measures": {"n": measure}}}
        body = {"connection": bus, "topic": "clicks", "columns": columns, "rollups": rollups}
        return admin.put(f"/v1/streams/{unique_name()}", json=body)

    return save


@pytest.mark.parametrize(
    ("where", "field", "words"),
    [
        (("qty", "eq", "many"), "body", "In the rollup 'r', `where` compares 'qty' with"),
        (("sku", "gt", 5), "body", "In the rollup 'r', `where` compares 'sku' with"),
        (("price", "eq", 5), "body", "the stream has no column 'price'"),
        (("sku", "matches", "("), "rollups.r.measures.n", "RE2"),
        (("sku", "matches", "(", None), "rollups.r.measures.n", "RE2"),
        (("sku", "eq", "{{ sku }}"), "rollups.r.measures.n", "has no parameters"),
        (("sku", "in", ["A", "{{ vars.a-b }}"]), "rollups.r.measures.n", "has no parameters"),
    ],
)
def test_a_where_that_cannot_be_computed_is_refused(save, where, field, words):
    problem = refused(save(*where), 422)
    (error,) = problem["errors"]
    assert (problem["code"], error["field"]) == ("invalid", field)
    assert words in error["message"]


def test_a_where_that_fits_or_whose_columns_are_not_known_yet_is_saved(save):
    succeeded(save("qty", "eq", 5))
    succeeded(save("sku", "matches", "^A"))
    succeeded(save("qty", "eq", "many", None))
