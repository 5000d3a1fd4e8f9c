"""How people and programs write "no value". Among text these are words, such as NA for Namibia."""

NO_VALUE_ERRORS = ("#N/A", "#DIV/0!", "#NUM!", "#NULL!")
"""A spreadsheet's ways to say that there is no result. Its other errors mean a broken formula."""

NO_VALUE = "|".join(
    [
        *NO_VALUE_ERRORS,
        r"n/?a|n\.[ad]\.?|k\.a\.|nan|nat|null|none|nil|missing|not available|no data",
        r"[(<\[](?:n/?a|null|none|blank|empty)[)>\]]|\\N|#NV|-{1,3}|\.{1,3}",
        "[?…\N{EN DASH}\N{EM DASH}]",
    ]
)
