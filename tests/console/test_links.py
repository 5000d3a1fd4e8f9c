import os
import subprocess

from playwright.sync_api import expect

from tests.support.api import Api, refused


def test_a_token_is_limited_to_the_chosen_scopes_and_cannot_sign_in(visit, world, name):
    world.admin.save(f"users/{name}", {"groups": ["shop-viewers"]})
    admin = visit(f"/users/{name}")
    admin.field("A new token may").select_option("limited")
    admin.press("New token")
    admin.sees("Add a scope", "No tokens")

    admin.field("Scopes").fill("library/sales")
    admin.press("New token")
    token = admin.main.locator(".secret").inner_text()
    expect(admin.main.get_by_role("cell", name="library/sales", exact=True)).to_be_visible()
    assert admin.serious_findings() == []
    with Api(world.headrace.url, token) as scoped:
        assert len(scoped.read("library/sources/sales/rows", allow_incomplete=True)["rows"]) == 2
        refused(scoped.get("/v1/library/sources/shop/rows"), 403)

    stranger = visit("/", world.headrace.anonymous)
    stranger.expect_refusal(403)
    stranger.field("Token").fill(token)
    stranger.press("Sign in")
    stranger.sees("This token is limited to library/sales. To sign in to the console")


def test_the_copied_command_returns_the_rows_for_the_typed_values(visit, world, name):
    parameters = {"note": {}, "skus": {"list": True}}
    query = "select {{ note }} as note, count(*) as n from sales where sku in ({{ skus }})"
    source = {"connection": "stores", "query": query, "parameters": parameters}
    world.admin.save(f"library/sources/{name}", source)
    viewer = world.shop.viewer
    clipboard = ["clipboard-read", "clipboard-write"]
    user = visit(f"/library/sources/{name}", viewer, permissions=clipboard)
    user.field("note").fill("it's ø & $(true) + #1")
    user.field("skus").fill("a-1, b-2")
    user.field("Run in time zone").select_option("Europe/Oslo")
    user.press("Link")
    dialog = user.page.get_by_role("dialog")
    dialog.get_by_label("Format").select_option("ndjson")
    dialog.get_by_label("Allow an incomplete result").check()
    options = "format=ndjson&max_age_seconds=60&allow_incomplete=true&time_zone=Europe%2FOslo&"
    expect(dialog).to_contain_text(f"{world.headrace.url}/v1/library/sources/{name}/rows?{options}")
    assert user.serious_findings() == []

    user.press("Copy the command")
    expect(dialog).to_contain_text("Copied.")
    command = user.page.evaluate("navigator.clipboard.readText()")
    environment = {"PATH": os.environ["PATH"], "HEADRACE_TOKEN": viewer.token}
    rows = subprocess.check_output(["sh", "-c", command], env=environment, encoding="utf-8")
    assert rows == '{"note":"it\'s ø & $(true) + #1","n":2}\n'
