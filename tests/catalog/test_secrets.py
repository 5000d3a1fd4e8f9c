from tests.support.api import refused
from tests.support.command import headrace_command
from tests.support.headrace import Headrace

FIRST_KEY, SECOND_KEY, THIRD_KEY = (f"secret-key-number-{number}" for number in (1, 2, 3))


def test_a_secret_is_never_returned_is_kept_when_left_out_and_is_cleared_by_null(
    admin, postgres, name
):
    body = postgres.create_database().connection()
    source = {"connection": name, "query": "select 1"}
    saved = admin.save(f"connections/{name}", body)
    assert ("password" in saved, saved["secrets_set"]) == (False, ["password"])
    assert body["password"] not in admin.get("/v1/connections").text

    admin.save(f"connections/{name}", {**saved, "description": "edited"})
    assert admin.run(source)["rows"] == [[1]]

    assert admin.save(f"connections/{name}", {**saved, "password": None})["secrets_set"] == []
    assert admin.run(source)["status"] == "failed"


def test_a_kept_secret_counts_when_the_rest_is_judged(admin, name):
    admin.save(
        f"connections/{name}", {"type": "tidepool", "url": "https://live.test", "token": "t"}
    )
    reply = admin.put(
        f"/v1/connections/{name}", json={"type": "tidepool", "url": "http://live.test"}
    )
    assert "allow_plaintext" in refused(reply, 422)["detail"]


def test_a_secret_does_not_pass_to_another_type_of_connection(admin, name):
    admin.save(f"connections/{name}", {"type": "postgres", "host": "a", "password": "p"})
    assert admin.save(f"connections/{name}", {"type": "mysql", "host": "a"})["secrets_set"] == []


def test_the_secret_key_rotates_and_a_lost_one_is_explained(postgres):
    body = postgres.create_database().connection()
    fleet = body | {"password": None, "logins": {"s1": {"password": body["password"]}}}
    member = {"collection": {"hosts": [{"label": "s1", "schema": "public"}]}}
    with Headrace(SECRET_KEY=FIRST_KEY) as suite:
        admin = suite.admin

        def outcome(connection, **fields):
            run = admin.run({"connection": connection, "query": "select 1"} | fields)
            return run["error"]["code"] if run["error"] else run["rows"]

        admin.save("connections/old", body)
        admin.save("connections/fleet", fleet)
        token = suite.user().token
        stored = b"".join(file.read_bytes() for file in suite.data_dir.glob("*.db*"))
        assert body["password"].encode() not in stored
        assert token.encode() not in stored

        suite.restart(SECRET_KEY=SECOND_KEY)
        assert outcome("old") == outcome("fleet", **member) == "credential_unreadable"
        for listed in admin.read("connections")["items"]:
            edited = listed | {"description": "an edit keeps what it cannot read"}
            admin.save(f"connections/{listed['name']}", edited)
        admin.save("connections/new", body)
        rotation = headrace_command(admin, "keys", "rotate")
        assert (rotation.returncode, "connections/old.password" in rotation.stderr) == (3, True)
        assert "connections/fleet.logins.s1.password" in rotation.stderr

        keys = {
            "HEADRACE_SECRET_KEY": THIRD_KEY,
            "HEADRACE_OLD_SECRET_KEYS": f"{FIRST_KEY}, {SECOND_KEY}",
        }
        rotation = headrace_command(None, "keys", "rotate", "--data-dir", suite.data_dir, **keys)
        assert (rotation.returncode, rotation.stdout) == (
            0,
            "Secrets now under the current key: 3\n",
        )
        assert outcome("new") == "credential_unreadable"
        admin.save("connections/new", body)
        assert outcome("new") == [[1]]

        suite.restart(SECRET_KEY=THIRD_KEY, OLD_SECRET_KEYS=SECOND_KEY)
        assert outcome("old") == outcome("new") == [[1]]
        assert outcome("fleet", **member) == [["s1", 1]]
        assert body["password"] not in suite.logs()
