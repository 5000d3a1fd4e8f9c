"""One Chromium, and a Headrace of its own with one of everything, all named `shop`."""

import shutil
import sqlite3
from contextlib import ExitStack, closing
from dataclasses import dataclass

import pytest
from playwright.sync_api import expect, sync_playwright

from headrace_cli.demo.tidepool_stand_in import TidepoolStandIn
from headrace_gateway.api.console import BUILT
from tests.console.visit import AXE, PATIENCE_MS, Visit
from tests.support.furnishing import Furnishing, furnish
from tests.support.headrace import Headrace
from tests.support.ports import free_port

SALES = {"oslo": [("a-1", 2, "paid"), ("b-2", 1, "void")], "bergen": [("a-1", 5, "paid")]}


@dataclass(frozen=True)
class World:
    headrace: Headrace
    tidepool: TidepoolStandIn
    shop: Furnishing

    @property
    def admin(self):
        return self.headrace.admin

    def open_store(self, store, sales):
        file = self.headrace.files_dir / f"{store}.db"
        with closing(sqlite3.connect(file)) as database, database:
            database.execute("create table sales (sku text, qty integer, status text)")
            database.executemany("insert into sales values (?, ?, ?)", sales)


# Not for the session: Playwright keeps an event loop running, which async tests cannot share.
@pytest.fixture(scope="package")
def browser():
    # The full browser takes a second more of CPU for each test, to build a window.
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if not (chromium and AXE.exists() and BUILT.exists()):
        pytest.skip("The console's tests need `chromium` on the PATH, and `make console`.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="package")
def world(apache_kafka):
    with Headrace() as headrace, TidepoolStandIn(free_port()) as tidepool:
        world = World(headrace, tidepool, furnish(headrace, apache_kafka, tidepool, "shop"))
        add_a_fleet(world)
        yield world


def add_a_fleet(world):
    for store, sales in SALES.items():
        world.open_store(store, sales)
    stores = {"type": "sqlite", "path": "oslo.db", "allowed_hosts": ["*.db"]}
    groups = {"shop-analysts": "query", "shop-viewers": "view"}
    world.admin.save("connections/stores", {**stores, "groups": groups})
    world.admin.save(
        "library/sources/sales",
        {
            "connection": "stores",
            "query": "select * from sales where qty >= {{ least }}",
            "parameters": {"least": {"type": "integer", "default": 1}},
            "collection": {"hosts": ["oslo.db", "bergen.db", "closed.db"]},
            "filters": [{"exclude": {"column": "status", "op": "eq", "value": "void"}}],
        },
    )


@pytest.fixture
def visit(world, browser):
    """Opens a page as a user. Any error in the browser's console fails the test."""
    visits = []
    with ExitStack() as contexts:

        def open_page(path, user=world.admin, **options):
            context = contexts.enter_context(browser.new_context(locale="en-GB", **options))
            visits.append(Visit(context.new_page(), world.headrace.url, user.token, path))
            return visits[-1]

        yield open_page
    assert [error for each in visits for error in each.errors] == []
