"""Application errors of one tool, each worded several ways, with nothing but the wording to go by."""

from sklearn.metrics import adjusted_rand_score

from misstep.model import Error, Fragment, Step
from misstep_analysis.jobs import analyze
from misstep_api.traces import with_patterns
from misstep_storage.contract import TraceFilter

# A tool, then a line for each of its faults.
_FAULTS = """
refund_order
refund window has closed for order 123|order 55 is too old to refund|refunds are only possible within 30 days
refund amount 50 exceeds the original charge|cannot refund more than was paid|amount is above the payment
order 123 was already refunded|a refund has already been issued for this order|duplicate refund request

book_meeting
the room is occupied at that time|room 4 is already booked for this slot|time slot is taken
start time is in the past|cannot schedule a meeting in the past|the meeting date has already passed
attendee list is too long|too many participants|at most 20 attendees are allowed

run_sql
syntax error at or near FROM|You have an error in your SQL syntax|SQL syntax error near line 3
relation orders does not exist|no such table: orders|table orders not found
division by zero|attempted to divide by zero|除数不能为零

upload_file
file is larger than 10 MB|upload exceeds the maximum size|file too big|文件过大
unsupported file type|this kind of file is not accepted|file format is not supported|不支持的文件类型
no space left on device|disk is full|storage volume out of space|磁盘空间不足

send_email
recipient address is not valid|invalid email address|malformed recipient|邮箱地址格式不正确
mailbox is full|recipient's inbox is over capacity|the recipient has no mailbox space left
message rejected as spam|blocked by the spam filter|mail flagged as junk

convert_currency
unsupported currency XYZ|currency code is not recognised|unknown currency|不支持的币种
amount must be positive|negative amounts are not allowed|amount has to be greater than zero

deploy_service
image not found in registry|could not pull the container image|no such image tag
health check failed after rollout|readiness probe is failing|the new pods never became healthy
not enough memory on any node|insufficient memory to schedule the pod|out of memory

create_ticket
title is required|missing field: title|a ticket needs a title
priority is required|missing field: priority|priority must be provided
project is archived|cannot add tickets to an archived project|the project has been archived and is read-only

ship_parcel
we do not deliver to this country|address is outside the delivery area|shipping to that region is unavailable
parcel is heavier than 30 kg|weight limit exceeded|package too heavy
invalid postal code|postcode not recognised|zip code is wrong|邮编无效

查询物流
运单号123不存在|查不到该运单|没有找到运单456
收件人手机号校验失败|手机号后四位不匹配|收件人手机号不正确
"""


def score_paraphrases(services) -> float:
    """The adjusted Rand index when every error has the same type and no status code."""
    truth = {}
    for tool, *faults in (block.splitlines() for block in _FAULTS.strip().split("\n\n")):
        for fault in faults:
            for message in fault.split("|") * 3:
                trace_id = f"t{len(truth)}"
                error = Error(type="ToolError", message=message)
                step = Step(trace_id, "1", name=tool, kind="tool", tool=tool, status="error", error=error)
                services.store.write([Fragment(trace_id, [step])])
                truth[trace_id] = fault
    analyze(services.store, services.embedder)
    summaries = with_patterns(services, list(services.store.summaries(TraceFilter())))
    return adjusted_rand_score(
        [truth[one.trace_id] for one in summaries], [one.pattern_id for one in summaries]
    )
