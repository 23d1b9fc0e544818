import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters

from tests.loop.traffic import analysed, call, run


def test_an_assistant_fetches_a_pattern_and_its_evidence_over_stdio(services):
    [failure] = analysed(
        services, [run(call("book", error="cannot read date", day="tomorrow", note="x " * 900))]
    )
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "misstep_api", "mcp"], env=dict(os.environ)
    )

    async def converse():
        async with Client(command) as client:

            async def ask(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result
                return json.loads(result.content[0].text)

            tools = (await client.list_tools()).tools
            assert all(tool.annotations.read_only_hint for tool in tools)
            [listed] = (await ask("list_patterns"))["items"]
            [evidence] = (await ask("get_pattern", pattern_id=listed["id"]))["evidence"]
            assert evidence["origin"]["arguments"]["day"] == "tomorrow"
            outline = await ask("get_trace", trace_id=failure.trace_id)
            assert outline["steps"][1]["input"].endswith("…")
            step = await ask("get_step", trace_id=failure.trace_id, step_id=evidence["origin"]["step_id"])
            assert len(step["input"]["note"]) == 1800
            assert len((await ask("get_cases", pattern_id=listed["id"]))["items"]) == 1
            assert (await ask("list_tool_health"))["items"][0]["name"] == "book"
            assert (await ask("list_routes"))["items"][0]["name"] == "support"
            assert (await ask("list_knowledge_gaps"))["items"] == []
            missing = await client.call_tool("get_pattern", {"pattern_id": "none"})
            assert missing.is_error
            assert "no pattern has the id" in missing.content[0].text

    asyncio.run(converse())
