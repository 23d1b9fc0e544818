"""A tool loop on the Anthropic client. Start `misstep serve`, then run this file."""

from anthropic import Anthropic
from scripted_api import scripted_api

import misstep
from misstep.integrations.anthropic import wrap_anthropic


@misstep.tool
def weather(city: str) -> str:
    return f"Sunny in {city}"


@misstep.agent
def forecaster(client: Anthropic, question: str) -> str:
    messages = [{"role": "user", "content": question}]
    asked = client.messages.create(model="scripted", max_tokens=200, messages=messages)
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": weather(**block.input)}
        for block in asked.content
        if block.type == "tool_use"
    ]
    messages += [{"role": "assistant", "content": asked.content}, {"role": "user", "content": results}]
    with client.messages.stream(model="scripted", max_tokens=200, messages=messages) as stream:
        return stream.get_final_text()


if __name__ == "__main__":
    misstep.init()
    with scripted_api() as url:
        client = wrap_anthropic(Anthropic(base_url=url, api_key="unused"))
        print(forecaster(client, "How is the weather in Oslo?"))
    print("delivered:", misstep.flush())
