"""A parser for reading queries in the Cypher of both Neo4j and Ladybug.

It finds a query's structure so that it can be checked and adapted. It is lenient, as the engine judges the syntax.
"""

from graph.query.cursor import Cursor, UnreadableError
from graph.query.syntax import Syntax

_LOGIC = ("OR", "XOR", "AND")  # from the loosest to the tightest
_COMPARISONS = ("< >", "! =", "< =", "> =", "<", ">", "=")
_PREDICATES = ("IN", "STARTS WITH", "ENDS WITH", "CONTAINS", "= ~")
_ARITHMETIC = (("+", "-", "| |"), ("*", "/", "%", "^"))
_LOOPS = ("all", "any", "none", "single", "reduce")
_PATH_WORDS = ("ANY", "ALL", "SHORTEST", "PATH", "PATHS", "GROUP", "GROUPS", "SHORTESTPATH", "ALLSHORTESTPATHS")
_PATH_MODES = ("WALK", "TRAIL", "ACYCLIC")
_MATCH_MODES = ("REPEATABLE ELEMENTS", "DIFFERENT RELATIONSHIPS")
_TYPE_WORDS = ("LOCAL", "ZONED", "NOT")  # each is followed by another word


def parse(query: str) -> Syntax | None:
    """Return the syntax tree of a query that the guard has admitted, or None if it cannot be read."""
    parser = _Parser(query)
    try:
        tree = parser.query()
        return tree if parser.sees("") else None
    except (UnreadableError, RecursionError):
        return None


class _Parser(Cursor):
    """Each method reads the part that it is named after. WHERE, ORDER BY and LIMIT are clauses of their own."""

    def query(self) -> Syntax:
        first, clauses = self.at, []
        while not self.sees("", "}"):
            clauses.append(self.clause())
        return self.made("query", first, clauses)

    def clause(self) -> Syntax:
        first, optional = self.at, self.take("OPTIONAL")
        if self.take("MATCH") or self.sees("(") or self.sees("=", ahead=1):  # EXISTS { } needs no MATCH
            mode = self.take(*_MATCH_MODES)
            return self.made("match", first, self.listed(self.path), optional, *filter(None, [mode]))
        if self.take("WHERE"):
            return self.made("where", first, [self.expression()])
        if self.take("UNWIND"):
            return self.made("unwind", first, [self.item()])
        if word := self.take("WITH", "RETURN", "YIELD"):
            if not self.sees("ALL ("):
                self.take("DISTINCT", "ALL")
            return self.made(word.lower(), first, self.listed(self.item))
        if self.take("ORDER BY"):
            return self.made("order", first, self.listed(self.item))
        if self.take("SKIP", "OFFSET", "LIMIT"):
            return self.made("limit", first, [self.expression()])
        if self.take("UNION ALL", "UNION DISTINCT", "UNION"):
            return self.made("union", first, [])
        if not self.take("CALL"):
            return self.newer_clause(first)
        if not self.sees("(", "{"):
            return self.made("procedure", first, [self.expression()])
        self.skip_to("{")
        return self.made("call subquery", first, [self.braced_query()])

    def newer_clause(self, first: int) -> Syntax:
        """Read one of the clauses that Cypher 25 added. Each WHEN, THEN or ELSE around a query is a `branch`."""
        if self.take("CYPHER 5", "CYPHER 25"):
            return self.made("version", first, [])
        if self.take("FILTER WHERE", "FILTER"):
            return self.made("filter", first, [self.expression()])
        if self.take("LET"):
            return self.made("let", first, self.listed(lambda: self.binding("=")))
        if self.take("FOR"):
            return self.made("for", first, [self.binding("IN")])
        if self.take("GROUP BY"):
            return self.made("grouping", first, self.listed(self.expression))
        if self.take("NEXT"):
            return self.made("next", first, [])
        if self.take("WHEN"):
            return self.made("branch", first, [self.expression()])
        if self.take("THEN", "ELSE"):
            return self.made("branch", first, [])
        if self.take("SEARCH"):
            self.skip_to("(")
            self.at += 1
            self.skip_to("FOR")
            self.expect("FOR")
            parts = [self.expression(), *self.conditions(), self.clause()]
            self.expect(")")
            return self.made("search", first, parts, self.name() if self.take("SCORE AS") else "")
        return self.made("call subquery", first, [self.braced_query()], "alone")  # braces with no CALL

    def binding(self, joint: str) -> Syntax:
        first, name = self.at, self.name()
        self.expect(joint)
        return self.made("item", first, [self.expression()], name)

    def braced_query(self) -> Syntax:
        self.expect("{")
        query = self.query()
        self.expect("}")
        return query

    def item(self) -> Syntax:
        first = self.at
        if self.take("*"):
            return self.made("everything", first, [])
        value = self.expression()
        alias = self.name() if self.take("AS") else ""
        self.take("ASC", "ASCENDING", "DESC", "DESCENDING")
        return self.made("item", first, [value], alias)

    def path(self) -> Syntax:
        """Its details are the words that choose among its matches, such as SHORTEST."""
        first, variable, words, parts = self.at, "", [], []
        if self.sees("=", ahead=1):
            variable = self.name()
            self.expect("=")
        while self.sees(*_PATH_WORDS, *_PATH_MODES) or self.token().kind == "number":
            words.append(self.token().text.upper())
            self.at += 1
        while self.sees("("):
            parts.append(self.attempt(self.node) or self.group())
            parts += [self.relationship()] if self.sees("-", "< -") else []
        return self.made("path", first, parts, variable, *words)

    def path_in_expression(self) -> Syntax:
        first, parts = self.at, [self.node(), self.relationship(), self.node()]
        while self.sees("- -", "- [", "< -"):
            parts += [self.relationship(), self.node()]
        return self.made("path", first, parts)

    def group(self) -> Syntax:
        first = self.at
        self.expect("(")
        parts = [self.path(), *self.conditions()]
        self.expect(")")
        return self.made("group", first, parts, "repeated" if self.quantifier() else "")

    def node(self) -> Syntax:
        first = self.at
        self.expect("(")
        variable, labels, parts = self.variable(), self.labels(), self.conditions()
        self.expect(")")
        return self.made("node", first, parts, variable, *labels)

    def relationship(self) -> Syntax:
        """Its details are its types, and its first part is its `direction`, named '<', '>' or ''."""
        first, variable, types, parts = self.at, "", [], []
        arrow = self.take("<")
        self.expect("-")
        direction = self.made("direction", first, [])
        if self.take("["):
            variable, types, star = self.variable(), self.labels(), self.at
            if self.take("*"):
                self.skip_to("]", "{", "WHERE")
                parts.append(self.made("length", star, []))
            parts += self.conditions()
            self.expect("]")
        self.expect("-")
        direction.name, after = arrow + self.take(">"), self.at
        parts += [self.made("length", after, [])] if self.quantifier() else []
        return self.made("relationship", first, [direction, *parts], variable, *types)

    def quantifier(self) -> bool:
        if self.take("{"):
            self.skip_to("}")
        elif not self.sees("+", "*"):
            return False
        self.at += 1
        return True

    def variable(self) -> str:
        return self.name() if self.sees_name() and not self.sees("WHERE", "IS") else ""

    def labels(self) -> list[str]:
        """Return the labels of which one must be had, or none if the choice is negated or left open."""
        if not self.take(":", "IS"):
            return []
        first = self.at
        self.skip_to(")", "]", "{", "*", "WHERE")
        tokens = [self.token(ahead) for ahead in range(first - self.at, 0)]
        is_open = any(token.text in ("!", "%") or token.kind == "parameter" for token in tokens)
        return [] if is_open else [token.text.strip("`") for token in tokens if token.kind != "symbol"]

    def conditions(self) -> list[Syntax]:
        """Read the property map and the WHERE that a piece of a pattern may have."""
        parts = [self.map()] if self.sees("{") else []
        return [*parts, self.clause()] if self.sees("WHERE") else parts

    def expression(self, level: int = 0) -> Syntax:
        if level == len(_LOGIC):
            return self.comparison()
        first, parts = self.at, [self.expression(level + 1)]
        while self.take(_LOGIC[level]):
            parts.append(self.expression(level + 1))
        return self.made(_LOGIC[level].lower(), first, parts) if parts[1:] else parts[0]

    def comparison(self) -> Syntax:
        first = self.at
        if self.take("NOT"):
            return self.made("not", first, [self.comparison()])
        parts, operators = [self.predicate()], []
        while operator := self.take(*_COMPARISONS):
            operators.append(operator.replace(" ", ""))
            parts.append(self.predicate())
        return self.made("comparison", first, parts, "", *operators) if operators else parts[0]

    def predicate(self) -> Syntax:
        first, value = self.at, self.arithmetic()
        while True:
            if operator := self.take(*_PREDICATES):
                value = self.made("in" if operator == "IN" else "text test", first, [value, self.arithmetic()])
            elif self.take("IS NOT : :", "IS : :", "IS NOT TYPED", "IS TYPED", "IS", ": :"):
                while self.name().upper() in _TYPE_WORDS or self.sees("NOT NULL"):
                    pass
                value = self.made("type test", first, [value])
            else:
                return value

    def arithmetic(self, level: int = 0) -> Syntax:
        if level == len(_ARITHMETIC):
            return self.signed()
        first, value = self.at, self.arithmetic(level + 1)
        while operator := self.take(*_ARITHMETIC[level]):
            value = self.made("arithmetic", first, [value, self.arithmetic(level + 1)], operator)
        return value

    def signed(self) -> Syntax:
        first = self.at
        if self.take("-", "+"):
            return self.made("sign", first, [self.signed()])
        value = self.atom()
        while True:
            if self.take("."):
                key = self.name()
                value = self.made("property", first, [value], key)
            elif self.take("["):
                value = self.subscript(first, value)
            elif self.sees("{") and value.form == "variable":
                value = self.made("projection", first, [value, self.map()])
            elif self.sees(":") and value.form == "variable" and (self.sees_name(1) or self.sees("!", ahead=1)):
                while self.sees(":", "&") or (self.sees("|") and not self.sees(".", "(", "]", "{", ahead=2)):
                    self.at += 1
                    self.take("!")
                    self.name()
                value = self.made("label test", first, [value])
            else:
                return value

    def subscript(self, first: int, value: Syntax) -> Syntax:
        parts = [value] if self.sees("..", ":") else [value, self.expression()]
        is_slice = self.take("..", ":")
        parts += [] if self.sees("]") else [self.expression()]
        self.expect("]")
        return self.made("slice" if is_slice else "index", first, parts)

    def atom(self) -> Syntax:
        first, token = self.at, self.token()
        if token.kind in ("string", "number", "parameter") or self.sees("NULL", "TRUE", "FALSE"):
            self.at += 1
            return self.made("constant" if token.kind == "word" else token.kind, first, [], token.text)
        if self.sees("{"):
            return self.map()
        if self.take("["):
            return self.bracketed(first)
        if self.sees("("):
            if path := self.attempt(self.path_in_expression):
                return self.made("pattern", first, [path])
            self.expect("(")
            return self.made("parentheses", first, self.listed(self.expression, ")"))
        if self.take("CASE"):
            return self.case(first)
        if self.sees("EXISTS {", "COUNT {", "COLLECT {"):
            word = self.name().lower()
            return self.made("subquery", first, [self.braced_query()], word)
        if function := self.attempt(self.function_name):
            return self.call(first, function.name)
        return self.made("variable", first, [], self.name())

    def bracketed(self, first: int) -> Syntax:
        """Read a list, a list comprehension or a pattern comprehension."""
        if self.sees_name() and self.sees("IN", ahead=1):
            return self.loop(first, "]", "list")
        if (path := self.attempt(self.path)) and self.sees("WHERE", "|"):
            parts = [path, *self.conditions()]
            self.expect("|")
            return self.made("pattern", first, [*parts, *self.listed(self.expression, "]")])
        self.at = first + 1
        return self.made("list", first, self.listed(self.expression, "]"))

    def loop(self, first: int, closing: str, sort: str) -> Syntax:
        """Read `x IN list WHERE condition | result`, where the last two may be absent."""
        variable = self.name()
        self.expect("IN")
        parts = [self.expression(), *self.conditions()]
        parts += [self.expression()] if self.take("|") else []
        self.expect(closing)
        return self.made("loop", first, parts, variable, sort)

    def function_name(self) -> Syntax:
        first, words = self.at, [self.name()]
        while self.take("."):
            words.append(self.name())
        self.expect("(")
        return self.made("function", first, [], ".".join(words).lower())

    def call(self, first: int, function: str) -> Syntax:
        if function == "reduce":
            self.skip_to(",")
            self.expect(",")
        if function in _LOOPS:
            return self.loop(first, ")", function)
        if self.take("* )"):
            return self.made("call", first, [], function)
        distinct = self.take("DISTINCT")
        if function != "cast":
            return self.made("call", first, self.listed(self.argument, ")"), function, *filter(None, [distinct]))
        value = self.expression()
        self.take("AS", ",")
        target = self.token().text.strip("'\"").upper()
        self.skip_to(")")
        self.expect(")")
        return self.made("cast", first, [value], target)

    def argument(self) -> Syntax:
        if self.sees("- >", ahead=1):  # Ladybug's lambda
            self.at += 3
        return self.expression()

    def case(self, first: int) -> Syntax:
        """Its parts are the value that is tested, if any, and then each `when`, `then` and `else`."""
        parts = [] if self.sees("WHEN") else [self.expression()]
        while word := self.take("WHEN", "THEN", "ELSE"):
            start = self.at
            operator = self.take(*_COMPARISONS)
            parts.append(self.made(word.lower(), start, self.listed(self.expression), operator))
        self.expect("END")
        return self.made("case", first, parts)

    def map(self) -> Syntax:
        first = self.at
        self.expect("{")
        return self.made("map", first, self.listed(self.entry, "}"))

    def entry(self) -> Syntax:
        """Read `key: value`, or one of a map projection's `.key`, `.*` and `variable`."""
        first = self.at
        if self.take(". *"):
            return self.made("everything", first, [])
        if self.take("."):
            return self.made("selector", first, [], self.name())
        if not self.sees(":", ahead=1):
            variable = self.atom()
            return self.made("entry", first, [variable], variable.name)
        key = self.token().text.strip("`'\"")
        self.at += 2
        return self.made("entry", first, [self.expression()], key)
