"""Moving dead letters back to the front of the outbox, where the current mapping takes them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from headrace_ingest_writer.outbox import dead_letters, waiting
from headrace_ingest_writer.outbox.dead_letters import Letter
from headrace_ingest_writer.state.store import StateStore

LETTERS_AT_A_TIME = 5000


@dataclass(frozen=True)
class Selection:
    numbers: Collection[int] | None
    """None for all."""
    in_doubt: bool
    named_rows: bool


async def replay(state_store: StateStore, selection: Selection) -> tuple[int, int]:
    """Returns how many rows were replayed, and how many of those chosen were left where they are.

    Each letter moves in one transaction, so two replays at once cannot both take it.
    """
    async with state_store.read() as transaction:
        newest = transaction.totals.last_number  # what fails again must not be taken again
    after = replayed = left = 0
    has_more = True
    while has_more and after < newest:
        async with state_store.write() as transaction:
            found, has_more = await dead_letters.page(
                transaction, after=after, limit=LETTERS_AT_A_TIME, among=selection.numbers
            )
            messages, taken, remainders = list[bytes](), [], []
            for each in (each for each in found if each.number <= newest):
                going, staying = _divided(each.letter, selection)
                left += len(staying.messages)
                if going:
                    messages += going
                    taken.append(each.number)
                    remainders += [replace(each, letter=staying)] if staying.messages else []
            await dead_letters.remove(transaction, taken)
            await dead_letters.put_back(transaction, remainders)
            await waiting.add(transaction, messages, datetime.now(UTC))
        replayed += len(messages)
        after = found[-1].number if found else newest
    return replayed, left


def _divided(letter: Letter, selection: Selection) -> tuple[list[bytes], Letter]:
    code = letter.cause.code
    # The rows of an old `replace` would bring back what later runs have removed.
    if code == "replace_refused" or (code == "in_doubt" and not selection.in_doubt):
        return [], letter
    if selection.named_rows:
        return list(letter.messages), replace(letter, messages=[])
    return letter.without_named_rows()
