"""Puts the common words of Chinese error messages into English, for models that know only English."""

import re

from misstep_storage.words import UNSPACED_RUN

_ENTRIES = """
缺少 missing|缺失 missing|必填 required|必须 must|必需 required|需要 required|不能为空 is required
未提供 not provided|提供 provide|参数 parameter|字段 field|日期 date|时间 time|格式 format|类型 type
无效 invalid|不合法 invalid|非法 invalid|不正确 incorrect|有误 incorrect|错误 error|异常 error|失败 failed
校验 validation|验证 validation|不存在 not found|未找到 not found|找不到 not found|没有找到 not found
查无 not found|已存在 already exists|重复 duplicate|冲突 conflict|死锁 deadlock|锁定 locked|已过期 expired
过期 expired|已取消 cancelled|取消 cancel|已关闭 closed|不支持 not supported|不允许 not allowed
不可用 not available|被拒绝 declined|被拒 declined|拒绝 declined|不足 insufficient|不够 not enough
不匹配 does not match|不一致 does not match|超过 exceeds|超出 exceeds|上限 limit|限额 limit|限制 limit
过大 too large|太大 too large|过长 too long|已满 full|为空 empty|范围 range|无法 cannot|不能 cannot
订单号 order id|订单 order|用户 user|客户 customer|账户 account|账号 account|余额 balance|金额 amount
价格 price|总价 total|支付 payment|付款 payment|退款 refund|信用卡 card|银行卡 card|发票 invoice
币种 currency|货币 currency|优惠券 coupon|库存 stock|缺货 out of stock|售罄 sold out|商品 item|产品 product
数量 quantity|地址 address|邮编 postal code|城市 city|航班 flight|座位 seats|酒店 hotel|房间 room
预订 booking|物流 shipping|运单 shipment|邮箱 email|邮件 email|手机号 phone|文件 file|目录 directory
磁盘 disk|空间 space|内存 memory|数据库 database|数据表 table|表 table|列 column|记录 record|数据 data
语法 syntax|查询 query|请求 request|服务 service|接口 API|模型 model|版本 version|编号 id|名称 name
状态 status|应为 should be|应该 should|只能 can only|至少 at least|最多 at most|大于 greater than
小于 less than|等于 equal|数字 digits|整数 integer|字符串 string|字符 characters|长度 length|大小 size
重量 weight|内容 content|结果 result|配置 configuration|模板 template|证书 certificate|签名 signature
密码 password|验证码 verification code|读取 read|写入 write|上传 upload|下载 download|发送 send|创建 create
更新 update|删除 delete|保存 save|提交 submit|识别 recognise|匹配 match|符合 conform|要求 requirement
规则 rule|损坏 corrupt|冻结 frozen|停用 disabled|禁用 disabled|失效 expired|占用 occupied|未知 unknown
任务 task|审批 approval|合同 contract|仓库 warehouse|收件人 recipient|图片 image|编码 code|索引 index
"""
_ENGLISH = dict(entry.split(" ", 1) for entry in re.split(r"[|\n]", _ENTRIES.strip()))
_TERM = re.compile("|".join(sorted(_ENGLISH, key=len, reverse=True)))


def in_english(text: str) -> str | None:
    """A word-for-word rendering, or None if too much of the text is unknown to the glossary."""
    written = sum(map(len, UNSPACED_RUN.findall(text)))
    if not written:
        return text
    glossed = _TERM.sub(lambda term: f" {_ENGLISH[term[0]]} ", text)
    if sum(map(len, UNSPACED_RUN.findall(glossed))) > 0.45 * written:
        return None
    return " ".join(re.sub(r"[^\x00-\x7f]+", " ", glossed).split())
