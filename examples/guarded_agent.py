"""A desk that survives an outage. Start `misstep serve`, then run `python examples/guarded_agent.py`."""

import asyncio

import misstep
from misstep import guards


@misstep.tool
@guards.breaker(failures=1, reset=30)
@guards.retry(on=ConnectionError, attempts=3, wait=0.05)
async def search_web(topic: str) -> list[str]:
    print("  calling the search API")
    raise ConnectionError("503 Service Unavailable")


@misstep.tool
async def search_archive(topic: str) -> list[str]:
    return [f"Last year's survey of {topic} [1]"]


@misstep.agent
@guards.idempotent
@guards.fallback(search_archive)
@guards.retry(on=ConnectionError)  # It adds no calls: the tool has already used up its attempts.
@guards.gate(citations=1)
async def researcher(topic: str) -> list[str]:
    return await search_web(topic)


@misstep.agent
@guards.optional(default="no chart")
@guards.deadline(0.2)
async def illustrator(topic: str) -> str:
    await asyncio.sleep(60)
    return "a chart"


@misstep.agent
@guards.budget(tokens=50_000)
@guards.deadline(30)
async def desk(topic: str) -> str:
    notes, chart = await asyncio.gather(researcher(topic), illustrator(topic))
    return f"{notes[0]}, with {chart}."


if __name__ == "__main__":
    misstep.init()
    print(asyncio.run(desk("solar power")))
    print(asyncio.run(desk("wind power")))  # The breaker is open, so the API is left alone.
    print("delivered:", misstep.flush())
