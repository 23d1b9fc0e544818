"""A LlamaIndex agent with a scripted model. Start `misstep serve`, then run this file."""

import asyncio

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
from llama_index.core.llms.mock import MockFunctionCallingLLM

import misstep
from misstep.integrations.llamaindex import instrument_llamaindex


def script(messages: list[ChatMessage], **options) -> ChatMessage:
    last = messages[-1]
    if last.role == "tool":
        answer = "It is sunny." if "Sunny" in last.content else "Sorry, I could not find out."
        return ChatMessage(role="assistant", content=answer)
    city = last.content.split()[-1].rstrip("?")
    call = ToolCallBlock(tool_call_id="c1", tool_name="weather", tool_kwargs={"city": city})
    return ChatMessage(role="assistant", blocks=[call])


def weather(city: str) -> str:
    """Today's weather in a city."""
    misstep.record(purpose="The question is about the weather.")
    if city != "Oslo":
        raise LookupError(f"no station in {city}")
    return "Sunny in Oslo"


async def ask(question: str, streaming: bool = True) -> str:
    model = MockFunctionCallingLLM(response_generator=script, is_chat_model=True)
    return str(
        await FunctionAgent(name="forecaster", llm=model, tools=[weather], streaming=streaming).run(question)
    )


if __name__ == "__main__":
    misstep.init()
    instrument_llamaindex()
    print(asyncio.run(ask("How is the weather in Oslo?")))
    print("delivered:", misstep.flush())
