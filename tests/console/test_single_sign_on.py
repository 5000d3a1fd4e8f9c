"""Single sign-on in the browser, with a real provider."""

import pytest
from playwright.sync_api import expect

from tests.console.visit import Visit
from tests.support.api import succeeded
from tests.support.servers.identity_provider import ADMIN_GROUP, IdentityProvider, SignOnGateway
from tests.support.sessions import signed_in


@pytest.fixture(scope="module")
def site(world):
    provider = IdentityProvider()
    with SignOnGateway(world.headrace, provider) as gateway, provider:
        yield provider, gateway.url


@pytest.fixture
def arrive(browser):
    with browser.new_context() as context:
        visits = []

        def open_page(url, path):
            visits.append(Visit(context.new_page(), url, None, path))
            return visits[-1]

        yield open_page
    assert [error for each in visits for error in each.errors] == []


def at_the_provider(page, subject):
    page.get_by_label("Subject").fill(subject)
    page.get_by_role("button", name="Continue").click(no_wait_after=True)


def sessions_of(world, user):
    return world.admin.read("sessions", user=user)["items"]


def test_a_person_returns_to_the_page_they_asked_for_and_signing_out_revokes(site, world, arrive):
    provider, url = site
    subject = provider.account(groups=["shop-viewers"])
    user = arrive(url.replace("127.0.0.1", "localhost"), "/library/sources/sales")
    expect(user.button("Use single sign-on")).to_be_visible()
    assert user.serious_findings() == []
    user.press("Use single sign-on")
    at_the_provider(user.page, subject)
    expect(user.page.get_by_role("heading", level=1)).to_contain_text("sales")
    assert user.page.url == f"{url}/#/library/sources/sales"
    assert len(sessions_of(world, subject)) == 1

    with user.page.expect_response("**/v1/me/session"):
        user.expect_refusal(401)  # a poll may be under way
        user.press("Sign out")
    user.sees("Sign in to Headrace")
    assert sessions_of(world, subject) == []


def test_someone_elses_response_signs_nobody_in(site, world, arrive):
    provider, url = site
    started = succeeded(
        world.headrace.anonymous.post(f"{url}/auth/start", json={"client": "console"})
    )
    subject = provider.account()
    callback = provider.visit(started["url"], subject=subject)

    user = arrive(url, "/")
    user.expect_refusal(403)
    user.press("Use single sign-on")
    expect(user.page.get_by_label("Subject")).to_be_visible()
    for message in ("not for the sign-in that began here", "did not begin in this tab"):
        user.page.goto("about:blank")
        user.page.goto(callback)
        user.sees(message)
    assert world.admin.get(f"/v1/users/{subject}").status_code == 404


def test_unsaved_work_survives_signing_in_again(site, world, arrive):
    provider, url = site
    subject = provider.account(groups=[ADMIN_GROUP])
    user = arrive(url, "/new/groups")
    user.expect_refusal(401)
    user.press("Use single sign-on")
    at_the_provider(user.page, subject)
    user.field("Description").fill("Not saved yet")
    succeeded(world.admin.delete(f"/v1/users/{subject}/sessions"))
    user.sees("Your session has expired, or has been revoked.")

    user.press("Use single sign-on")  # in a new tab, where the provider still knows the person
    expect(user.field("Description")).to_be_visible()
    expect(user.field("Description")).to_have_value("Not saved yet")
    assert user.questions == []


def test_an_admin_revokes_sessions_and_disables_the_user(visit, world, name):
    for _ in range(3):
        signed_in(world.headrace, name)
    admin = visit(f"/users/{name}")
    admin.sees("https://id.example.com")
    assert admin.serious_findings() == []
    admin.press("Revoke")
    expect(admin.button("Revoke")).to_have_count(2)
    admin.press("Revoke all")
    admin.sees("No sessions")
    admin.field("Disabled").check()
    admin.save()
    assert world.admin.read(f"users/{name}")["disabled"] is True
