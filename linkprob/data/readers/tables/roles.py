"""What a column's name implies about its role. Names are compared in lower case and without punctuation."""

import re
from typing import NamedTuple

_ID_SUFFIX = "(?:id|ids|no|nr|num|number|key|code|name|names|label|title|description|desc)?"
_END_SUFFIX = "(?:node|user|account|vertex)?(?:id|name)?"
_END_STEM = "(?:node|id|name|person|user|protein|gene|author|character|vertex|interactor)(?:id)?"  # node1, node2


def _compile(words: str, suffix: str = f"(?:s|es)?{_ID_SUFFIX}") -> re.Pattern[str]:
    return re.compile(f"(?:{words.replace(' ', '|')}){suffix}")


ROLES = {
    "link": _compile(
        "link transaction trans txn order basket cart invoice receipt bill ticket paper article publication pub "
        "doi work document doc movie film show recipe cocktail hyperedge edge group set team event meeting "
        "session project patent playlist thread post"
    ),
    "entity": _compile(
        "entity entitie item product sku stockcode author coauthor cast actor member(?!number|no) person people "
        "participant attendee inventor player ingredient tag node gene protein drug track song"
    ),
    # A customer's rows may be one link or many, so these alone do not determine a long table.
    "owner": _compile("user customer client shopper account household"),
    "id": _compile("id tid index idx row name title key label no number count description", ""),
    "time": _compile(
        "(?:order|invoice|transaction|purchase|publication|pub|release|event|created)?(?:time|timestamp|date|datetime|year)",
        "(?:at)?",
    ),
    "type": _compile("(?:link|document|item|publication|entry)?type kind", ""),
    "source": _compile(f"source src from sender ego origin {_END_STEM}[1a]", _END_SUFFIX),
    "target": _compile(f"target tgt dst dest destination to receiver recipient alter {_END_STEM}[2b]", _END_SUFFIX),
    # Weak names also label coordinates and intervals, so they count only if the contents agree.
    "weak_source": _compile("tail start u i a x v1", _END_SUFFIX),
    "weak_target": _compile("head end v j b y v2", _END_SUFFIX),
    "weight": _compile(
        "(?:edge)?weight w value count strength score combinedscore frequency freq rating quantity qty", "s?"
    ),
    "quantity": _compile("quantity quantities qty units count", "(?:ordered|sold|purchased)?"),
    "label": _compile("label class truth groundtruth ytrue (?:is|has)(?:link|linked|edge|tie|positive) exists", "s?"),
}
# With one of these words in its name, a column of truth values marks links and non-links.
_LABEL_WORDS = frozenset({"label", "y", "target", "tie", "link", "linked", "edge", "connected", "sign", "present"})
# With one of these words in their names, two columns hold the same kind of node.
_RELATION_WORDS = frozenset(
    [
        "from",
        "to",
        "source",
        "src",
        "friend",
        "follower",
        "followee",
        "followed",
        "following",
        "citing",
        "cited",
        "parent",
        "child",
        "winner",
        "loser",
        "neighbor",
        "neighbour",
        "partner",
        "home",
        "away",
        "manager",
        "supervisor",
        "trustor",
        "trustee",
        "rater",
        "ratee",
        "caller",
        "callee",
        "other",
        "related",
    ]
)
_GENERIC_WORDS = frozenset({"id", "ids", "name", "no", "number", "code", "key", "a", "b", "x", "y"})
_GENERIC_STEMS = ("col", "column", "field", "v", "x", "")
_MEMBER_STEMS = ("item", "product", "author", "member", "actor", "ingredient", "tag", "entity", "person")
_NUMBERED_NAME = re.compile(rf"({'|'.join(_MEMBER_STEMS + _GENERIC_STEMS)})(\d{{1,9}})")


class NumberedColumns(NamedTuple):
    columns: list[int]
    is_generic: bool  # V1, V2, ... say nothing about the contents, unlike item1, item2, ...


def simplify_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _split_words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def has_role(name: str, *roles: str) -> bool:
    """Whether `name` implies any of `roles`."""
    simplified = simplify_name(name)
    return any(ROLES[role].fullmatch(simplified) for role in roles)


def is_known_name(name: str) -> bool:
    """Whether `name` implies any role. A single letter is too likely to be an entity's name."""
    return len(simplify_name(name)) > 1 and has_role(name, *ROLES)


def is_query_key_name(name: str) -> bool:
    """Whether a column of this name groups the rows of a file of queries."""
    return has_role(name, "link") or simplify_name(name) in ("id", "tid", "query", "queryid", "qid")


def is_label_name(name: str) -> bool:
    return has_role(name, "label") or not _LABEL_WORDS.isdisjoint(_split_words(name))


def are_different_kinds(first: str, second: str) -> bool:
    """Whether two column names, such as drug and target, may name two kinds of node."""
    names = (first, second)
    if all(has_role(name, "source", "target", "weak_source", "weak_target") for name in names):
        return False
    first_words, second_words = (_split_words(name) - _GENERIC_WORDS for name in names)
    has_relation_word = not _RELATION_WORDS.isdisjoint(first_words | second_words)
    return bool(first_words and second_words) and first_words.isdisjoint(second_words) and not has_relation_word


def are_known_kinds(first: str, second: str) -> bool:
    """Whether two column names, such as user and item, certainly name two kinds of node."""
    first_roles, second_roles = (
        {role for role in ("link", "owner", "entity") if has_role(name, role)} for name in (first, second)
    )
    return bool(first_roles and second_roles) and first_roles != second_roles


def find_numbered_columns(names: list[str]) -> NumberedColumns:
    """The longest run of names such as item1, item2, ... that starts at 0 or 1. It has two columns or none."""
    runs: dict[str, list[int]] = {}
    first_numbers: dict[str, int] = {}
    for column, name in enumerate(names):
        if match := _NUMBERED_NAME.fullmatch(simplify_name(name)):
            stem = match[1]
            run = runs.setdefault(stem, [])
            first_number = first_numbers.setdefault(stem, int(match[2]))
            if first_number in (0, 1) and int(match[2]) == first_number + len(run):
                run.append(column)
    stem, run = max(runs.items(), key=lambda item: len(item[1]), default=("", []))
    return NumberedColumns(run, stem in _GENERIC_STEMS) if len(run) > 1 else NumberedColumns([], False)
