"""A Headrace of these tests' own: on PostgreSQL, and with limits that are quick to reach."""

import pytest

from tests.support.headrace import SHORT_LEASE_SECONDS, Headrace


@pytest.fixture(scope="package")
def own_state(postgres):
    return postgres.create_database()


@pytest.fixture(scope="package")
def headrace(own_state):
    with Headrace(
        DATABASE_URL=own_state.url,
        LEASE_SECONDS=SHORT_LEASE_SECONDS,
        PIPELINE_SESSION_SECONDS=3,
        MAX_BATCH_MB=0.1,
        MAX_OUTBOX_MB=0.5,
        MAX_BODY_MB=1,
        MAX_DEAD_LETTER_ROWS=5,
        MAX_PREVIEW_MESSAGES=10,
    ) as own:
        yield own
