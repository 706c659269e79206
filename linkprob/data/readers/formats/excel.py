"""Excel workbooks (.xlsx)."""

import io
import zipfile
from xml.etree.ElementTree import ParseError

lazy import openpyxl
lazy from openpyxl.worksheet._read_only import ReadOnlyWorksheet

from linkprob.data.readers.limits import check_decompressed_size
from linkprob.data.readers.settings import ReadSettings, format_remedy
from linkprob.data.readers.source import Source
from linkprob.data.readers.tables.grid import Grid, format_cell
from linkprob.errors import LinkprobError

_WORKBOOK_ERRORS = (zipfile.BadZipFile, ParseError, LookupError, ValueError, TypeError, OSError)
_CELL_BYTES = 8


def _read_rows(source: Source, worksheet: ReadOnlyWorksheet) -> list[list[str]]:
    """The sheet's rows, or no rows if every cell is empty."""
    worksheet.reset_dimensions()  # declared dimensions may be wrong, and would pad every row
    rows = []
    byte_count = 0
    for values in worksheet.iter_rows(values_only=True):
        rows.append(list(map(format_cell, values)))
        # Gaps and shared strings take no space in the file, so the archive's size does not bound them.
        byte_count += _CELL_BYTES * (len(values) + 8) + sum(map(len, rows[-1]))
        check_decompressed_size(source.path, byte_count, len(source.content), "Save the sheet as CSV.")
    return rows if any(map(any, rows)) else []


def read_excel(source: Source, settings: ReadSettings) -> Grid:
    """Read the sheet that `settings` names, or else the only sheet with data."""
    try:
        workbook = openpyxl.load_workbook(io.BytesIO(source.content), read_only=True, data_only=True, keep_links=False)
        worksheets = {worksheet.title: worksheet for worksheet in workbook.worksheets}
        selected_names = [name for name in worksheets if settings.sheet is None or name == str(settings.sheet)]
        sheets = {name: rows for name in selected_names if (rows := _read_rows(source, worksheets[name]))}
    except LinkprobError:
        raise
    except _WORKBOOK_ERRORS as error:
        raise LinkprobError(f"{source.path} is not an .xlsx workbook. Save it as one, or as CSV.") from error
    if selected_names and not sheets:
        raise LinkprobError(f"{source.path} is empty.")
    if len(sheets) != 1:
        listing = ", ".join(map(repr, sheets or worksheets))
        raise LinkprobError(f"{source.path} has the sheets {listing}. Choose with {format_remedy(sheet='NAME')}.")
    name, rows = sheets.popitem()
    return Grid.from_rows(source.path, rows, f"sheet {name!r}")
