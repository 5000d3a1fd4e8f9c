"""ClickHouse's engine behind the part of its HTTP interface that clickhouse-connect uses.

Run it as `python chdb_over_http.py PORT`, in a folder that holds `users.json`. The query, its
settings, its parameters and its format go to the engine as they came, and the engine's bytes and
errors come back. Only what chDB leaves to a server is done here: logins, query ids, framing,
and the limits on a form.
"""

import base64
import json
import re
import secrets
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from chdb import _chdb as chdb

BUFFER_BYTES = 2**20  # the server sends its status once it has this much of a result
DEFAULT_FORMAT = "TabSeparated"
WRONG_LOGIN = "Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)"


def connect():
    return closing(chdb.connect("data"))


def literal(value):
    return "'" + re.sub(r"['\\]", r"\\\g<0>", str(value)) + "'"


def apply(session, settings):
    """In one statement, as the server checks them all against the user's profile."""
    if settings:
        changes = ", ".join(f"{name} = {literal(value)}" for name, value in settings.items())
        session.query(f"set {changes}")


def value_of(session, expression):
    return session.query(f"select {expression}", "RawBLOB").bytes().decode()


def chunks_of(session, query, parameters):
    try:
        stream = session.send_query(query, DEFAULT_FORMAT, params=parameters)
    except RuntimeError as error:
        if "Streaming query is not supported" not in str(error):
            raise
        yield session.query(query, DEFAULT_FORMAT, params=parameters).bytes()
        return
    while chunk := session.streaming_fetch_result(stream).bytes():
        yield chunk


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.has_begun, self.tag, self.zone = False, secrets.token_hex(8), None
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            with connect() as session:
                self.answer(session, body)
        except RuntimeError as error:
            self.fail(str(error))

    def answer(self, session, body):
        fields = dict(parse_qsl(urlsplit(self.path).query)) | self.fields_in(body, session)
        # chDB makes up its own query ids, so the client's is kept where `kill query` can find it.
        apply(session, {"log_comment": fields.pop("query_id", "")})
        query = re.sub(
            r"^(kill query where) query_id", r"\1 Settings['log_comment']", fields.pop("query")
        )
        if database := fields.pop("database", None):
            session.query("use {name:Identifier}", params={"name": database})
        apply(session, self.profile())
        fields.pop("wait_end_of_query", None)
        names = [name for name in fields if name.startswith("param_")]
        parameters = {name.removeprefix("param_"): fields.pop(name) for name in names}
        apply(session, fields)
        self.zone = value_of(session, "timezone()")

        held = b""
        for chunk in chunks_of(session, query, parameters):
            held += chunk
            if len(held) >= BUFFER_BYTES:
                self.send_chunk(held)
                held = b""
        self.send_chunk(held)
        self.wfile.write(b"0\r\n\r\n")

    def fields_in(self, body, session):
        if not (boundary := self.headers.get_param("boundary")):
            return {"query": body.decode()}
        part = rf'name="(\w+)"\r\n\r\n(.*?)\r\n--{boundary}'
        fields = dict(re.findall(part, body.decode(), re.DOTALL))
        if len(fields) > int(value_of(session, "toString(getSetting('http_max_fields'))")):
            raise RuntimeError("Too many form fields")
        longest = max(len(value.encode()) for value in fields.values())
        if longest > int(value_of(session, "toString(getSetting('http_max_field_value_size'))")):
            raise RuntimeError("Field value too long")
        return fields

    def profile(self):
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        profiles = json.loads(Path("users.json").read_text())
        if login not in profiles:
            raise RuntimeError(WRONG_LOGIN)
        return profiles[login]

    def begin(self, status, headers):
        self.has_begun = True
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_chunk(self, data):
        if not self.has_begun:
            own = {"X-ClickHouse-Timezone": self.zone, "X-ClickHouse-Exception-Tag": self.tag}
            self.begin(200, own | {"Transfer-Encoding": "chunked"})
        if data:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def fail(self, message):
        text = f"{message}\n".encode()
        if not self.has_begun:
            code = re.search(r"\d+|$", message)[0]
            self.begin(500, {"X-ClickHouse-Exception-Code": code, "Content-Length": len(text)})
            self.wfile.write(text)
            return
        # Too late for a status: the error follows the rows, and the last chunk never comes.
        mark, tag = b"__exception__", self.tag.encode()
        self.send_chunk(
            b"\r\n%b\r\n%b\r\n%b%d %b\r\n%b\r\n" % (mark, tag, text, len(text), tag, mark)
        )
        self.close_connection = True

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with connect():  # the engine stops with its last session
        ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
