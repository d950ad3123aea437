"""Public calls show their options to help() and to an editor."""

import dataclasses
import inspect
import pydoc
import typing

import pytest

import fcmseg
from fcmseg.options import RULES, Options

CALLS = [
    fcmseg.segment,
    fcmseg.fit,
    fcmseg.teach,
    fcmseg.Teacher.__init__,
    fcmseg.cluster,
    fcmseg.segment_folder,
    fcmseg.Model.segment,
]


def for_an_editor(call):
    (typed_dict,) = typing.get_args(call.__annotations__["options"])
    return set(typed_dict.__annotations__)


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__qualname__)
def test_help_has_each_option_with_its_default_and_meaning(call):
    parameters, text = inspect.signature(call).parameters, pydoc.render_doc(call)
    assert "n_threads" in for_an_editor(call) and "**options" not in text
    for name in for_an_editor(call):
        assert parameters[name].default == getattr(Options, name) and RULES[name].meaning in text


def test_every_option_has_a_rule_and_a_call():
    names = {option.name for option in dataclasses.fields(Options)}
    assert names == set(RULES) == {"n_clusters"}.union(*map(for_an_editor, CALLS))


def test_a_star_import_needs_no_extras():
    assert {"segment", "Model", "relation"} < set(fcmseg.__all__) and "plots" not in fcmseg.__all__
    assert all(hasattr(fcmseg, name) for name in fcmseg.__all__)
