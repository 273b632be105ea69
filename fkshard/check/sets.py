"""Finds the lines that depend on objects' addresses, by compiling the author's files with probes in them."""

import ast
import builtins
import dataclasses
import sys
from collections.abc import Callable
from typing import Any

from . import lines
from .shapes import Cause

_PROBE = "_fkshard_probe"
_KEEP_ORDER = {"list", "tuple", "iter", "enumerate", "zip", "map", "filter", "deque", "extend", "fromkeys"}
_KEEP_ORDER |= {"chain", "combinations", "permutations", "product", "cycle", "islice", "str", "repr"}
_KEEP_TIES = {"sorted", "min", "max"}
_SET = "a set of objects has another order in each process; use a list or a dict, or sort by a unique key"
_IDENTITY = "an object's {}() is different in each process; give it a number or a name of its own"


def install(hear: Callable[[Cause], object]) -> None:
    real = builtins.compile

    def probe(value: Any, use: str) -> Any:
        if use == "order":
            if isinstance(value, (set, frozenset)) and len(value) > 1 and any(map(_hashes_by_address, value)):
                hear(Cause("set", _SET, lines.running(sys._getframe(1))))
        elif use == "id" or _hashes_by_address(value):
            hear(Cause("identity", _IDENTITY.format(use), lines.running(sys._getframe(1))))
        return value

    def compile(source: Any, filename: Any, mode: str, flags: int = 0, *args: Any, **keywords: Any) -> Any:
        if mode == "exec" and not flags and isinstance(filename, str) and lines.is_own(filename):
            source = ast.fix_missing_locations(_Probes().visit(ast.parse(source, filename)))
        return real(source, filename, mode, flags, *args, **keywords)

    vars(builtins).update({_PROBE: probe, "compile": compile})


def _hashes_by_address(value: Any) -> bool:
    kind: Any = type(value)
    if kind.__hash__ is object.__hash__:
        return True
    if dataclasses.is_dataclass(value):
        value = tuple(getattr(value, field.name, 0) for field in dataclasses.fields(value) if field.compare)
    return isinstance(value, (tuple, frozenset)) and any(map(_hashes_by_address, value))


def _probed(node: ast.expr, use: str = "order") -> ast.expr:
    if isinstance(node, ast.Starred):
        return node
    return ast.copy_location(ast.Call(ast.Name(_PROBE, ast.Load()), [node, ast.Constant(use)], []), node)


class _Probes(ast.NodeTransformer):
    """Wraps each expression whose order is about to be used. Asking what is in a set is harmless."""

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.For():
                node.iter = _probed(node.iter)
            case ast.ListComp() | ast.DictComp() | ast.GeneratorExp():
                for loop in node.generators:
                    loop.iter = _probed(loop.iter)
            case ast.Starred(ctx=ast.Load()) | ast.Assign(targets=[ast.Tuple() | ast.List()]):
                node.value = _probed(node.value)
            case ast.Call(func=ast.Attribute(attr="pop") as method, args=[]):
                method.value = _probed(method.value)
            case ast.Call(func=ast.Name(id="id" | "hash" as use), args=[argument]):
                node.args = [_probed(argument, use)]
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                if name in _KEEP_ORDER or (name in _KEEP_TIES and node.keywords):
                    node.args = [_probed(argument) for argument in node.args]
        return node
