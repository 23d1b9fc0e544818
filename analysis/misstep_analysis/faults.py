"""Well-known classes of error, recognised by status code, type and wording in English or Chinese."""

import re
from functools import lru_cache

# A date that cannot be parsed is the caller's mistake, and no broken reply.
_NO_VALUE = r"(?! (\w+ ){0,2}(date|time|amount|number|argument|parameter)| ['\"])"
# The first that matches decides, so narrow classes come before broad ones.
_WORDING = {
    "turn_limit": r"recursion ?limit|graphrecursion|max(imum)?[ _]?(number of )?"
    r"(turns|steps|iterations|messages|rounds|hops|hand-?offs|tool calls|polls)"
    r"|(turn|step|iteration|hand-?off)s?[ _]?(limit|budget|cap\b)|request_limit|too many (turns|steps|iter)"
    r"|(limit|budget|cap) of \d+ (steps|turns|iterations|rounds)"
    r"|(after|exceeded) \d+ (steps|turns|iterations)"
    r"|最大(轮|步|迭代)|(轮|步)[数次].{0,4}(上限|限制)",
    "context_length": r"context[ _]?(length|window)|maximum context|(prompt|input) (is )?too (long|large)"
    r"|exceeds (what )?the model"
    r"|too many (input )?tokens|token limit|reduce the length|上下文.{0,6}(超|过长)|超.{0,8}上下文",
    "content_filter": r"content[ _]?(filter|policy|management)|safety (system|filter)|moderation"
    r"|内容(审核|过滤|安全)",
    "rate_limit": r"rate[ _-]?limit|too many (requests|calls)|throttl|slow down|resource[ _]?exhausted"
    r"|(?<!disk )(?<!storage )quota|requests? (per|limit|rate)|限流|频繁|频率|配额|速率|请求过多|次数超",
    "auth": r"unauthori[sz]ed|unauthenticated|authenticat|auth(error| fail)|credentials?|api[ _-]?key"
    r"|(token|session|login) (has |is |was )?(expired|invalid|revoked)"
    r"|(expired|invalid|revoked) (\w+ )?token\b(?! at| in)|未授权|认证|鉴权|密钥|凭证|令牌|未登录|身份验证",
    "permission": r"forbidden|permission|access (is )?denied|privilege|not authori[sz]ed|权限|无权|禁止访问",
    "timeout": r"time[d ]?[ -]?out|deadline(?! (has|had|for|to|is in)\b)|time (limit|budget)"
    r"|(did not|didn't|failed to) (respond|answer|reply)"
    r"|no (response|reply|answer) (from|within|after|in)|took too long|超时|[未无没]有?响应",
    "unreachable": r"connection|connecterror|(not|n't|unable to|failed to) (connect|reach|be reached)|econn"
    r"|unreachable|(service|server|backend|upstream|temporarily) ?(is )?(currently )?unavailable"
    r"|bad gateway|overloaded|broken pipe|no healthy|\b(is|are) (down|offline)|name resolution"
    r"|(for|under|undergoing|scheduled) maintenance|maintenance (mode|window)|socket hang"
    r"|circuit ?(is )?(breaker|open)|连接|服务.{0,4}不可用|服务器?繁忙|维护中|正在维护|网络",
    "server_error": r"internal ?error|server ?error|内部错误|服务器错误",
    "malformed": r"jsondecode|json\.parse|(invalid|malformed|valid|truncated|incomplete) json|unterminated"
    r"|expecting (value|property|')|unexpected (end|eof|token)|pars(e|er|ing) ?e"
    rf"|(not|n't|to) (parse|decode){_NO_VALUE}|解析(?!.{{0,2}}(日期|时间|参数|金额))",
    "deadlock": r"deadlock|lock wait|(database|table|row) is locked|死锁",
    "conflict": r"conflict|(modified|changed|updated) (by|since|concurrently)|stale (version|write)|冲突",
    "duplicate": r"duplicate|already (exists|been)|unique constraint|已存在|重复",
    "no_funds": r"(insufficient|not enough) (funds|balance|credit)|balance (is )?(not enough|too low|insuff)"
    r"|余额不",
    "wrong_sum": r"(not|n't) (add|sum) up|(amount|total|sum)s? (mismatch|do(es)?( not|n't) (match|equal))"
    r"|[金总]额.{0,6}不(符|一致|匹配)",
    "declined": r"declined|(issuer|bank) (rejected|refused)|(rejected|refused) by (the )?(issuer|bank)|拒付",
    "sold_out": r"sold out|out of stock|fully booked|(not enough|insufficient|no) (\w+ )?(seats|stock|rooms"
    r"|inventory)|售罄|缺货|库存不足|已满|没有空",
    "missing": r"required|missing|must (be )?(provide|suppl|specif|include|give)|mandatory|keyerror"
    r"|not (be )?(provided|supplied|specified|given|empty)|\bno (\w+ ){1,2}(provided|supplied|given)"
    r"|without an? |缺少|缺失|必填|不能为空|未提供",
    "not_found": r"not ?found|no such|(does not|doesn't) exist|(not|n't) (find|locate)|\bunknown \w+"
    r"|\bno \w+ (with|match|found|exists)|不存在|未找到|[找查]不到|没有找到",
    "invalid": r"invalid|not (a )?valid|validation|must (be|match)|\bformat|\bexpected"
    r"|(not|n't|to) parse|unrecogni[sz]ed|malformed|无效|格式|不合法|非法|无法解析",
}
_PATTERNS = {name: re.compile(wording) for name, wording in _WORDING.items()}
BY_STATUS = {
    401: "auth",
    403: "permission",
    408: "timeout",
    429: "rate_limit",
    500: "server_error",
    502: "unreachable",
    503: "unreachable",
    504: "timeout",
    529: "unreachable",
}
_STATUS = re.compile(
    r"(?:\b(?:https?(?:/[\d.]+)?|status|code|error|returned|responded|got)(?:[ _]?(?:code|error|with))?"
    r"|状态码|错误码|返回)[\s:=：\"'(]{0,4}([45]\d\d)(?![\d.,]\d|\d|\s?m?s\b)"
    r"|(?:^|[(\[])([45]\d\d)(?:[)\]:]|$| -)"
    r"|\b([45]\d\d):? (?:bad|unauth|forbid|not found|too many|internal|service|gateway|client e|server e"
    r"|conflict|unproc|request|rate|payment req|from )",
    re.IGNORECASE,
)
_FIELD = r"['\"`]?([a-z][a-z0-9_.]{1,40})['\"`]?"
_NOUN = r"(?:argument|parameter|param|field|property|key|value)"
_SUBJECTS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"['\"`]([a-z][a-z0-9_.]{1,40})['\"`]",
        rf"{_NOUN}s?:? (?!is\b|was\b|missing|required|not\b|must\b|for\b){_FIELD}",
        rf"(?<![\w<])(?!{_NOUN}|is\b|was\b){_FIELD}(?: {_NOUN})?:? (?:is |was |field )?"
        r"(?:required|missing|mandatory|must be|not (?:provided|supplied|given)|cannot be empty)",
        r"(?:missing|provide|supply|specify|without|no) (?:required |an? |the )*"
        rf"(?!{_NOUN}|required){_FIELD}",
        rf"(?:参数|字段|缺少)\W{{0,2}}{_FIELD}",
    )
]

# Trying again can cure these.
TRANSIENT = frozenset({"rate_limit", "timeout", "unreachable", "server_error"})
# These come from outside, whatever the agent sent.
EXTERNAL = TRANSIENT | {"auth", "permission"}
# The call itself was wrong, in ways that only the rest of the message tells apart.
REFUSALS = frozenset({"missing", "not_found", "invalid"})
# Two errors of such a class from one source are one fault, however they are worded.
SELF_EXPLAINING = (EXTERNAL - {"server_error"}) | {
    "turn_limit",
    "context_length",
    "content_filter",
    "malformed",
}


@lru_cache(maxsize=4096)
def classify(error_type: str | None, message: str, status_code: int | None) -> str | None:
    """The class of an error, or None if it is particular to the application."""
    if status_code in BY_STATUS:
        return BY_STATUS[status_code]
    text = f"{error_type or ''} {message[:400]}".lower()
    found = _first_class(text)
    # A type such as KeyError or ValidationError covers every kind of refusal, so the message decides.
    if found in REFUSALS:
        found = _first_class(message[:400].lower()) or found
    if found == "timeout" and re.search(r"connect\w*error|operationalerror", text):
        return "unreachable"
    return found or ("not_found" if status_code == 404 else None)


def _first_class(text: str) -> str | None:
    return next((name for name, pattern in _PATTERNS.items() if pattern.search(text)), None)


def status_in(message: str) -> int | None:
    """The HTTP error status that a message quotes. An amount or an id of three digits is none."""
    found = _STATUS.search(message, 0, 400)
    return int(found[found.lastindex or 0]) if found else None


def subject_of(message: str) -> str | None:
    """The argument that a message says is missing."""
    found = next(filter(None, (pattern.search(message) for pattern in _SUBJECTS)), None)
    return found[1].lower().rstrip(".") if found else None
