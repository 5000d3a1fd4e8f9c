import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_cli.definitions.reading import Definitions
from headrace_cli.definitions.writing import dump
from headrace_cli.definitions.yaml_values import parse


def read(content, file="a.yaml", **environment):
    definitions = Definitions(environment, {"postgres", "kafka", "tidepool", "redis"})
    definitions.read(file, content if isinstance(content, bytes) else content.encode())
    return definitions


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        *[
            (word, word)
            for word in (
                "NO",
                "on",
                "00501",
                "12:30",
                "2026-01-31",
                "1.10",
                "1e3",
                "0x1F",
                "1_0",
                "nan",
            )
        ],
        ("17", 17),
        ("-0.5", -0.5),
        ("'17'", "17"),
        ("True", True),
        ("~", None),
        ("${DIGITS}", "007"),
        ("a-${ODD}", "a-x: [#'\n"),
        ("$${DIGITS}", "${DIGITS}"),
        ("$${DIGITS:-1}", "${DIGITS:-1}"),
    ],
)
def test_a_value_is_read_as_it_was_typed(typed, value):
    (parsed,) = parse(f"value: {typed}".encode(), {"DIGITS": "007", "ODD": "x: [#'\n"})
    assert repr(parsed.value["value"]) == repr(value)


def test_a_password_of_digits_is_text():
    assert parse(b"password: 123456", {})[0].value == {"password": "123456"}


def test_a_checks_condition_and_keys_are_text():
    checks = read("checks: {a: {expect: true, min_rows: 5}, b: {compare: {keys: [2026]}}}")
    assert checks.bodies["checks"] == {
        "a": {"expect": "true", "min_rows": 5},
        "b": {"compare": {"keys": ["2026"]}},
    }


tricky_text = st.lists(
    st.sampled_from(
        ["$", "{A}", "{A:-b}", "{file:a}", "1e3", "0", ".5", "\n", " ", "null", "<<", "\x85", "'"]
    )
).map("".join)
texts = st.text(st.characters(codec="utf-8")) | tricky_text
scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "1", "<<", "no"]), inner),
    max_leaves=8,
)


@given(values)
def test_what_export_writes_reads_back_the_same(value):
    (parsed,) = parse(dump({"value": value}).encode(), {"A": "filled"})
    assert repr(parsed.value) == repr({"value": value})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_an_editor_saved_it(encoding, newline):
    text = "# shops\ngroups:\n  a:\n    description: |\n      Malmö\n      Bodø\n\n"
    definitions = read(text.replace("\n", newline).encode(encoding))
    assert definitions.bodies == {"groups": {"a": {"description": "Malmö\nBodø\n"}}}


def test_anchors_merge_and_a_file_may_hold_several_documents():
    text = "x-base: &base {host: a, port: 1}\nconnections:\n  c: {<<: *base, port: 2}\n"
    text += "---\ngroups:\n  g:\n"
    assert read(text).bodies == {
        "connections": {"c": {"host": "a", "port": 2}},
        "groups": {"g": {}},
    }


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("groups:\n\ta: {}", 2, "not tabs"),
        ("groups:\n  a: {}\n  a: {}", 3, "on line 2 already"),
        ("groups: {a: {}}\n---\ngroups:\n  a: {}", 4, "at a.yaml:1 already"),
        ("groups: {}\nsources: {}", 2, "library.sources"),
        ("groups:\n  - a", 1, "Expected a map"),
        ("groups:\n  a:\n    description: {{ day }}", 3, "quotes"),
        ("connections:\n  a: {password: ${SECRET}}", 2, "quotes"),
        ("connections:\n  a:\n    password: 'marker\n    host: a\n", 3, "quoted scalar"),
        ("connections:\n  a:\n    host: a\n    password: ${UNSET}", 4, "UNSET is not set"),
        ("groups:\n  a: {description: Malmö by}".encode("cp1252"), 2, "as UTF-8"),
        ("connections:\n  a:\n    password: ${UNSET:-marker}", 3, "no default"),
        ("connections:\n  a:\n    password: ${file:absent}", 3, "absent: No such file"),
        ("connections:\n  a:\n    password: ${file:}", 3, "Name the file"),
        ("connections:\n  a:\n    password: !marker", 3, "starts with `!`"),
        ("connections:\n  a:\n    password: #marker", 3, "no value"),
        ("connections:\n  a:\n    password: &marker", 3, "no value"),
        ("library:\n  sources:\n    a:\n      query: !include a.sql", 4, "tags are not read"),
        ("groups: &a {b: *a}", 1, "levels deep"),
        ("groups: &a {<<: *a}", 1, "merge itself"),
        ("[" * 5000, 1, "levels deep"),
    ],
    ids=lambda each: repr(each)[:40],
)
def test_a_mistake_is_told_by_line(content, line, words):
    (mistake,) = read(content).errors
    assert mistake.startswith(f"a.yaml:{line}: ")
    assert words in mistake
    assert "marker" not in mistake


def test_a_kayak_connections_file_is_taken_as_it_is():
    text = """
events: {type: kafka, brokers: "k1:9092"}
sensors: {type: mqtt, host: hub, password: "${NOT_NEEDED}"}
cache: {type: redis, url: "rediss://:p%40ss@cache:6380/2"}
live: {type: tidepool, url: "http://live", token: "${TOKEN}", allow_http: true}
"""
    definitions = read(text, "shop.connections.yaml", TOKEN="t")
    assert definitions.errors == []
    assert definitions.warnings == [
        "shop.connections.yaml:3: 'sensors' is left out: Headrace has no mqtt driver."
    ]
    assert definitions.bodies["connections"] == {
        "events": {"type": "kafka", "bootstrap_servers": "k1:9092"},
        "cache": {
            "type": "redis",
            "host": "cache",
            "port": 6380,
            "password": "p@ss",
            "database": "2",
            "tls": "verify-full",
        },
        "live": {"type": "tidepool", "url": "http://live", "token": "t", "allow_http": True},
    }


@pytest.mark.parametrize(
    "text",
    [
        "connections:\n  api:\n    headers:\n      X-Key: #abc\n",
        "connections:\n  api:\n    headers:\n      # X-Key: abc\n",
        "connections:\n  db:\n    logins:\n      s07:\n",
        "connections:\n  db:\n    logins:\n      a.b:\n        password: #abc\n",
        "checks:\n  same:\n    schedule:\n      webhook:\n",
    ],
)
def test_a_blank_header_login_or_webhook_does_not_clear_the_stored_one(text):
    (mistake,) = read(text).errors
    assert "This has no value" in mistake


def test_a_header_of_digits_is_text():
    bodies = read("connections: {api: {headers: {X-Key: 1234, X-Old: null}}}").bodies
    assert bodies["connections"]["api"]["headers"] == {"X-Key": "1234", "X-Old": None}


@pytest.mark.parametrize("word", ["007", "no", "on", "true", "1.5", "17"])
def test_labels_and_tags_are_text(word):
    text = """
connections:
  db: {logins: {W: {user: W, password: W}}}
locations:
  oslo: {properties: {W: W}}
library:
  collections:
    all: {hosts: [{label: W, schema: W, tags: {W: W}}], where: {W: W}}
  sources:
    j: {inputs: {a: {collection: {locations: {label_property: W, where: {W: W}}, where: {W: W}}}}}
"""
    assert read(text.replace("W", word)).bodies == read(text.replace("W", f"'{word}'")).bodies


def test_a_querys_own_label_and_where_keep_their_types():
    text = "library: {sources: {a: {query: {label: 1.5, where: {open: true}, tags: {n: 1}}}}}"
    query = read(text).bodies["library/sources"]["a"]["query"]
    assert query == {"label": 1.5, "where": {"open": True}, "tags": {"n": 1}}


def test_a_file_is_read_from_beside_the_yaml(tmp_path):
    (tmp_path / "key").write_bytes(b"BEGIN\r\n${A}\r\nEND\r\n")
    text = "groups:\n  a:\n    description: ${file:../key} $${file:key}"
    (tmp_path / "team").mkdir()
    definitions = read(text, str(tmp_path / "team" / "a.yaml"), A="not again")
    assert definitions.bodies["groups"]["a"]["description"] == "BEGIN\n${A}\nEND ${file:key}"


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("groups:\n  a:\n    description:\xa0text", 3),
        ("groups:\n  a:\n    name: a\n    description:\xa0text\n", 4),
        ("groups:\n  a:\n    description:\xa0text\n    name: a\n", 3),
        ("groups:\n  a:\n    description\xa0: text", 3),
        ("groups:\xa0\n  a: {}", 1),
        ("groups:\n  a: \xa0\n    name: a", 2),
        ("groups:\n\xa0\xa0a: {}", 2),
        ("library:\n  sources:\n    a:\n      normalise:\n        - op:\xa0trim", 5),
    ],
)
def test_a_no_break_space_beside_a_key_is_named(content, line):
    (mistake,) = read(content).errors
    assert mistake.startswith(f"a.yaml:{line}: U+00A0 (no-break space) stands beside the key.")


def test_a_no_break_space_in_a_value_is_text():
    text = (
        "groups:\n  a:\n    description: Note:\xa010\xa0kr\n  b:\n    description: |\n      a:\xa0b"
    )
    assert read(text).bodies["groups"] == {
        "a": {"description": "Note:\xa010\xa0kr"},
        "b": {"description": "a:\xa0b"},
    }
