"""An agent with no framework. Start `misstep serve`, then run `python examples/plain_agent.py`."""

import misstep


@misstep.tool
def lookup_order(order_id: str) -> dict[str, str]:
    if order_id != "A1":
        raise LookupError(f"no order {order_id}")
    return {"status": "shipped"}


@misstep.agent
def support(order_id: str) -> str:
    misstep.describe_run(user_id="u17", business_value=40)
    misstep.decide("route", "look it up", {"look it up": 0.9, "ask a person": 0.1}, reason="It has an id.")
    try:
        return f"Your order has {lookup_order(order_id)['status']}."
    except LookupError:
        misstep.record(reasoning="The lookup failed, and there is no other source.", confidence=0.3)
        return "Sorry, I could not find that order."


if __name__ == "__main__":
    misstep.init(release="1.0.0")
    print(support("A1"))
    print(support("B2"))
    print("delivered:", misstep.flush())
