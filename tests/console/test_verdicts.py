"""A verdict says which check it is of and what it compared, and follows new runs."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.api import succeeded

BY_ID = {"keys": ["id"], "values": "all"}
BEFORE = "from before the change"


def rows(values, columns="id, qty"):
    return {"connection": "shop", "query": f"select * from (values {values}) t({columns})"}


class Check:
    def __init__(self, api, name):
        self.api, self.name, self.page = api, name, f"/checks/{name}"

    def save(self, a, b, **fields):
        self.api.save(f"checks/{self.name}", {"sources": {"a": a, "b": b}, **fields})

    def run(self, **values):
        return succeeded(self.api.post("/v1/runs", json={"check": self.name, "values": values}))

    def accept(self, **key):
        return succeeded(self.api.post(f"/v1/checks/{self.name}/accepted", json={"key": key}))

    def accepted(self):
        return self.api.read(f"checks/{self.name}/accepted")["items"]

    def row_in_list(self, user):
        user.go("/checks")
        return user.main.get_by_role("row").filter(has_text=self.name)


@pytest.fixture
def check(world, name):
    yield Check(world.admin, name)
    world.admin.delete(f"/v1/checks/{name}")


def history_of(user, check):
    """The latest run's row, by heading."""
    user.go(f"{check.page}/history")
    user.sees("Started")
    headings = user.main.locator("th").all_text_contents()
    return dict(zip(headings, user.main.locator("tbody tr").first.locator("td").all(), strict=True))


def test_a_verdict_from_before_an_edit_is_marked_everywhere(visit, check):
    check.save(rows("(1, 1)"), rows("(1, 1)"), compare=BY_ID)
    run = check.run()
    user = visit(check.page)
    green = user.main.locator(".verdict.good")
    expect(green).to_contain_text("Match")

    user.go(f"{check.page}/definition")
    user.replace_sql("SQL", "select 1 as id, 2 as qty")
    user.save()
    assert user.questions == []
    for page in check.page, f"/runs/{run['id']}":
        user.go(page)
        user.sees("The check has changed since this run.", BEFORE)
        expect(green).to_have_count(0)
    assert user.serious_findings() == []
    expect(history_of(user, check)["Outcome"]).to_contain_text(BEFORE)
    expect(user.main.locator(".badge.good")).to_have_count(0)
    listed = check.row_in_list(user)
    expect(listed).to_contain_text(BEFORE)
    expect(listed.locator(".good")).to_have_count(0)

    user.go(check.page)
    user.sees(BEFORE)
    user.press("Run")
    expect(user.main.locator(".verdict.bad")).to_contain_text("Mismatch")
    expect(user.main).not_to_contain_text(BEFORE)


def test_the_verdict_follows_others_runs_without_disturbing_the_user(visit, world, check):
    def save(qty, **fields):
        b = rows(f"(1, {qty}), (2, {{{{ n }}}})")
        b["parameters"] = {"n": {"type": "integer", "default": 1}}
        check.save(rows("(1, 1), (2, 1)"), b, compare=BY_ID, **fields)

    save(1)
    user = visit("/library", world.shop.analyst)
    user.go_with_clock(check.page)
    user.sees("It has not run yet")
    check.run()
    user.skip_to_poll()
    user.sees("Match", "1 run since")
    card = user.main.locator(".verdict").element_handle()
    chart = user.main.locator(".bar-chart").element_handle()

    save(2, schedule={"cron": "0 0 29 2 *"})
    check.run()
    user.skip_to_poll()
    user.sees("Mismatch", "2 runs since", "Next run")
    assert all(each.evaluate("element => element.isConnected") for each in (card, chart))

    user.press("Accept")
    user.field("Note").fill("Counted twice")
    check.run()
    user.skip_to_poll()
    user.sees("A newer run by admin has ended")
    expect(user.field("Note")).to_have_value("Counted twice")
    user.page.keyboard.press("Escape")
    expect(user.main.locator(".lead .badge")).to_have_text(["persisting"])
    user.main.get_by_role("link", name="History").click()
    user.main.get_by_role("link", name="Verdict").click()
    user.press("Accept")
    expect(user.field("Note")).to_have_value("Counted twice")
    user.press("Cancel")

    check.accept(id=1)
    user.skip_to_poll()
    user.sees("id = 1", "Acceptances have changed")

    held = []
    user.page.route("**/events", lambda route: held.append(route))
    with user.page.expect_request("**/events"):
        user.press("Run")
    check.run(n=5)
    with user.page.expect_response(re.compile(r"/runs\?check=.*limit=5")):
        user.skip_to_poll()
    expect(user.button("Cancel")).to_be_visible()
    expect(user.main.locator(".verdict")).to_have_count(0)
    held[0].continue_()
    user.sees("A newer run by admin has ended", "1 accepted difference")


def test_runs_and_a_group_follow_what_others_do(visit, world, check):
    world.admin.save(f"groups/{check.name}", {})
    check.save(rows("(1, 1)"), rows("(1, 1)"), compare=BY_ID)
    user = visit("/library")
    user.go_with_clock("/runs")
    user.sees("Started")
    check.run()
    user.skip_to_poll()
    user.sees(f"checks/{check.name}")

    user.go(f"/groups/{check.name}")
    user.sees("Members")
    member = world.headrace.user([check.name])
    user.skip_to_poll()
    user.sees(member.name)


def test_it_says_what_was_and_was_not_compared(visit, check):
    sources = [rows(each, "id, qty, price") for each in ("(1, 1, 5)", "(1, 1, 6)")]
    check.save(*sources, compare={"keys": ["id"]})
    check.run()
    user = visit(check.page)
    user.sees("Keys match", "No values were compared", "Not comparedqty, price")
    user.sees("No key is missing or repeated")
    expect(user.main.locator(".verdict.good")).to_have_count(0)
    expect(history_of(user, check)["Outcome"]).to_have_text("keys matchvalues not compared")

    check.save(*sources, compare={"keys": ["id"], "values": [{"column": "qty"}]})
    check.run()
    expect(check.row_in_list(user)).to_contain_text("match1 column not compared")
    user.go(check.page)
    user.sees("in the columns that were compared", "Not compared: price.")

    check.save(*sources)
    check.run()
    expect(check.row_in_list(user).locator(".badge")).to_have_text(["not compared"])
    expect(history_of(user, check)["Outcome"]).to_have_text("not compared")
    user.go(check.page)
    user.sees("Nothing was compared")


def test_a_duplicate_is_counted_and_only_what_differs_is_red(visit, check):
    check.save(rows("(1, 1), (1, 1)"), rows("(1, 1), (1, 1)"), compare=BY_ID)
    check.run()
    user = visit(check.page)
    red = user.main.locator(".grid .differs")
    expect(red).to_have_text(["duplicate", "2", "2"])
    bar = user.main.locator(".bar-chart a")
    expect(bar).to_have_attribute("aria-label", re.compile("1 new, 1 of them duplicate$"))
    duplicates = history_of(user, check)["Duplicate"]
    expect(duplicates).to_have_text("1")
    expect(duplicates).to_be_in_viewport()

    columns = 'id, net, "net, gross"'
    values = [{"column": "net", "tolerance": 1}, {"column": "net, gross"}]
    a, b = (
        rows("(1, 10, 20), (2, 30, 40), (3, 0, 0)", columns),
        rows("(1, 11, 21), (2, 35, 40)", columns),
    )
    check.save(a, b, compare={"keys": ["id"], "values": values})
    check.run()
    user.go(check.page)
    expect(red).to_have_text(["missing", "0", "different", "20", "21", "different", "30", "35"])


def test_a_save_asks_exactly_when_the_server_would_discard_something(visit, check):
    sources = [rows(each, "id, lot, qty") for each in ("(1, 1, 1)", "(1, 1, 9)")]
    compare = {"keys": ["id"], "values": [{"column": "qty"}]}
    check.save(*sources, compare=compare, keep_differences_days=7)
    user = visit(f"{check.page}/definition")

    def questions_on_saving():
        user.questions.clear()
        user.save()
        return " ".join(user.questions)

    user.field("Aggregate").select_option("sum")
    assert questions_on_saving() == ""  # it has never run
    check.run()
    check.accept(id=1)

    user.field("Tolerance").fill("1")
    user.field("Method").select_option("rows")
    user.field("Days to store differences").fill("8")
    assert questions_on_saving() == ""
    assert len(check.accepted()) == 1

    user.field("Days to store differences").fill("2")
    assert "runs more than 2 days old will be deleted" in questions_on_saving()
    assert len(check.accepted()) == 1

    user.field("Aggregate").select_option("max")
    assert "Changing the compared values starts the check's history again" in user.refuses("Save")
    assert len(check.accepted()) == 1
    user.save()
    assert check.accepted() == []

    user.field("Keys").fill("lot")
    user.page.keyboard.press("Enter")
    user.field("Source name").fill("c")
    assert "the names of the sources and the keys" in questions_on_saving()


def test_a_runs_page_shows_its_steps_as_they_were_and_opens_them(visit, world, name):
    sales = world.admin.read("library/sources/sales") | {
        "name": None,
        "collection": {"hosts": ["oslo.db", "bergen.db"]},
        "normalise": [{"op": "upper", "column": "sku"}],
        "summarise": "select sku, sum(qty) as total from data group by sku",
        "query": "select * from sales where qty >= {{ least }} and sku <> {{ but }}",
        "parameters": {"least": {"type": "integer", "default": 1}, "but": {"default": "a-1"}},
    }
    world.admin.save(f"library/sources/{name}", sales)
    run = world.admin.run(f"library/{name}", values={"least": 3, "but": ""})
    steps = ['upper column: "sku"', 'exclude status = "void"', "sum(qty)", "oslo.db, bergen.db"]
    viewer = visit("/library", world.shop.viewer)
    viewer.go_with_clock(f"/runs/{run['id']}")
    viewer.sees("which has not changed since", *steps)

    world.admin.save(f"library/sources/{name}", sales | {"summarise": "select 'edited' as e"})
    viewer.skip_to_poll()
    viewer.sees("The source has changed since this run.", "only while its saved source")
    expect(viewer.main).not_to_contain_text("edited")

    user = visit(f"/library/sources/{name}", world.shop.analyst)
    user.sees(BEFORE)
    user.go(f"/runs/{run['id']}")
    user.sees("The source has changed since this run.", *steps, "least = 3")
    assert user.serious_findings() == []
    user.main.get_by_role("link", name="Open in Query").click()
    user.press("Run")
    user.sees_cells("A-1", "5")

    user.main.get_by_role("link", name="Link to this run").click()
    user.sees("A query on stores", *steps, "Open in Query")
    world.admin.delete(f"/v1/library/sources/{name}")
