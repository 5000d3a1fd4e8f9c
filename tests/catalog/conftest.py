import pytest

from tests.support.headrace import Headrace, unique_name


@pytest.fixture(scope="package")
def headrace_on_postgres(postgres):
    with Headrace(DATABASE_URL=postgres.create_database().url) as suite:
        yield suite


@pytest.fixture
def headrace_on_sqlite(scratch_headrace):
    return scratch_headrace


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def suite(request):
    """Headrace with its own state in each of the two databases."""
    return request.getfixturevalue(f"headrace_on_{request.param}")


@pytest.fixture
def admin(suite):
    return suite.admin


@pytest.fixture
def connect(admin):
    """Saves a connection, which nothing here dials, with its groups. Gives its name."""

    def save(groups=None, **fields):
        for group in groups or {}:
            admin.save(f"groups/{group}", {})
        body = fields if "type" in fields else {"type": "postgres", "host": "127.0.0.1", **fields}
        return admin.save(f"connections/{unique_name()}", {**body, "groups": groups or {}})["name"]

    return save
