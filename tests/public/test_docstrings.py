"""The API reference is made from docstrings, so each public method must describe all that a caller needs."""

import inspect
import re

import pytest

from ridegraph import Workspace, simulate_city, simulate_coupons, write_sql

METHODS = {name: method for name, method in inspect.getmembers(Workspace, inspect.isfunction) if name[0] != "_"}
NEVER_RAISE = {"doctor", "neo4j_status"}


@pytest.mark.parametrize(
    "function", [simulate_city, simulate_coupons, write_sql, *METHODS.values()], ids=lambda function: function.__name__
)
def test_a_public_function_gives_its_arguments_result_errors_and_an_example(function):
    text, signature = inspect.getdoc(function), inspect.signature(function)
    sections = dict(re.findall(r"(?ms)^(\w+):\n(.*?)(?=^\S|\Z)", text))
    described = re.findall(r"(?m)^    \**(\w+):", sections.get("Args", ""))
    assert described == [name for name in signature.parameters if name != "self"]
    assert ("Returns" in sections) == (signature.return_annotation is not None)
    assert ("Raises" in sections) == (function.__name__ not in NEVER_RAISE)
    assert f"{function.__name__}(" in sections["Examples"]
