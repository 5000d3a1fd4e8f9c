"""The parts of a workbook that hold no cells: its list of sheets, its styles, and their links."""

from collections.abc import Mapping, Sequence

from headrace_query_runner.results.exports.xlsx_cells import NUMBER_FORMATS

_SCHEMAS = "http://schemas.openxmlformats.org"
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_MEDIA = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_FIRST_CUSTOM_FORMAT = 164

XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'


def sheet_path(number: int) -> str:
    return f"xl/worksheets/sheet{number}.xml"


def package_parts(sheet_names: Sequence[str]) -> dict[str, str]:
    """By path. The names are not escaped."""
    paths = [sheet_path(number) for number in range(1, len(sheet_names) + 1)]
    overrides = "".join(
        f'<Override PartName="/{path}" ContentType="{_MEDIA}.worksheet+xml"/>' for path in paths
    )
    sheets = "".join(
        f'<sheet name="{name}" sheetId="{number}" r:id="rId{number}"/>'
        for number, name in enumerate(sheet_names, 1)
    )
    links = {path.removeprefix("xl/"): "worksheet" for path in paths} | {"styles.xml": "styles"}
    return {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Override PartName="/xl/workbook.xml" ContentType="{_MEDIA}.sheet.main+xml"/>'
            f'<Override PartName="/xl/styles.xml" ContentType="{_MEDIA}.styles+xml"/>'
            f"{overrides}</Types>"
        ),
        "_rels/.rels": _relationships({"xl/workbook.xml": "officeDocument"}),
        "xl/workbook.xml": (
            f'<workbook {MAIN} xmlns:r="{_RELATION}"><sheets>{sheets}</sheets></workbook>'
        ),
        "xl/_rels/workbook.xml.rels": _relationships(links),
        "xl/styles.xml": _styles(),
    }


def _relationships(kind_by_target: Mapping[str, str]) -> str:
    links = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATION}/{kind}" Target="{target}"/>'
        for number, (target, kind) in enumerate(kind_by_target.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'


def _styles() -> str:
    numbered = list(enumerate(NUMBER_FORMATS.values(), _FIRST_CUSTOM_FORMAT))
    formats = "".join(f'<numFmt numFmtId="{id}" formatCode="{code}"/>' for id, code in numbered)
    styles = "".join(f'<xf numFmtId="{id}" xfId="0" applyNumberFormat="1"/>' for id, _ in numbered)
    return (
        f"<styleSheet {MAIN}><numFmts>{formats}</numFmts>"
        '<fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>'
        '<fills><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills><borders><border/></borders>'
        f'<cellStyleXfs><xf/></cellStyleXfs><cellXfs><xf xfId="0"/>{styles}</cellXfs>'
        '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
    )
