"""A tool loop on the OpenAI client. Start `misstep serve`, then run `python examples/openai_agent.py`."""

import json

from openai import OpenAI
from scripted_api import scripted_api

import misstep
from misstep.integrations.openai import wrap_openai


@misstep.tool
def weather(city: str) -> str:
    return f"Sunny in {city}"


@misstep.agent
def forecaster(client: OpenAI, question: str) -> str:
    messages = [{"role": "user", "content": question}]
    asked = client.chat.completions.create(model="scripted", messages=messages).choices[0].message
    messages.append(asked)
    for call in asked.tool_calls:
        result = weather(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    stream = client.chat.completions.create(
        model="scripted", messages=messages, stream=True, stream_options={"include_usage": True}
    )
    return "".join(choice.delta.content or "" for chunk in stream for choice in chunk.choices)


if __name__ == "__main__":
    misstep.init()
    with scripted_api() as url:
        print(forecaster(wrap_openai(OpenAI(base_url=url, api_key="unused")), "How is the weather in Oslo?"))
    print("delivered:", misstep.flush())
