"""`/readyz` for a service with a database. A service listens only once it has started fully."""

from typing import Annotated

from fastapi import APIRouter

from headrace_shared.http.routing import provided
from headrace_shared.state.database import Database

router = APIRouter(include_in_schema=False)


@router.get("/readyz")
async def get_readiness(database: Annotated[Database, provided(Database)]) -> dict[str, str]:
    await database.require_writable()
    return {"status": "ok"}
