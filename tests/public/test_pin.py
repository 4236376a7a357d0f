import pytest

from tests.public import pin
from tests.public.surface import _signature, surface


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return surface(tmp_path_factory.mktemp("surface"))


@pytest.mark.slow
def test_nothing_public_is_removed_or_changed(found):
    problems = pin.broken(pin.read(), found)
    assert not problems, "\n".join(["Users' programs rely on these. Keep them working:", *problems])


def test_everything_public_is_pinned(found):
    new = pin.unpinned(pin.read(), found)
    assert not new, "\n".join(["If these are meant to be public, run `.venv/bin/python -m tests.public.pin`:", *new])


@pytest.mark.parametrize(
    ("later", "problem"),
    [
        (lambda a, b=1, *, c=2, d=3: 0, None),
        (lambda a=0, b=1, c=2: 0, None),
        (lambda a, b=1: 0, "python f > c is gone"),
        (lambda a, b=1, *, c=5: 0, "python f > c has lost 'default 2'"),
        (lambda a, b=1, *, c=2, d: 0, "python f > d is newly required"),
        (lambda a, d=3, b=1, *, c=2: 0, "python f > b has lost 'position 2'"),
        (lambda a, *, b=1, c=2: 0, "python f > b has lost 'position 2'"),
        (lambda a, /, b=1, *, c=2: 0, "python f > a has lost 'by name'"),
    ],
)
def test_the_pin_tells_an_addition_from_a_break(later, problem):
    pinned, found = dict(_signature("f", lambda a, b=1, *, c=2: 0)), dict(_signature("f", later))
    assert pin.broken(pinned, found) == ([problem] if problem else [])
    assert problem or pin.unpinned(pinned, found)
