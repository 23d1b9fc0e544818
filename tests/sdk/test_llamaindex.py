import asyncio

import pytest
from llama_index.core.llms import CompletionResponse, MockLLM
from llama_index.core.llms.callbacks import llm_completion_callback
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.response_synthesizers import Generation
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.tools import FunctionTool

import misstep
from examples.llamaindex_agent import ask
from misstep.integrations.llamaindex import instrument_llamaindex
from misstep.model import Usage
from misstep_analysis.diagnosis import diagnose


@pytest.fixture(autouse=True)
def _instrumented():
    instrument_llamaindex()


@pytest.mark.parametrize("streaming", [True, False])
def test_an_agent_is_one_trace(captured, streaming):
    assert asyncio.run(ask("How is the weather in Oslo?", streaming)) == "It is sunny."
    root, asked, tool, answered = captured.trace.steps
    assert (root.agent, root.input, root.output) == (
        "forecaster",
        "How is the weather in Oslo?",
        "It is sunny.",
    )
    assert asked.output["tool_calls"] == [{"id": "c1", "name": "weather", "arguments": {"city": "Oslo"}}]
    assert (tool.input, tool.output, tool.agent) == ({"city": "Oslo"}, "Sunny in Oslo", "forecaster")
    assert tool.purpose == "The question is about the weather."
    assert answered.input[-1] == {"role": "tool", "content": "Sunny in Oslo", "tool_call_id": "c1"}
    assert diagnose(captured.trace).outcome == "success"


def test_a_failed_tool_fails_the_run(captured):
    asyncio.run(ask("How is the weather in Atlantis?"))
    assert captured.step("weather").error.type == "LookupError"
    assert diagnose(captured.trace).outcome == "failure"


def test_a_query_engine_with_its_retriever_and_tokens(captured):
    class Shelf(BaseRetriever):
        def _retrieve(self, query_bundle):
            return [NodeWithScore(node=TextNode(text="Returns are free."), score=0.8)]

    class Counted(MockLLM):
        @llm_completion_callback()
        def complete(self, prompt, **options):
            return CompletionResponse(
                text="Free.", raw={"usage": {"prompt_tokens": 9, "completion_tokens": 2}}
            )

    with misstep.agent("clerk"):
        RetrieverQueryEngine(Shelf(), Generation(Counted())).query("Returns?")
    _, engine, shelf, model = captured.trace.steps
    assert (engine.input, engine.output) == ({"query": "Returns?"}, "Free.")
    assert (shelf.kind, shelf.output) == ("retrieval", [{"content": "Returns are free.", "score": 0.8}])
    assert (model.output, model.usage, model.parent_step_id) == ("Free.", Usage(9, 2), engine.step_id)


def test_a_stream_lasts_until_it_is_read(captured):
    stream = MockLLM().stream_complete("abc")
    assert not captured.steps
    last = list(stream)[-1]
    assert [step.output for step in captured.steps] == [last.text]


def test_a_tool_keeps_arguments_however_they_are_passed(captured):
    FunctionTool.from_defaults(lambda a, b: a + b, name="add")(1, b=2)
    assert captured.step("add").input == {"args": [1], "b": 2}
