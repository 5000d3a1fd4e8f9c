"""Parquet files. Arrow scans them for DuckDB, which is not allowed to open files."""

from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from headrace_query_runner.files.formats.nanoseconds import Precision, exact_text, precisions
from headrace_shared.core.notices import Code, Notice, warn_about
from headrace_shared.rows import canonical, distinct_names
from headrace_shared.sandbox import UnreadableFile


def open_rows(path: Path) -> tuple[ds.Dataset | pa.Table, list[Notice]]:
    """A query reads only the columns and row groups that it needs."""
    try:
        file = pq.ParquetFile(path)
    except (pa.ArrowException, OSError) as error:
        cause = str(error).rpartition("': ")[2].rstrip(". \n")
        raise UnreadableFile(
            f"The file is not Parquet, or it was cut short ({cause}). Export it again, or check "
            "the connection's type."
        ) from None
    with file:
        needs = precisions(path, file)
        unknown = {each.path for each in file.schema if each.logical_type.type == "UNDEFINED"}
    # A scan reads all INT96 columns in one unit, and in nanoseconds the year 9999 overflows.
    has_nanoseconds = any(each.has_nanoseconds for each in needs.values())
    unit = "ns" if has_nanoseconds else "us"
    layout = ds.ParquetFileFormat(
        coerce_int96_timestamp_unit=unit, pre_buffer=False, arrow_extensions_enabled=True
    )
    fragment = layout.make_fragment(pa.OSFile(str(path)))
    # Arrow can mark a column of unknown type as an extension, which DuckDB would try to decode.
    schema = pa.schema(
        field.remove_metadata() if field.name in unknown else field
        for field in fragment.physical_schema
    )
    names = distinct_names(schema.names)
    notices: list[Notice] = []
    for position, precision in needs.items():
        if precision.has_fine_durations:
            warning = "has durations finer than a microsecond, which were cut to microseconds"
            warn_about(names[position], notices)(Code.VALUES_LOST, warning)
    needs_two_units = has_nanoseconds and any(each.has_far_years for each in needs.values())
    if names == schema.names and all(map(_duckdb_reads, schema.types)) and not needs_two_units:
        return ds.FileSystemDataset([fragment], schema, layout), notices
    return _read_whole(path, names, needs, notices), notices


def _read_whole(
    path: Path, names: list[str], needs: dict[int, Precision], notices: list[Notice]
) -> pa.Table:
    columns = _columns(path, "us")
    in_nanoseconds = [position for position, each in needs.items() if each.has_nanoseconds]
    fine = _columns(path, "ns") if in_nanoseconds else []
    for position in in_nanoseconds:
        warn = warn_about(names[position], notices)
        if not needs[position].has_far_years:
            columns[position] = fine[position]
        elif pa.types.is_timestamp(columns[position].type):
            columns[position] = exact_text(columns[position], fine[position])
            warn(Code.KEPT_AS_TEXT, "is text, because no timestamp holds its years to a nanosecond")
        else:
            warn(
                Code.VALUES_LOST,
                "lost its nanoseconds, because its years are out of range for them",
            )
    for position, column in enumerate(columns):
        if not _duckdb_reads(column.type):
            converted, warnings = canonical(pa.table({names[position]: column}))
            columns[position] = converted.column(0)
            notices += warnings
    return pa.table(columns, names=names)


def _columns(path: Path, unit: str) -> list[pa.ChunkedArray]:
    with pq.ParquetFile(path, coerce_int96_timestamp_unit=unit) as file:
        return list(file.read().columns)


def _duckdb_reads(kind: pa.DataType) -> bool:
    if pa.types.is_decimal256(kind) or pa.types.is_float16(kind):
        return False
    return all(_duckdb_reads(kind.field(index).type) for index in range(kind.num_fields))
