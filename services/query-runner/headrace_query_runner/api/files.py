"""Uploading, listing and removing files."""

import asyncio
from contextlib import closing
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import TypeAdapter

from headrace_query_runner.api.dependencies import PeerClient, Settings
from headrace_query_runner.drivers.files.in_use import require_unused
from headrace_query_runner.files import folder
from headrace_query_runner.files.folder import StoredFile, Upload
from headrace_shared.core.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from headrace_shared.http.audit import Audit
from headrace_shared.http.bodies import within_upload_limit
from headrace_shared.http.routing import Admin, public_router, refusals
from headrace_shared.models.base import Page
from headrace_shared.models.internal.resolved import NamedFiles

router = public_router("files")

_NAMED_FILES = TypeAdapter(list[NamedFiles])
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.put(
    "/files/{path:path}",
    responses={201: {"model": StoredFile}, **refusals(Forbidden, Conflict, TooLarge)},
    openapi_extra={"requestBody": {"required": True, "content": _BYTES}},
)
async def upload_file(
    path: str, request: Request, response: Response, _: Admin, settings: Settings, audit: Audit
) -> StoredFile:
    """Uploads the body as a file. An existing file is replaced only when the upload is complete."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise Invalid.at("body", "Send the file itself, not a form: `curl -T FILE`.")
    request = within_upload_limit(request, settings.max_upload_mb)
    with closing(await asyncio.to_thread(Upload, settings.files_dir, path)) as upload:
        async for chunk in request.stream():
            await asyncio.to_thread(upload.write, chunk)
        stored, is_new = await asyncio.to_thread(upload.finish)
        await audit.record("create" if is_new else "update", "files", path)
        await asyncio.to_thread(upload.publish)
    response.status_code = 201 if is_new else 200
    return stored


@router.get("/files", responses=refusals(Forbidden))
async def list_files(
    _: Admin,
    settings: Settings,
    cursor: str = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Page[StoredFile]:
    """Lists the files in the files folder, sorted by path."""
    found = await asyncio.to_thread(folder.listing, settings.files_dir, cursor, limit + 1)
    return Page(items=found[:limit], next=found[limit - 1].path if found[limit:] else None)


@router.delete(
    "/files/{path:path}", status_code=204, responses=refusals(Forbidden, NotFound, Conflict)
)
async def delete_file(
    path: str, admin: Admin, settings: Settings, audit: Audit, peers: PeerClient
) -> None:
    """Deletes a file. Returns 409 if a connection or a member of a collection uses it."""
    file = await asyncio.to_thread(folder.find, settings.files_dir, path)
    reply = await peers.call("catalog", "GET", "/internal/named-files", caller=admin)
    connections = _NAMED_FILES.validate_json(reply.content)
    await asyncio.to_thread(require_unused, settings.files_dir, file, connections)
    await audit.record("delete", "files", path)
    await asyncio.to_thread(folder.remove, settings.files_dir, path)
