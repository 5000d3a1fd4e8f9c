"""Forms mean what was typed, keep it, and say what is wrong in their own words."""

import re
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.console.visit import OUTAGE, Visit
from tests.support.headrace import unique_name

SALES = "select sku, status from sales"


def saved_source(world, query=SALES, **fields):
    path = f"library/sources/{unique_name()}"
    world.admin.save(path, {"connection": "stores", "query": query, **fields})
    return f"/{path}"


def is_refused(user: Visit, fault):
    user.press("Run")
    expect(user.main.locator(".fault")).to_contain_text([fault])


def test_a_filters_text_is_read_anew_when_its_operation_changes(visit, world):
    keep = {"keep": {"column": "status", "op": "eq", "value": "paid"}}
    user = visit(saved_source(world, filters=[keep]))
    user.tab("Filters")
    user.field("Value").fill("paid, void")
    user.field("Operation").select_option(label="in")
    user.press("Run")
    user.sees_cells("a-1", "paid", "b-2", "void")

    user.field("Operation").select_option(label="=")
    expect(user.field("Value")).to_have_value("paid, void")
    is_refused(user, "This takes one value.")
    user.field("Operation").select_option(label="is_null")
    user.field("Operation").select_option(label="in")
    expect(user.field("Value")).to_have_value("paid, void")
    user.field("Value").fill("void")
    user.field("Operation").select_option(label="=")
    user.press("Run")
    user.sees_cells("b-2", "void")


def test_a_comma_in_a_number_is_an_error_and_a_space_is_blank(visit, world):
    parameters = {
        "sizes": {"type": "decimal", "list": True, "default": [2]},
        "state": {"default": "paid, void"},
        "only": {"allowed": ["a-1", "b-2"], "default": None},
    }
    query = """select sku, qty from sales where qty in ({{ sizes }}) and status in ({{ state }})
        and sku = coalesce({{ only }}, sku)"""
    user = visit(saved_source(world, query, parameters=parameters))
    user.tab("Parameters")
    user.main.get_by_label("List", exact=True).nth(1).check()
    user.field("sizes").fill("1,500")
    is_refused(user, "Is 1,500 one number? Then type 1500. For a list, type 1, 500.")
    user.press("Link")
    expect(user.field("sizes")).to_be_focused()
    expect(user.page.get_by_role("dialog")).to_have_count(0)
    user.field("sizes").fill(" ")
    user.field("only").select_option("b-2")
    user.field("only").select_option("")
    user.press("Run")
    user.sees_cells("a-1", "2")

    user.tab("Filters")
    user.press("Add filter")
    user.field("Column").fill("qty")
    user.field("Value").fill("1,500")
    user.press("Run")
    expect(user.main.get_by_role("alert")).to_contain_text("Filter 1: The value '1,500' is not")
    user.field("Value").fill("`1`")
    user.press("Run")
    expect(user.main.get_by_role("alert")).to_contain_text("The value '`1`' is not")

    name = unique_name()
    user.go("/new/library/variables")
    user.field("Name").fill(name)
    user.field("Type").select_option(label="decimal")
    user.field("Value").fill("1,500")
    user.press("Save")
    user.sees("Is 1,500 one number?")
    user.field("Value").fill("1500.50")
    user.save()
    assert world.admin.read(f"library/variables/{name}")["value"] == "1500.50"


def test_a_step_keeps_what_was_typed_and_no_entry_is_left_blank(visit, world):
    step = {"op": "map", "column": "status", "values": {"paid": "yes"}}
    user = visit(saved_source(world, normalise=[step]))
    user.tab("Normalise")
    user.press("Add value")
    is_refused(user, "Fill this in, or remove the value.")
    user.field("For").fill("void")
    is_refused(user, 'For empty text type "", and for no value type null.')
    user.field("Value").fill("no")

    user.field("Operation").select_option("pad")
    user.field("Length").fill("1O")
    user.field("Operation").select_option("select")
    expect(user.field("Operation")).to_have_value("pad")
    user.field("Length").fill("10")
    user.field("Operation").select_option("select")
    user.field("Columns").press_sequentially("status, sku")
    user.field("Columns").press("Control+Enter")
    user.sees_cells("paid", "a-1", "void", "b-2")

    user.tab("Filters")
    user.tab("Normalise")
    user.field("Operation").select_option("pad")
    expect(user.field("Length")).to_have_value("10")
    user.field("Operation").select_option("map")
    user.press("Run")
    user.sees_cells("a-1", "yes", "b-2", "no")


def test_each_kind_of_a_saved_collection_keeps_what_was_typed(visit, world):
    path = f"library/collections/{unique_name()}"
    world.admin.save(path, {"hosts": ["oslo.db"], "where": {"region": "east"}})
    user = visit(f"/{path}")
    user.field("Hosts").fill("oslo.db\nbergen.db")
    user.field("Equals").fill("west")
    user.field("From a query").check()
    user.field("SQL").fill("select 'oslo.db' as host")
    user.field("Own list").check()
    expect(user.field("Hosts")).to_have_value("oslo.db\nbergen.db")
    user.field("From a query").check()
    expect(user.field("SQL")).to_have_text("select 'oslo.db' as host")
    user.save()
    assert user.questions == ["The query replaces the saved list of 1 host.\n\nSave anyway?"]
    assert world.admin.read(path)["where"] == {"region": "west"}

    members = {"hosts": [{"host": "oslo.db", "port": 1}], "where": {"region": "east"}}
    user.go(saved_source(world, collection=members))
    user.tab("Collection")
    user.field("Port").fill("54x")
    user.field("One host").click()
    expect(user.field("Port")).to_have_value("54x")
    user.field("Port").fill("54")
    user.field("Locations").check()
    user.field("Label property").fill("city")
    user.field("One host").check()
    user.tab("Filters")
    user.tab("Collection")
    user.field("Own list").check()
    expect(user.field("Port")).to_have_value("54")
    expect(user.field("Equals")).to_have_value("east")
    user.field("Locations").check()
    expect(user.field("Label property")).to_have_value("city")


def test_the_outcome_of_a_test_goes_with_what_was_tested(visit, world):
    path = f"connections/{unique_name()}"
    world.admin.save(path, {"type": "sqlite", "path": "closed.db"})
    user = visit(f"/{path}")
    connected = user.main.locator(".notice.good")
    user.field("Path").fill("oslo.db")
    user.press("Test connection")
    expect(connected).to_be_visible()
    user.press("Discard")
    expect(connected).to_have_count(0)

    user.go(saved_source(world, collection={"hosts": ["oslo.db"]}))
    user.tab("Collection")
    user.press("Test hosts")
    expect(connected).to_be_visible()
    user.field("Hosts").fill("bergen.db")
    expect(connected).to_have_count(0)

    held = []
    user.page.route("**/v1/probes", lambda route: held.append(route), times=1)
    with user.page.expect_request("**/v1/probes"):
        user.press("Test hosts")
    user.sees("Testing…")
    user.press("Discard")
    expect(user.main).not_to_contain_text("Testing…")
    with user.page.expect_event("requestfinished", lambda request: "probes" in request.url):
        held[0].continue_()
    user.press("Give ports, schemas, connections or tags")
    expect(user.field("Port")).to_be_visible()
    expect(connected).to_have_count(0)


def test_a_list_that_fails_to_load_shows_its_error(visit, world):
    path = f"connections/{unique_name()}"
    groups = {"shop-viewers": "view"}
    world.admin.save(path, {"type": "sqlite", "path": "oslo.db", "groups": groups})
    user = visit("/query")
    user.mock_outage(re.compile(r"/v1/(groups|users|library/collections)\?"))
    user.go("/groups/shop-viewers")
    user.sees(f"The users could not be loaded. {OUTAGE}")
    expect(user.main).not_to_contain_text("None")
    user.go("/drift/stores")
    user.sees(f"The choices could not be loaded. {OUTAGE}")

    user.go(f"/{path}")
    user.sees(f"The groups could not be loaded. {OUTAGE}")
    expect(user.main).not_to_contain_text("there are none yet")
    expect(user.field("shop-viewers")).to_have_value("view")
    user.field("Allowed hosts").fill("*.db")
    user.save()
    saved = world.admin.read(path)
    assert (saved["groups"], saved["allowed_hosts"]) == (groups, ["*.db"])


def test_columns_are_completed_and_quoted_where_they_need_it(visit, world):
    name = unique_name()
    with closing(sqlite3.connect(world.headrace.files_dir / f"{name}.db")) as database:
        database.executescript(
            """create table prices as select 'a' as article, 2 as "Unit Price", 3 as "group";
            create table stock (artless text)"""
        )
    world.admin.save(f"connections/{name}", {"type": "sqlite", "path": f"{name}.db"})
    user = visit(saved_source(world, "select  from prices", connection=name))
    user.sees("Completing from 2 tables")

    def complete(typed, column):
        user.page.keyboard.type(typed)
        offered = user.page.locator("li:has(.cm-completionIcon-property)")
        expect(offered).to_contain_text([column])
        expect(offered).to_have_count(1)
        offered.click()

    for key in ["Control+Home", "Control+ArrowRight", "ArrowRight"]:
        user.field("SQL").press(key)
    complete("art", "article")
    complete(", Unit", "Unit Price")
    complete(", prices.gro", "group")
    expect(user.field("SQL")).to_have_text(
        'select article, "Unit Price", prices."group" from prices'
    )
    user.press("Run")
    user.sees_cells("a", "2", "3")

    user.tab("Summarise")
    user.field("Summarise SQL").click()
    complete("from data select gro", "group")
    user.press("Run")
    user.sees_cells("3")


def test_a_card_keeps_its_place_when_renamed_and_takes_its_trial_when_removed(visit, world):
    path = f"checks/{unique_name()}"
    source = {"connection": "stores", "query": SALES}
    world.admin.save(
        path, {"sources": {"old": source, "new": source}, "compare": {"keys": ["sku"]}}
    )
    user = visit(f"/{path}/definition")
    first = user.main.get_by_label("Source name").first
    for name in ("2026-db", "2026"):
        user.field("Source name").select_text()
        user.page.keyboard.type(name)
        expect(first).to_have_value("old")
        user.save()
        assert list(world.admin.read(path)["sources"]) == ["old", name]
    user.page.reload()
    first.fill("older")
    user.save()
    assert list(world.admin.read(path)["sources"]) == ["older", "2026"]

    user.press("Try it alone")
    user.press("Run")
    user.sees("2 rows")
    user.press("Remove older")
    expect(first).to_have_value("2026")
    assert user.main.get_by_role("region", name="Result").count() == 0  # it was the other's


def test_errors_use_the_screens_words_and_go_when_their_field_is_edited(visit, world):
    user = visit(saved_source(world, collection={"hosts": ["oslo.db", "oslo.txt"]}))
    user.expect_refusal(422)
    user.press("Run")
    user.tab("Hosts")
    user.sees("does not match the connection's “Allowed hosts”")
    user.tab("Normalise")
    user.press("Add step")
    user.press("Save")
    fill_in = "Fill this in, with up to 1,024 characters."
    alert = user.main.get_by_role("alert").first
    step = "Normalise › Step 1 ›"
    expect(alert).to_have_text(f"{step} Column: {fill_in} {step} To: {fill_in}")
    user.field("Column").fill("sku")
    expect(alert).to_have_text(f"{step} To: {fill_in}")
    expect(user.main.locator(".fault")).to_have_text([fill_in])
    user.press("Remove step 1")

    user.main.get_by_role("tab", name="Query").first.click()
    user.replace_sql("SQL", 'select sales."`max_rows`" from sales')
    user.press("Run")
    user.sees("no such column: sales.`max_rows`")

    user.go("/new/users")
    user.field("Name").fill("a/b")
    user.press("Save")
    expect(alert).to_have_text("A name takes only lower-case letters, digits, - and _.")
    user.field("Name").fill(unique_name())
    user.field("Groups").fill("nobody")
    user.press("Save")
    expect(alert).to_have_text("Groups: There is no group named 'nobody'. Create it first.")


def test_a_connection_says_what_its_save_would_discard(visit, world):
    path = f"connections/{unique_name()}"
    logins = {"s1": {"password": "one"}, "s2": {"password": "two"}}
    database = {"type": "postgres", "host": "127.0.0.1", "database": "d", "user": "u"}
    world.admin.save(path, database | {"password": "secret", "logins": logins})
    user = visit(f"/{path}")
    user.press("Clear")
    user.press("Remove the login of s2")
    assert user.refuses("Save") == (
        "This deletes the login of s2.\n\nThis deletes the saved secret 'password'.\n\nSave anyway?"
    )
    assert len(world.admin.read(path)["secrets_set"]) == 3
    user.press("Discard")

    user.go(f"/connections/{world.admin.read('streams/shop')['connection']}")
    user.sees("streams/shop")
    user.field("Bootstrap servers").fill("127.0.0.1:1")
    question = user.refuses("Save")
    assert re.search("empties the windows of this connection's streams: .*shop", question)
