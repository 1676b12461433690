"""A table that gives each image of a folder its own payload, as a spreadsheet saves it."""

import csv
import io
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath

from steglight.errors import BadData

NAME_COLUMNS = {"file", "filename", "file name", "file_name", "image", "path", "name"}
PAYLOAD_COLUMNS = {"payload", "message", "text"}
DELIMITERS = ",;\t"


class Manifest:
    """Payloads by the image's path within its folder. A payload is its cell's text, in UTF-8."""

    def __init__(self, path: Path) -> None:
        self._payloads = _read_file(path)

    def __contains__(self, name: Path) -> bool:
        return _key(name.as_posix()) in self._payloads

    def __getitem__(self, name: Path) -> bytes:
        return self._payloads[_key(name.as_posix())]

    def lacking(self, names: Iterable[Path]) -> list[str]:
        """Its entries that are not among `names`."""
        present = {_key(name.as_posix()) for name in names}
        return [name for name in self._payloads if name not in present]


def _key(name: str) -> str:
    """One name, whether macOS has split its accents or Windows has turned its slashes."""
    return PurePath(unicodedata.normalize("NFC", name.strip()).replace("\\", "/")).as_posix()


def _read_file(path: Path) -> dict[str, bytes]:
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadData(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    for delimiter in DELIMITERS:
        if (payloads := _read(path, text, delimiter)) is not None:
            if not payloads:
                raise BadData(f"{path} lists no images")
            return payloads
    raise BadData(f"{path} has no header row with the columns file and payload")


def _read(path: Path, text: str, delimiter: str) -> dict[str, bytes] | None:
    """None if no row is a header with this delimiter. Rows above the header are a title."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    header = None
    payloads: dict[str, bytes] = {}
    try:
        for row in reader:
            where = f"{path}, line {reader.line_num}"
            if header is None:
                header = _header(row, where)
            elif any(cell.strip() for cell in row):
                name, payload = _entry(row, header, where)
                if payloads.setdefault(name, payload) != payload:
                    raise BadData(f"{where}: {name} already has another payload")
    except csv.Error as error:
        if header is not None:
            raise BadData(f"{path}, line {reader.line_num}: {error}") from None
    return None if header is None else payloads


def _header(row: list[str], where: str) -> tuple[int, int, int] | None:
    """The columns of the name and of the payload, and the number of columns that have a title."""
    titles = [cell.strip().lower() for cell in row]
    columns = []
    for exact, others in (("file", NAME_COLUMNS), ("payload", PAYLOAD_COLUMNS)):
        wanted = {exact} if exact in titles else others
        columns.append([index for index, title in enumerate(titles) if title in wanted])
    if not all(columns):
        return None
    if any(len(found) > 1 for found in columns):
        raise BadData(f"{where}: several columns could be meant; call one file and one payload")
    return (
        columns[0][0],
        columns[1][0],
        max(index + 1 for index, title in enumerate(titles) if title),
    )


def _entry(row: list[str], header: tuple[int, int, int], where: str) -> tuple[str, bytes]:
    name, payload, width = header
    if any(row[width:]):
        raise BadData(
            f"{where}: there are more cells than columns; put a payload with separators in quotes"
        )
    cells = defaultdict(str, enumerate(row))
    if not cells[name].strip() or not cells[payload].strip():
        raise BadData(f"{where}: the {'payload' if cells[name].strip() else 'file name'} is empty")
    return _key(cells[name]), cells[payload].encode()
