"""OpenSearch's tests on Elasticsearch, as a user who may only read.

This build of Elasticsearch runs no scripts, so the tests that need one are left to OpenSearch.
"""

from dataclasses import replace

import pytest

from tests.query_runner.drivers import test_opensearch as on_opensearch
from tests.query_runner.drivers.document_runs import reasons
from tests.query_runner.drivers.test_every_driver import *  # noqa: F403
from tests.query_runner.drivers.test_opensearch import (  # noqa: F401
    own_place,
    search,
    test_a_closed_index_is_named,
    test_a_figure_that_a_float_rounds_is_lost,
    test_a_full_grid_may_have_more_cells_and_booleans_add_up,
    test_a_pattern_that_matches_nothing_and_a_shard_that_fails_are_failures,
    test_buckets_are_rows,
    test_buckets_left_out_are_told_of,
    test_dates_follow_a_named_time_zone,
    test_documents_that_were_not_stored_are_lost,
    test_it_scrolls_through_every_hit_and_leaves_no_scroll_open,
    test_no_rows_pass_every_step,
)
from tests.support.servers.elasticsearch import Elasticsearch

pytestmark = pytest.mark.slow

del test_cancel, test_timeout  # noqa: F821 - their slow query is a script


@pytest.fixture(scope="module")
def opensearch():
    with Elasticsearch() as server:
        yield on_opensearch.with_sales(server)


def open_place(fixtures):
    place = on_opensearch.open_place(fixtures)
    return replace(place, faults=place.faults | {"authentication_failed": {"password": "not-it"}})


SUBJECTS = {"elasticsearch": replace(on_opensearch.SUBJECTS["opensearch"], open=open_place)}


def test_an_aggregation_that_misses_unindexed_values_says_so(search, opensearch):  # noqa: F811
    """By default, a text's `keyword` field leaves out what is over 256 characters long."""
    opensearch.load("notes", [{"text": "a", "n": 1}, {"text": "b" * 300, "n": 2}])
    texts = {"aggs": {"text": {"terms": {"field": "text.keyword"}}}}
    for query, expected in [
        (texts, ["values_lost"]),
        (texts | {"query": {"term": {"n": 1}}}, []),
        ({"aggs": {"n": {"sum": {"field": "n"}}}}, []),
    ]:
        assert reasons(search.run({"index": "notes", **query})) == expected


def test_an_error_with_no_root_cause_still_gives_its_reason(search):  # noqa: F811
    same = {"same": {"bucket_script": {"buckets_path": {"x": "_count"}, "script": "params.x"}}}
    query = {"index": "sales", "aggs": {"odd": {"terms": {"field": "odd"}, "aggs": same}}}
    assert "script_lang not supported" in search.error(query)["detail"]
