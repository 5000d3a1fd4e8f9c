"""Lists, structs, maps and unions as JSON text."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.rows.encode.json_text import as_json, object_parts
from headrace_shared.rows.encode.text import as_text
from headrace_shared.rows.strings import concatenate

Convert = Callable[[pa.Array], pa.Array]


def nested_as_json(values: pa.Array, convert: Convert) -> pa.Array:
    """`convert` makes a child canonical, so a value is spelled the same at every depth."""
    if pa.types.is_struct(values.type):
        text = _structs(values, convert)
    elif pa.types.is_map(values.type):
        text = _maps(values, convert)
    elif pa.types.is_union(values.type):
        text = _unions(values, convert)
    else:
        text = concatenate("[", _joined(values, as_json(convert(values.flatten()))), "]")
    return pc.if_else(values.is_valid(), text, None).cast(pa.json_())


def _structs(structs: pa.Array, convert: Convert) -> pa.Array:
    members = [as_json(convert(member)) for member in structs.flatten()]
    if not members:
        return pa.repeat("{}", len(structs))
    return concatenate(*object_parts([field.name for field in structs.type], members))


def _maps(maps: pa.Array, convert: Convert) -> pa.Array:
    lists = maps.view(pa.list_(pa.struct([maps.type.key_field, maps.type.item_field])))
    keys, items = lists.flatten().flatten()
    entries = concatenate(as_json(as_text(convert(keys))), ":", as_json(convert(items)))
    return concatenate("{", _joined(lists, entries), "}")


def _unions(unions: pa.Array, convert: Convert) -> pa.Array:
    def from_buffer(index: int, kind: pa.DataType) -> pa.Array:
        buffers = [None, unions.buffers()[index]]
        return pa.Array.from_buffers(kind, len(unions), buffers, offset=unions.offset)

    members = [as_json(convert(unions.field(index))) for index in range(unions.type.num_fields)]
    chosen = pc.index_in(from_buffer(1, pa.int8()), pa.array(unions.type.type_codes, pa.int8()))
    if unions.type.mode == "sparse":
        return pc.choose(chosen, *members)
    starts = pc.cumulative_sum(pa.array([0, *map(len, members)]))
    return pa.concat_arrays(members).take(pc.add(starts.take(chosen), from_buffer(2, pa.int32())))


def _joined(lists: pa.Array, flattened: pa.Array) -> pa.Array:
    lengths = pc.fill_null(pc.list_value_length(lists), 0).cast(pa.int32())
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths)])
    return pc.binary_join(pa.ListArray.from_arrays(offsets, flattened), ",")
