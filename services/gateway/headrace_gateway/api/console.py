"""The console's files, which the package's build makes from `console/`."""

import secrets
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse

from headrace_shared.core.errors import NotFound

BUILT = Path(__file__).parents[1] / "built_console"
NONCE_PLACEHOLDER = "STYLE_NONCE"
# The nonce is for the one style sheet that the SQL editor writes. It allows no script.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
NOT_BUILT = """\
Headrace is running, and /docs describes its API.

It was installed without its console, whose build needs Node.js 18 or later and npm.
Install those, and then install Headrace again. In a checkout, run: make console
"""

router = APIRouter()


@router.get("/")
def get_console() -> Response:
    page = BUILT / "index.html"
    if not page.is_file():
        return PlainTextResponse(NOT_BUILT)
    nonce = secrets.token_urlsafe(16)
    headers = {
        "Cache-Control": "no-store",
        "Content-Security-Policy": POLICY.format(nonce=nonce),
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }
    return HTMLResponse(page.read_text("utf-8").replace(NONCE_PLACEHOLDER, nonce), headers=headers)


@router.get("/assets/{name}")
def get_console_asset(name: str) -> Response:
    files = {file.name: file for file in BUILT.glob("assets/*")}
    if name not in files:
        raise NotFound("The console has no such file. Load the page again.")
    headers = {
        "Cache-Control": "public, max-age=31536000, immutable",  # a name holds its content's hash
        "X-Content-Type-Options": "nosniff",
    }
    return FileResponse(files[name], headers=headers)
