"""The zip archive of an xlsx, xlsb or ods workbook."""

import posixpath
import re
from xml.etree import ElementTree
from zipfile import ZipFile

_CHUNK_BYTES = 4 * 1024 * 1024
_OVERLAP_BYTES = 64


def local_name(tag: str) -> str:
    return tag.rpartition("}")[2]


def related_parts(archive: ZipFile, part: str, kind: str) -> dict[str, str]:
    """By id, the parts of one kind that `part` refers to. The archive itself is the part ""."""
    folder, name = posixpath.split(part)
    names = {each.lower(): each for each in archive.namelist()}
    listing = names.get(posixpath.join(folder, "_rels", f"{name}.rels").lower())
    related = {}
    for each in ElementTree.fromstring(archive.read(listing)) if listing else ():
        target = posixpath.normpath(posixpath.join("/", folder, each.get("Target", "")))[1:].lower()
        if each.get("Type", "").endswith(f"/{kind}") and target in names:
            related[each.get("Id", "")] = names[target]
    return related


def contains(archive: ZipFile, part: str, pattern: re.Pattern[bytes]) -> bool:
    """A quick search, so that most sheets need no slow XML parse."""
    rest = b""
    with archive.open(part) as member:
        while chunk := member.read(_CHUNK_BYTES):
            if pattern.search(rest + chunk):
                return True
            rest = chunk[-_OVERLAP_BYTES:]
    return False
