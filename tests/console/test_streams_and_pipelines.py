"""The live pages."""

from playwright.sync_api import expect

from headrace_cli.demo.tidepool_stand_in import Column
from tests.support.api import succeeded
from tests.support.waiting import eventually

SET_HIDDEN = """hidden => {
    const value = hidden ? "hidden" : "visible";
    Object.defineProperty(document, "visibilityState", {value, configurable: true});
    document.dispatchEvent(new Event("visibilitychange", {bubbles: true}));
}"""
COUNT_FETCHES = """() => {
    const send = fetch;
    window.fetches = 0;
    window.fetch = (...request) => (window.fetches++, send(...request));
}"""


def test_a_hidden_tab_stops_watching(visit):
    user = visit("/nowhere")
    user.go_with_clock("/streams/shop")
    user.sees("not sampled", "Kept3", "the stream was not being read")
    user.page.evaluate(SET_HIDDEN, True)
    user.page.evaluate(COUNT_FETCHES)
    user.page.clock.run_for(60_000)
    assert user.page.evaluate("fetches") == 0
    with user.page.expect_request("**/streams/shop/watch"):
        user.page.evaluate(SET_HIDDEN, False)


def test_a_query_on_a_stream_names_its_period(visit):
    user = visit("/streams/shop")
    user.sees("Seconds watched")
    user.main.get_by_role("link", name="Query").click()
    user.field("Last seconds").fill("86400")
    user.press("Run")
    user.sees("The window does not cover the last 86,400 seconds.", "give_or_take float")


def test_a_fill_shows_its_progress(visit, world):
    """The reply is a mock, as a real fill of a small topic ends at once."""
    fill = {"state": "filling", "seconds": 450, "target_seconds": 1800, "events": 9000}
    status = world.admin.read("streams/shop/status") | {"fill": fill}
    user = visit("/streams")
    user.page.route("**/shop/watch", lambda route: route.fulfill(json=status))
    user.go("/streams/shop")
    user.sees("450 of 1,800 seconds, 9,000 events")
    expect(user.main.get_by_role("progressbar")).to_have_js_property("position", 0.25)


def test_an_admin_makes_a_stream_pins_it_and_freezes_its_columns(visit, world):
    user = visit("/new/streams")
    user.field("Name").fill("second")
    user.field("Topic").fill("shop")
    user.save()
    user.press("Pin")
    expect(user.button("Unpin")).to_be_visible()
    user.main.get_by_role("link", name="Schema").click()
    user.press("Edit and freeze")
    user.press("Add column")
    user.field("Name").fill("country")
    user.save()
    stream = world.admin.read("streams/second")
    assert stream["pinned"]
    assert (stream["columns"][-1]["name"], stream["columns"][-1]["type"]) == ("country", "text")


def test_a_mapping_is_mended_with_the_preview_and_its_dead_letter_replayed(visit, world):
    world.tidepool.create_table("ids", {"id": Column("int64", nullable=False)})
    columns = [{"name": "id", "type": "bigint", "nullable": False}]
    output = {"type": "tidepool", "connection": "shop-live", "table": "ids", "columns": columns}
    pipeline = {"input": {"type": "http"}, "buffer": {"seconds": 0}, "output": output}
    world.admin.save("pipelines/ids", pipeline)
    eventually(lambda: world.admin.read("pipelines/ids/status")["state"] == "running")
    message = '{"order": 9007199254740993}'
    succeeded(world.admin.post("/v1/pipelines/ids/messages", content=f"[{message}]"))
    eventually(lambda: world.admin.read("pipelines/ids/dead-letters")["items"])

    user = visit("/pipelines/ids/mapping")
    user.field("Sample messages").fill(message)
    user.sees("These would become dead letters")
    user.field("Field").fill("order")
    user.sees_cells("1", "9007199254740993")
    user.save()

    user.main.get_by_role("link", name="Dead letters").click()
    user.sees(message)
    user.press("Replay")
    user.sees("1 row was written.")
    assert world.tidepool.rows("ids") == [{"id": 2**53 + 1}]


def test_a_new_pipeline_takes_a_copy_of_a_source_and_starts_paused(visit, world):
    user = visit("/new/pipelines")
    user.field("A source").check()
    user.field("SQL").fill("select 'typed'")
    user.main.get_by_text("Copy from library").click()
    assert user.refuses("shop") == "Replace this query with a copy of shop?"
    user.sees("select 'typed'")
    user.main.get_by_text("Copy from library").click()
    user.press("shop")
    user.field("At set times").check()
    user.field("Cron").fill("0 6 1 1 *")
    assert user.serious_findings() == []
    user.press("Next")
    user.field("Connection").select_option("shop-live")
    user.field("Table").fill("shop")
    user.press("Next")
    user.press("Use the suggested mapping")
    with user.page.expect_request("**/v1/previews") as again:
        user.field("Field").fill("qty")
    assert len(again.value.post_data_json["messages"]) == 2  # the source does not run again
    user.sees_cells("1", "2", "2", "5")
    user.press("Next")
    user.field("Name").fill("snapshots")
    user.field("Paused").check()
    user.press("Save paused")
    expect(user.button("Resume")).to_be_visible()
    user.sees("A source, at 0 6 1 1 * in UTC")
    given = world.admin.read("pipelines/snapshots")["input"]
    assert given["source"]["query"] == "select sku, qty from data"
    assert "every_seconds" not in given


def test_an_analyst_tries_the_saved_mapping_on_typed_messages(visit, world):
    user = visit("/pipelines/shop/mapping", world.shop.analyst)
    user.field("Sample messages").fill('{"n": 7}')
    user.press("Preview")
    user.sees_cells("1", "7")


def test_deleting_a_pipeline_that_holds_rows_asks_again_with_their_count(visit, world):
    world.admin.save(
        "pipelines/held", world.admin.read("pipelines/shop") | {"name": None, "paused": True}
    )
    world.admin.post("/v1/pipelines/held/messages", json=[{"n": 1}, {"n": 2}]).raise_for_status()
    user = visit("/pipelines/held/settings")
    user.expect_refusal(409)
    with user.page.expect_event("dialog", lambda asked: "2 undelivered rows" in asked.message):
        user.press("Delete")
    eventually(lambda: world.admin.get("/v1/pipelines/held").status_code == 404)


def test_a_schema_is_inferred_again_with_the_fields_that_it_ignored(visit, world, kafka):
    topic = kafka.create_topic()
    world.admin.save("streams/growing", {"connection": "shop-bus", "topic": topic})

    def status():
        return world.admin.post("/v1/streams/growing/watch").json()

    eventually(lambda: status().get("state") == "consuming")
    kafka.produce(topic, [{"early": 1}])
    eventually(lambda: status()["kept"])
    kafka.produce(topic, [{"early": 2, "late": 3}])
    eventually(lambda: status()["ignored_fields"])

    user = visit("/streams/growing/schema")
    user.sees("early")
    with user.page.expect_event("dialog"):
        user.press("Infer again")
    expect(user.main.locator("td code")).to_have_text(["early", "late"])

    user.press("Edit and freeze")
    user.field("Type").select_option("text")
    user.save()

    def sees_a_later_field():
        kafka.produce(topic, [{"early": 4, "last": True}])
        return status()["ignored_fields"]

    eventually(sees_a_later_field)
    user.press("Infer again")
    expect(user.main.locator(".table td")).to_have_text(["last", "boolean"])
    user.press("Add these columns")
    expect(user.field("Name")).to_have_value("last")
    columns = world.admin.read("streams/growing")["columns"]
    assert [column["type"] for column in columns] == ["integer", "text", "boolean"]
    world.admin.delete("/v1/streams/growing")


def test_an_admin_skips_a_gap(visit, world):
    """The replies are mocks: the ingest writer's own tests make a real gap."""
    gap = {"code": "offsets_removed", "detail": "Kafka removed 37 messages."}
    failed = world.admin.read("pipelines/shop/status") | {"state": "failed", "error": gap}
    user = visit("/pipelines")
    user.page.route("**/shop/status", lambda route: route.fulfill(json=failed))
    user.page.route("**/shop/skip-gap", lambda route: route.fulfill(json={"skipped": 37}))
    user.go("/pipelines/shop")
    user.sees(gap["detail"])
    with user.page.expect_request("**/v1/pipelines/shop/skip-gap") as skip:
        user.press("Skip the gap")
    assert skip.value.method == "POST"


def test_an_admin_chooses_where_a_restored_pipeline_goes_on(visit, world):
    """The replies are mocks: the ingest writer's own tests restore a real data folder."""
    error = {"code": "restored", "detail": "The database seems to be an older copy."}
    held = world.admin.read("pipelines/shop/status") | {"state": "held", "error": error}
    held |= {"gaps_skipped": 3, "rows_passed_over": 37, "gaps_of_unknown_size": 1}
    user = visit("/pipelines")
    user.page.route("**/shop/status", lambda route: route.fulfill(json=held))
    user.page.route("**/resolve-restore", lambda route: route.fulfill(json={"rows_in_doubt": 0}))
    user.go("/pipelines/shop")
    user.sees("37 messages not read, plus 1 gap of unknown size.")
    user.sees("Held: The database seems to be an older copy.")

    def chooses(label):
        with user.page.expect_request("**/v1/pipelines/shop/resolve-restore") as sent:
            user.press(label)
        return sent.value.post_data_json["position"]

    assert (chooses("Set doubtful rows aside"), chooses("Send again")) == ("set_aside", "saved")
    assert user.button("Go on from the group").count() == 0
    from_kafka = world.admin.read("pipelines/shop")
    from_kafka["input"] = {"type": "kafka", "connection": "shop-bus", "topic": "shop"}
    user.page.route("**/v1/pipelines/shop", lambda route: route.fulfill(json=from_kafka))
    summary = held | {"name": "shop"}
    user.page.route(
        "**/pipeline-statuses?*", lambda route: route.fulfill(json={"items": [summary]})
    )
    user.page.reload()
    assert chooses("Go on from the group") == "consumer_group"
    user.go("/")
    user.sees("held The database seems to be an older copy.")
