"""What admins set up: connections and people."""

import socket

import pytest
from playwright.sync_api import expect

from tests.query_runner.drivers.local_api import LocalApi
from tests.support.api import Api
from tests.support.servers.sshd import Sshd


def test_a_file_is_uploaded_and_its_connection_tested_before_it_is_saved(visit, world):
    user = visit("/files")
    file = {"name": "på lager #1.csv", "mimeType": "text/csv", "buffer": b"sku\nA-1\n"}
    user.main.locator("input[type=file]").set_input_files(file)
    user.sees(file["name"])

    user.go("/new/connections/csv")
    user.field("Path").fill("absent.csv")
    user.press("Test connection")
    expect(user.main.get_by_role("alert")).to_be_visible()
    user.field("Path").fill(file["name"])
    user.press("Test connection")
    expect(user.main.locator(".notice.good")).to_be_visible()
    user.field("Name").fill("stock")
    user.field("shop-viewers").select_option("view")
    user.save()
    assert world.shop.viewer.read("me")["connections"]["stock"] == "view"

    user.press("Delete")
    user.sees("Where data lives")
    assert world.admin.get("/v1/connections/stock").status_code == 404


@pytest.fixture
def erp(world):
    """A connection with a password, to a port that this test holds and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        host, port = held.getsockname()
        body = {"type": "postgres", "host": host, "port": port, "user": "ro", "password": "unseen"}
        yield world.admin.save("connections/erp", body)
        world.admin.delete("/v1/connections/erp")


def test_a_secret_is_kept_until_it_is_cleared_and_a_refusal_stands_by_its_field(visit, world, erp):
    user = visit("/connections/erp")
    user.expect_refusal(422)
    user.field("Port").fill("70000")
    user.press("Save")
    expect(user.main.locator(".field", has_text="Port").locator(".fault")).to_contain_text("65,535")
    user.field("Port").fill(str(erp["port"]))
    user.field("Database").fill("books")
    user.save()
    assert world.admin.read("connections/erp")["secrets_set"] == ["password"]
    user.press("Clear")
    user.save()
    assert world.admin.read("connections/erp")["secrets_set"] == []


def test_a_header_is_added_replaced_and_cleared_while_the_others_are_kept(visit, world):
    with LocalApi() as api:
        headers = {"X-Kept": "kept", "X-Replaced": "old", "X-Cleared": "old"}
        world.admin.save("connections/api", {"type": "rest", "url": api.url, "headers": headers})
        user = visit("/connections/api")
        user.field("X-Replaced").fill("new")
        user.main.locator(".field", has_text="X-Cleared").get_by_role("button").click()
        user.press("Add header")
        user.field("Name").press_sequentially("X-Kept-Too")
        user.field("Value").fill("added")
        user.save()
        expect(user.field("X-Kept-Too")).to_have_value("")
        world.admin.post("/v1/probes", json={"connection": "api"})
    sent = {name: value for name, value in api.asked[-1].headers.items() if name.startswith("x-")}
    assert sent == {"x-kept": "kept", "x-replaced": "new", "x-kept-too": "added"}
    world.admin.delete("/v1/connections/api")


def test_a_new_user_gets_a_token_that_works_until_it_is_revoked(visit, world):
    user = visit("/new/users")
    user.field("Name").fill("reporter")
    user.field("Groups").fill("shop-viewers")
    user.page.keyboard.press("Enter")
    user.save()
    user.press("New token")
    with Api(world.headrace.url, user.main.locator(".secret").inner_text()) as reporter:
        assert reporter.read("me")["groups"] == ["shop-viewers"]
    user.press("Revoke")
    user.sees("No tokens")


def test_every_driver_has_a_form_or_says_why_it_is_out_of_reach(visit, world):
    drivers = world.admin.read("drivers")["items"]
    user = visit("/new/connections")
    out_of_reach = [driver for driver in drivers if not driver["available"]]
    expect(user.main.locator(".unavailable")).to_have_count(len(out_of_reach))
    user.sees(out_of_reach[0]["reason"].replace("`", ""))
    for driver in drivers:
        if driver["available"]:
            user.go(f"/new/connections/{driver['type']}")
            user.sees(f"About {driver['name']}")


def test_a_bastions_key_is_confirmed_and_the_connection_paused(visit, world):
    with Sshd() as sshd, LocalApi() as api:
        api.routes["/"] = []
        user = visit("/new/connections/rest")
        user.field("Name").fill("behind")
        user.field("URL").fill(api.url)
        user.press("Add SSH tunnel")
        for label, text in ("Host", sshd.host), ("Port", sshd.port), ("User", sshd.user):
            user.field(label).fill(str(text))
        user.field("Private key").fill(sshd.private_key)
        user.press("Test connection")
        user.sees("Is this the bastion's key?", "SHA256:")
        user.press("Trust this key")
        user.press("Test connection")
        expect(user.main.locator(".notice.good")).to_be_visible()
    user.field("Paused").fill("Moving racks")
    user.save()
    user.sees("Paused. Moving racks")
    saved = world.admin.read("connections/behind")
    assert saved["ssh"]["host_key"].split() == sshd.host_key.split()[:2]
    assert saved["secrets_set"] == ["ssh.private_key"]
    user.press("Delete")
    user.sees("Where data lives")
