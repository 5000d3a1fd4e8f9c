import pytest

from headrace_cli.demo.tidepool_stand_in import TidepoolStandIn
from tests.ingest_writer.mock_source import mock_source
from tests.ingest_writer.pipelines import Pipeline
from tests.ingest_writer.shops import Shops
from tests.ingest_writer.warehouse import warehouse_in
from tests.support.ports import free_port


@pytest.fixture
def pipeline(headrace, tidepool, name):
    """An unsaved pipeline into this test's stand-in, which has the table `orders`."""
    with Pipeline(headrace.admin, tidepool, name) as made:
        yield made


@pytest.fixture
def other_pipeline(headrace, name):
    with (
        TidepoolStandIn(free_port()) as tidepool,
        Pipeline(headrace.admin, tidepool, f"{name}-2") as made,
    ):
        yield made


@pytest.fixture
def warehouse(postgres):
    with warehouse_in(postgres) as made:
        yield made


@pytest.fixture
def shops(headrace):
    return Shops(headrace)


@pytest.fixture
async def source(tmp_path):
    async with mock_source(tmp_path) as made:
        yield made
