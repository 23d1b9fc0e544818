"""The systems: their shape, names and wording. In a text, # stands for a random number."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.simulated.outside import spans


@dataclass
class World:
    name: str
    shape: str  # "tree", "pipeline" or "flat"
    dialect: Callable
    cause: tuple[str, str]
    agents: str
    tools: str  # fetch, check, backup, search, list, poll, write, second write
    tasks: str
    answers: str
    give_ups: str
    look_alikes: str
    nothing_found: str
    outage: str
    bad_argument: str
    rare: str
    soft_error: str
    wrappers: str


WORLDS = [
    World(
        name="claims",
        shape="tree",
        dialect=spans.genai,
        cause=("release", "4.2.0"),
        agents="claims_desk intake assessor fraud_review records",
        tools="fetch_policy score_risk fetch_policy_replica search_clauses list_claims "
        "get_job_status reserve_funds send_payout",
        tasks="Is water damage covered on policy P-#?|Settle claim C-# for the broken windscreen|"
        "What is the excess on policy P-#?",
        answers="Policy P-# covers this, with an excess of # EUR.|All done: the claim is approved for # EUR.",
        give_ups="I'm afraid that information isn't available to me right now.|"
        "Unfortunately our systems aren't cooperating; a colleague will follow up by email.|"
        "I wasn't able to finish this. Please try again later.|"
        "This will have to wait until the records come back online.|"
        "I don't have enough to go on here, so I'd suggest calling your broker.|"
        "Regrettably, no answer can be given at this time.",
        look_alikes="Sorry for the wait! Policy P-# covers this, with an excess of # EUR.|"
        "The error on your last invoice was ours; the failed payment of # EUR has been refunded.|"
        "Unfortunately flood damage is not covered by policy P-#, as clause 4 excludes it.|"
        "I can't approve more than # EUR under this policy, so I approved that amount.",
        nothing_found="You have no open claims on this policy.|"
        "I checked and found no earlier claims, so your discount stands.",
        outage="connection to policy-db-#.internal refused|"
        "could not connect to the policy database (host policy-db-#)|"
        "policy database is unreachable: connection refused",
        bad_argument="invalid date '#/13/2026': expected YYYY-MM-DD|"
        "date '#/14/2026' is not in YYYY-MM-DD format",
        rare="certificate has expired for risk.internal",
        soft_error='{"ok": false, "reason": "ledger locked by batch #"}',
        wrappers="sub-agent failed|delegated task # did not complete",
    ),
    World(
        name="logistics",
        shape="pipeline",
        dialect=spans.openinference,
        cause=("app.region", "cn-north"),
        agents="调度流程 解析员 运单员 审核员 仓储员",
        tools="query_waybill check_customs query_waybill_cache kb_lookup list_parcels poll_export "
        "lock_stock create_shipment",
        tasks="帮我查一下运单#到哪了|订单#的锂电池可以空运吗|请为订单#安排发货",
        answers="运单#已到达上海分拨中心，预计明天送达。|已为您安排发货，单号#。",
        give_ups="很抱歉，暂时无法为您查询，请稍后再试。|系统繁忙，建议您联系人工客服。|"
        "这个问题我目前回答不了。|没能查到相关资料，帮不上忙了。|"
        "不好意思，这次没办成，已转交同事跟进。",
        look_alikes="抱歉让您久等了，运单#已签收。|之前的地址错误已经更正，包裹#明天送达。|"
        "很遗憾，锂电池不能空运，已按规定改为陆运，单号#。",
        nothing_found="您名下目前没有待取的包裹。|已核对，该账户没有异常件。",
        outage="连接运单服务超时（#毫秒）|运单服务响应超时，已等待#秒|请求运单服务#超时",
        bad_argument="参数校验失败：邮编#格式不正确|邮编#无效，应为六位数字",
        rare="磁盘空间不足，无法写入报关单#",
        soft_error='{"code": 500, "msg": "系统内部错误", "data": null}',
        wrappers="节点执行失败|上游步骤#未完成",
    ),
    World(
        name="oncall",
        shape="flat",
        dialect=spans.sparse,
        cause=("model", "small-2"),
        agents="oncall_bot triager investigator reviewer historian",
        tools="get_metrics run_probe get_metrics_fallback search_runbooks list_alerts wait_rollout "
        "open_change apply_change",
        tasks="Why is service checkout-# slow?|Roll back deployment # in staging|"
        "How do we rotate the key for queue #?",
        answers="Latency is back to # ms and the service is healthy.|Done. Change # is live.",
        give_ups="No luck getting that data, so I'm leaving this one for a human.|"
        "I hit a wall here. Escalating to the on-call engineer.|"
        "Couldn't get anywhere with this, sorry.|"
        "I have nothing reliable to tell you about that yet.|"
        "That's beyond what I can do at the moment - you may want to check the dashboard yourself.",
        look_alikes="Root cause: pod # failed with OOMKilled and threw 503 errors. "
        "Raising the limit fixed it.|"
        "Apologies for the noise earlier: the timeout alert # was a false alarm.|"
        "The service was unable to reach its cache for # s; it has recovered.",
        nothing_found="No alerts are firing for that service.|Nothing found: the alert list is clean.",
        outage="deadline exceeded after #ms waiting for prometheus|"
        "prometheus query timed out after # s|timeout while reading from prometheus shard #",
        bad_argument="unknown namespace 'team-#'|namespace team-# does not exist",
        rare="exec format error: /opt/probes/# is not a valid binary",
        soft_error='Traceback (most recent call last):\n  File "q.py", line #\n'
        "ZeroDivisionError: "
        "division by zero",
        wrappers="step failed|worker exited with an error",
    ),
]
