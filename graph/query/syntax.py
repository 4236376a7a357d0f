"""The syntax tree of a reading query, and writing it out again with parts replaced."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from graph.errors import BadRequestError

_LONGEST = 200_000  # characters. A spelling may repeat its parts, so nested ones can grow without bound


@dataclass(eq=False)
class Syntax:
    """One part of a query: a clause, a piece of a pattern or an expression.

    Attributes:
        form: What it is, such as "match", "node", "comparison" or "call". `graph.query.parser` makes them all.
        start: Where it begins in the query's text.
        end: Where it ends.
        parts: The parts inside it, in the order written.
        name: Its variable, property, function, alias or operator, if it has one.
        details: The labels of a node, the types of a relationship, or the operators of a comparison.
        spelling: If it is to be written anew, a `str.format` template and the parts that fill it.
        rewrites: Changes to its text, which `written` applies in order.
    """

    form: str
    start: int
    end: int
    parts: list["Syntax"] = field(default_factory=list)
    name: str = ""
    details: list[str] = field(default_factory=list)
    spelling: tuple[str, list["Syntax"]] | None = None
    rewrites: list[Callable[[str], str]] = field(default_factory=list)

    def walk(self) -> Iterator["Syntax"]:
        """Yield this part and every part inside it."""
        yield self
        for part in self.parts:
            yield from part.walk()

    def source(self, query: str) -> str:
        """Return this part as the user wrote it."""
        return query[self.start : self.end]

    def wrap(self, before: str, after: str) -> None:
        """Have `written` put text on each side of this part."""
        self.rewrites.append(lambda text: before + text + after)

    def respell(self, template: str, *parts: "Syntax") -> None:
        """Have `written` give a `str.format` template for this part, filled with some of the parts inside it."""
        self.spelling = template, list(parts)

    def replace(self, replacement: str) -> None:
        """Have `written` give other text for this part."""
        self.respell(escaped(replacement))

    def written(self, query: str) -> str:
        """Return this part's text with its own rewrites, and those of the parts inside it."""
        if self.spelling:
            text = self.spelling[0].format(*(part.written(query) for part in self.spelling[1]))
        else:
            text, reached = "", self.start
            for part in self.parts:
                text, reached = text + query[reached : part.start] + part.written(query), part.end
            text += query[reached : self.end]
        for rewrite in self.rewrites:
            text = rewrite(text)
        if len(text) > _LONGEST + 20 * len(query):
            raise BadRequestError("The query is nested too deeply. Work out its parts one by one, with WITH ... AS.")
        return text


def escaped(text: str) -> str:
    """Return text as a template that gives just that text."""
    return text.replace("{", "{{").replace("}", "}}")
