import asyncio

import pytest
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel, FakeStreamingListLLM, GenericFakeChatModel
from langchain_core.language_models.fake_chat_models import FakeListChatModelError
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphDrained
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

import misstep
from examples.langgraph_agent import build_agent
from misstep.integrations.langchain import MisstepHandler
from misstep_analysis.diagnosis import diagnose

CONFIG = {"callbacks": [MisstepHandler()], "metadata": {"user_id": "u1"}, "configurable": {"thread_id": "t1"}}


def ask(city):
    return {"messages": [("user", f"How is the weather in {city}?")]}


async def read_stream(graph, question):
    return [event async for event in graph.astream(question, CONFIG)]


@pytest.mark.parametrize(
    "run",
    [
        lambda graph, question: graph.invoke(question, CONFIG),
        lambda graph, question: list(graph.stream(question, CONFIG)),
        lambda graph, question: asyncio.run(graph.ainvoke(question, CONFIG)),
        lambda graph, question: asyncio.run(read_stream(graph, question)),
    ],
    ids=["invoke", "stream", "ainvoke", "astream"],
)
def test_a_graph_is_one_trace(captured, run):
    run(build_agent(), ask("Oslo"))
    trace, tool = captured.trace, captured.step("weather")
    asked, answered = [step for step in trace.steps if step.kind == "llm"]
    assert (trace.steps[0].name, trace.steps[0].output) == ("forecaster", "It is sunny.")
    assert (trace.info.user_id, trace.info.session_id) == ("u1", "t1")
    assert asked.output["tool_calls"] == [{"id": "c1", "name": "weather", "arguments": {"city": "Oslo"}}]
    assert [said["role"] for said in answered.input] == ["user", "assistant", "tool"]
    assert (tool.input, tool.output, tool.agent) == ({"city": "Oslo"}, "Sunny in Oslo", "forecaster")
    assert tool.parent_step_id == captured.step("tools").step_id
    assert tool.purpose == "The question is about the weather."
    assert (diagnose(trace).outcome, diagnose(trace).input_tokens) == ("success", 40)
    assert misstep.current() is None


def test_a_batch_is_one_trace_each_and_a_failed_tool_is_blamed(captured):
    build_agent().batch([ask("Oslo"), ask("Atlantis")], CONFIG)
    failed, passed = sorted(map(diagnose, captured.traces), key=lambda summary: summary.outcome)
    assert (failed.outcome, passed.outcome) == ("failure", "success")
    assert "weather" in [suspect.tool for suspect in failed.suspects[:2]]


def test_an_interrupt_is_a_pause(captured):
    graph = (
        StateGraph(MessagesState)
        .add_node("approver", lambda state: interrupt("OK?"))
        .add_edge(START, "approver")
    )
    graph.compile(checkpointer=InMemorySaver()).invoke(ask("Oslo"), CONFIG)
    assert diagnose(captured.trace).outcome == "paused"


def test_streamed_chains_plain_models_and_retrievers_join_the_current_run(captured):
    class Shelf(BaseRetriever):
        def _get_relevant_documents(self, query, **options):
            with misstep.step("scan"):
                return [Document("Returns are free.")]

    chain = ChatPromptTemplate([("user", "{topic}")]) | GenericFakeChatModel(messages=iter(["Quite so."]))
    with misstep.agent("clerk"):
        Shelf().invoke("returns", CONFIG)
        list(chain.stream({"topic": "returns"}, CONFIG))
        FakeStreamingListLLM(responses=["Yes."]).invoke("Sure?", CONFIG)
    assert captured.trace.steps[0].name == "clerk"
    assert captured.step("Shelf").output == [{"content": "Returns are free.", "metadata": {}}]
    assert captured.step("scan").parent_step_id == captured.step("Shelf").step_id
    assert captured.step("RunnableSequence").input == {"topic": "returns"}
    assert captured.step("GenericFakeChatModel").output == {"role": "assistant", "content": "Quite so."}
    assert captured.step("FakeStreamingListLLM").output == "Yes."


def test_own_steps_inside_the_outermost_runnable_join_its_trace(captured):
    look_up = misstep.tool("look_up")(lambda question: "found")
    RunnableLambda(lambda question: look_up(question), name="clerk").batch(["a", "b"], CONFIG)
    assert [[step.name for step in trace.steps] for trace in captured.traces] == [["clerk", "look_up"]] * 2
    assert misstep.current() is None


def test_a_stream_that_breaks_keeps_what_it_had_said(captured):
    with pytest.raises(FakeListChatModelError):
        list(FakeListChatModel(responses=["hello"], error_on_chunk_number=3).stream("Hi", CONFIG))
    assert [(step.status, step.output["content"]) for step in captured.steps] == [("error", "hel")]


def test_a_drained_graph_is_paused(captured):
    with pytest.raises(GraphDrained), misstep.agent("clerk"):
        raise GraphDrained
    assert captured.step("clerk").status == "paused"
