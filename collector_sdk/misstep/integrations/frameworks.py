"""Mirrors a framework's own tree of runs as steps."""

from collections.abc import Hashable

from misstep.live import LiveStep, current

# A run whose end is never reported must not stay for ever.
_MOST_OPEN = 50_000


class OpenSteps:
    """The steps under way, by the framework's id for them. Any thread may use it."""

    def __init__(self) -> None:
        # For a run that is passed over, the step is its nearest recorded ancestor, which it does not own.
        self._steps: dict[Hashable, tuple[LiveStep | None, bool]] = {}
        self._entered: set[LiveStep] = set()

    def parent(self, parent_id: Hashable) -> LiveStep | None:
        """The framework's parent, or a step that the user's own code has opened beneath it."""
        theirs, innermost = self.nearest(parent_id), current()
        ancestor = innermost
        while ancestor is not None and ancestor is not theirs and ancestor not in self._entered:
            ancestor = ancestor.parent
        return innermost if theirs is None or ancestor is theirs else theirs

    def begin(self, run_id: Hashable, parent: LiveStep | None, name: str, kind: str, enter: bool) -> LiveStep:
        """With `enter`, the step is also current for the code that runs inside it."""
        step = LiveStep(name, kind, parent)
        self._remember(run_id, step, owned=True)
        if enter:
            self._entered.add(step.enter())
        return step

    def pass_over(self, run_id: Hashable, parent: LiveStep | None) -> None:
        self._remember(run_id, parent, owned=False)

    def nearest(self, run_id: Hashable) -> LiveStep | None:
        """The run's step, or its ancestor's if it was passed over."""
        return self._steps.get(run_id, (None, False))[0]

    def get(self, run_id: Hashable) -> LiveStep | None:
        step, owned = self._steps.get(run_id, (None, False))
        return step if owned else None

    def end(self, run_id: Hashable, error: BaseException | None = None) -> None:
        step, owned = self._steps.pop(run_id, (None, False))
        if step and owned:
            if step in self._entered:
                self._entered.discard(step)
                step.leave()
            step.end(error)

    def _remember(self, run_id: Hashable, step: LiveStep | None, owned: bool) -> None:
        self._steps[run_id] = step, owned
        if len(self._steps) > _MOST_OPEN:
            oldest = next(iter(self._steps))
            if abandoned := self.get(oldest):
                abandoned.data.status = "cancelled"
            self.end(oldest)
