"""BibTeX."""

import re
from functools import cache

lazy import bibtexparser
lazy from bibtexparser import model
lazy from bibtexparser.middlewares import names
lazy from pylatexenc.latex2text import LatexNodes2Text

from linkprob.data.linkset import LinkSet
from linkprob.data.readers.formats.bibliography import Dialect, Record, build_links, split_at
from linkprob.data.readers.limits import check_decompressed_size, check_nesting_depth, compute_bracket_depth
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.source import Source
from linkprob.errors import LinkprobError

_NAME_FIELDS = ("author", "editor", "translator")
_ENTRY_TYPE = "entrytype"
_CITATION_KEY = "citekey"
_ESCAPE_SEQUENCE = re.compile(r"\\.")
_VALUE_TOKEN = re.compile(r'\\.|[{}"#]')


@cache
def _create_latex_decoder() -> LatexNodes2Text:
    return LatexNodes2Text()


def _decode_latex(text: str) -> str:
    if re.search(r"[\\{~]", text):
        text = _create_latex_decoder().latex_to_text(text)
    return " ".join(text.split())


def _format_person(name: str) -> str:
    """'Lee, Kim' and 'Kim Lee' are one name, written the second way."""
    parts = names.parse_single_name_into_parts(name, strict=False)
    return _decode_latex(" ".join([*parts.first, *parts.von, *parts.last, *parts.jr]))


def _split_values(field: str, values: list[str], separator: str | None) -> list[str]:
    if field in _NAME_FIELDS and separator is None:
        return list(map(_format_person, names.split_multiple_persons_names(values[0])))
    default_separator = ";" if ";" in values[0] else ","
    return list(map(_decode_latex, split_at(values, separator or default_separator)))


_DIALECT = Dialect(
    "BibTeX",
    {
        "authors": ("author",),
        "keywords": ("keywords", "keyword", "author_keywords"),
        "year": ("year", "date"),
        "type": (_ENTRY_TYPE,),
        "id": (_CITATION_KEY,),
    },
    _split_values,
)


def _split_concatenation(value: str) -> list[str]:
    """Split a raw value at each # that is outside braces and quotation marks."""
    if "#" not in value:
        return [value]
    operands = []
    start = 0
    depth = 0
    is_quoted = False
    for token in _VALUE_TOKEN.finditer(value):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0 and token[0] == '"':
            is_quoted = not is_quoted
        elif depth == 0 and token[0] == "#" and not is_quoted:
            operands.append(value[start : token.start()])
            start = token.end()
    return [*operands, value[start:]]


class _ValueEvaluator:
    """Removes enclosing marks, expands @string macros and concatenates."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.macros: dict[str, str] = {}
        self.total_length = 0

    def evaluate(self, value: str) -> str:
        operands = map(str.strip, _split_concatenation(value))
        parts = [
            text[1:-1] if text.startswith(("{", '"')) else self.macros.get(text.lower(), text) for text in operands
        ]
        # Macros that double one another grow exponentially.
        self.total_length += sum(map(len, parts))
        check_decompressed_size(self.source.path, self.total_length, len(self.source.content), "Check its macros.")
        return "".join(parts)


def _parse_records(source: Source) -> list[Record]:
    evaluator = _ValueEvaluator(source)
    records: list[Record] = []
    for block in bibtexparser.parse_string(source.text.replace("\u00a0", " "), parse_stack=[]).blocks:
        parsed_block = block
        if isinstance(block, model.ParsingFailedBlock):
            if block.ignore_error_block is None:
                line = (block.start_line or 0) + 1
                raise LinkprobError(f"{source.path}, line {line}: this BibTeX entry is malformed.")
            parsed_block = block.ignore_error_block  # a repeated key or field is harmless
        if isinstance(parsed_block, model.String):
            evaluator.macros[parsed_block.key.lower()] = evaluator.evaluate(parsed_block.value)
        elif isinstance(parsed_block, model.Entry):
            record = {field.key.lower(): [evaluator.evaluate(str(field.value))] for field in parsed_block.fields}
            records.append(record | {_ENTRY_TYPE: [parsed_block.entry_type.lower()], _CITATION_KEY: [parsed_block.key]})
    return records


def read_bibtex(source: Source, settings: ReadSettings) -> LinkSet:
    check_nesting_depth(source.path, compute_bracket_depth(_ESCAPE_SEQUENCE.sub("", source.text), b"{", b"}"))
    try:
        return build_links(source.path, _parse_records(source), _DIALECT, settings)
    except RecursionError as error:  # LaTeX commands also nest without braces
        raise LinkprobError(f"Cannot read {source.path} as BibTeX: a value is nested too deeply.") from error
