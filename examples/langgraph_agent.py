"""A LangGraph agent with a scripted model. Start `misstep serve`, then run this file."""

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import misstep
from misstep.integrations.langchain import MisstepHandler


class ScriptedModel(BaseChatModel):
    _llm_type = "scripted"

    def _generate(self, messages, *arguments, **options) -> ChatResult:
        last = messages[-1]
        if last.type == "tool":
            reply = AIMessage("Sorry, I could not find out." if last.status == "error" else "It is sunny.")
        else:
            city = last.text.split()[-1].rstrip("?")
            reply = AIMessage("", tool_calls=[{"id": "c1", "name": "weather", "args": {"city": city}}])
        reply.usage_metadata = {"input_tokens": 20, "output_tokens": 5, "total_tokens": 25}
        return ChatResult(generations=[ChatGeneration(message=reply)])


@tool
def weather(city: str) -> str:
    """Today's weather in a city."""
    misstep.record(purpose="The question is about the weather.")
    if city != "Oslo":
        raise LookupError(f"no station in {city}")
    return "Sunny in Oslo"


def build_agent():
    model = ScriptedModel()
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([weather], handle_tool_errors=True))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile(name="forecaster")


if __name__ == "__main__":
    misstep.init()
    question = {"messages": [("user", "How is the weather in Oslo?")]}
    print(build_agent().invoke(question, {"callbacks": [MisstepHandler()]})["messages"][-1].text)
    print("delivered:", misstep.flush())
