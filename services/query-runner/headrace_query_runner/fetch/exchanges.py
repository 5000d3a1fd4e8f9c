"""What a run keeps of its HTTP exchanges. Like its rows, they are never stored."""

from headrace_shared.models.runs import Exchange, Exchanges

EXCHANGES_KEPT = 5


class ExchangeLog:
    """The first few show how the paging began, and the last how it ended."""

    def __init__(self) -> None:
        self._kept: list[Exchange] = []
        self._count = 0

    def add(self, exchange: Exchange) -> None:
        self._kept[EXCHANGES_KEPT - 1 :] = [exchange]
        self._count += 1

    @property
    def nbytes(self) -> int:
        return sum(len(exchange.model_dump_json()) for exchange in self._kept)

    def shown(self) -> Exchanges:
        return Exchanges(items=self._kept, count=self._count)
