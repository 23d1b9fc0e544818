"""Random well-typed read queries, with a total order so that two engines' answers can be compared."""

from misstep_storage.graph.shape import RELATIONSHIPS

TEXTS = {
    "Trace": ["trace_id", "outcome", "release"],
    "Step": ["name", "kind", "agent", "tool", "choice", "status"],
    "Agent": ["name"],
    "Tool": ["name"],
    "Pattern": ["id"],
}
NUMBERS = {"Trace": "step_count", "Step": "position"}
WORDS = ["billing", "t1", "tool", "link", "error", "o", ""]


class Writer:
    def __init__(self, rng):
        self.rng, self.nodes, self.count = rng, {}, 0

    def node(self, label):
        self.count += 1
        self.nodes[f"n{self.count}"] = label
        return f"(n{self.count}:{label})" if self.rng.random() < 0.7 else f"(n{self.count})"

    def hop(self, label):
        options = [(name, ends) for name, ends in RELATIONSHIPS.items() if label in ends]
        name, (source, target) = self.rng.choice(options)
        forward = source == label if source != target else self.rng.random() < 0.5
        length = self.rng.choice(["", "", "", "*", "*0..2", "*2"]) if source == target else ""
        arrow = "-[:{}]->" if forward else "<-[:{}]-"
        if self.rng.random() < 0.1 and length != "*":
            arrow = "-[:{}]-"
        return arrow.format(name + length), target if forward else source

    def pattern(self):
        if self.nodes:
            name, label = self.rng.choice(list(self.nodes.items()))
            text = f"({name})"
        else:
            label = self.rng.choice(["Trace", "Step", "Step", "Agent"])
            self.nodes["n0"] = label
            text = f"(n0:{label})"
        for _ in range(self.rng.randint(1, 2)):
            arrow, label = self.hop(label)
            text += arrow + self.node(label)
        return text

    def text(self):
        name, label = self.rng.choice(list(self.nodes.items()))
        value = f"{name}.{self.rng.choice(TEXTS[label])}"
        forms = ["coalesce({}, 'none')", "({} + '!')", "toLower({})", *["{}"] * 8]
        return self.rng.choice(forms).format(value)

    def number(self):
        options = [f"{name}.{NUMBERS[label]}" for name, label in self.nodes.items() if label in NUMBERS]
        value = self.rng.choice(options)
        forms = ["({} % 3)", "({} / 2)", "({} * 0.5)", "(2 - {})", "{}", "{}"]
        if self.rng.random() < 0.2:
            return f"CASE WHEN {self.condition(1)} THEN {value} {self.rng.choice(['', 'ELSE 0'])} END"
        return self.rng.choice(forms).format(value)

    def condition(self, depth=0):
        rng, word = self.rng, repr(self.rng.choice(WORDS))
        name, label = rng.choice(list(self.nodes.items()))
        forms = [
            lambda: f"{self.text()} {rng.choice(['=', '<>', '<', 'CONTAINS', 'ENDS WITH'])} {word}",
            lambda: f"{self.text()} {rng.choice(['=', '<>'])} {self.text()}",
            lambda: f"{self.text()} IN {rng.sample(WORDS, 2)}",
            lambda: f"{self.text()} IS {rng.choice(['', 'NOT '])}NULL",
            lambda: f"{self.number()} {rng.choice(['>', '<=', '='])} {rng.choice([1, 2.5, 5])}",
            lambda: f"({name}){self.hop(label)[0]}()",
            self.subquery,
        ]
        if depth < 2:
            joint = rng.choice([" AND ", " OR ", " XOR "])
            forms += [
                lambda: f"NOT ({self.condition(depth + 1)})",
                lambda: f"({joint.join(self.condition(depth + 1) for _ in range(2))})",
            ]
        return rng.choice(forms)()

    def subquery(self):
        outer = dict(self.nodes)
        body = f"{{ MATCH {self.pattern()} WHERE {self.text()} <> {self.text()} }}"
        self.nodes = outer
        return self.rng.choice([f"EXISTS {body}", f"COUNT {body} > 1"])

    def total(self):
        name = self.rng.choice(list(self.nodes))
        return self.rng.choice(
            [
                "count(*)",
                f"count({name})",
                f"count(DISTINCT {name})",
                f"count(DISTINCT {self.text()})",
                f"size(collect({self.text()}))",
                f"min({self.text()})",
                f"sum({self.number()})",
                f"max({self.number()})",
                f"round(avg({self.number()}), 3)",
            ]
        )


def random_query(rng):
    writer, clauses = Writer(rng), []
    for position in range(rng.randint(1, 3)):
        clauses.append(f"{'OPTIONAL ' * (position and rng.random() < 0.5)}MATCH {writer.pattern()}")
        if rng.random() < 0.5:
            clauses.append(f"WHERE {writer.condition()}")
        if rng.random() < 0.25:
            kept = [name for name, label in writer.nodes.items() if label in NUMBERS or rng.random() < 0.5]
            writer.nodes = {name: writer.nodes[name] for name in kept}
            clauses.append(f"WITH {rng.choice(['', 'DISTINCT '])}{', '.join(kept)}")
    columns = [rng.choice([writer.text, writer.number])() for _ in range(rng.randint(0, 2))]
    columns += [writer.total() for _ in range(rng.randint(0 if columns else 1, 2))]
    returned = ", ".join(f"{column} AS c{index}" for index, column in enumerate(columns))
    order = ", ".join(f"c{index}{rng.choice(['', ' DESC'])}" for index in range(len(columns)))
    return f"{' '.join(clauses)} RETURN {rng.choice(['', 'DISTINCT '])}{returned} ORDER BY {order} LIMIT 100"
