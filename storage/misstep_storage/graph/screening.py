"""Lets through one statement of read clauses and nothing else.

A read-only transaction stops writes, but not clauses and procedures that reach files or the network.
"""

import re

from misstep_storage.contract import BadRequest

MAX_QUERY_LENGTH = 10_000
MAX_DEPTH = 40

_TOKEN = re.compile(
    r"""(?P<skip>[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)
      | (?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
      | (?P<quoted>(?:`[^`]*`)+)
      | (?P<word>\$?[^\W\d]\w*)
      | (?P<number>\$?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?(?!\w))
      | (?P<sign>(?!/\*)[-+*/%^=<>~!&|.,:;()\[\]{}])""",
    re.DOTALL | re.VERBOSE,
)
_OPENING_WORDS = {"MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN", "CALL"}
_REFUSED_WORD = re.compile(
    "ALTER|ATTACH|COPY|CREATE|DELETE|DENY|DETACH|DROP|EXPORT|FOREACH|GRANT|IMPORT|INSERT|INSTALL|LOAD|MERGE|"
    "NODETACH|REMOVE|RENAME|REVOKE|SET|SHOW|TERMINATE|TRANSACTIONS|USE|YIELD"
)


def screen(query: str) -> None:
    """Raises `BadRequest`, naming the cause, unless the query can only read the graph."""
    if len(query) > MAX_QUERY_LENGTH:
        raise BadRequest(f"the query is longer than {MAX_QUERY_LENGTH:,} characters")
    # Neo4j expands these before it reads the query, so one could close a string or spell a keyword.
    if re.search(r"\\u", query, re.IGNORECASE):
        raise BadRequest(r"\u escapes are not allowed; write the character itself, or pass a parameter")
    tokens = _tokens(query)
    if tokens[-1:] == [";"]:
        tokens.pop()
    if not tokens or tokens[0] not in _OPENING_WORDS:
        raise BadRequest("only read queries are allowed: begin with MATCH, WITH, UNWIND or RETURN")
    depth = 0
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth > MAX_DEPTH:
            raise BadRequest(f"the query is nested more than {MAX_DEPTH} deep")
        if cause := _objection(before, token, after):
            raise BadRequest(f"only one read-only statement is allowed: {cause}")


def _objection(before: str, token: str, after: str) -> str | None:
    if token == ";":
        return "there is a second one after ';'"
    if before == "." and after == "(":
        return "functions with a namespace are refused"
    if _REFUSED_WORD.fullmatch(token):
        return f"{token} is refused (as a name, put it in backticks)"
    if token == "CALL" and after not in ("{", "("):
        return "procedure calls are refused"
    return None


def _tokens(query: str) -> list[str]:
    """Words in upper case, signs as they are, and every literal or quoted name as its kind."""
    tokens, position = [], 0
    while position < len(query):
        match = _TOKEN.match(query, position)
        if not match:
            raise BadRequest(f"cannot read the query at {query[position : position + 20]!r}")
        if match.lastgroup in ("word", "sign"):
            tokens.append(match[0].upper())
        elif match.lastgroup != "skip":
            tokens.append(f"<{match.lastgroup}>")
        position = match.end()
    return tokens
