"""The share of small faults that the tests notice: python -m benchmarks.mutation [FILE...]

The tests run once, to show that they pass and which lines each reaches. Each mutant then lives in the memory of a
forked process, until a test fails. No file is changed.
"""

import ast
import gc
import importlib
import mmap
import os
import signal
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path
from types import FunctionType

import pytest
from _pytest.runner import runtestprotocol
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).resolve().parents[1]
FILES = ["qcdaemon/quality/[!_]*.py", "qcdaemon/lab/batches/judging.py", "qcdaemon/lab/batches/issuing.py"]
WIDER = ["tests/quality", "tests/lab/batches", "tests/lab/calibrations/test_suspensions.py", "tests/lab/intake"]
WIDER += ["tests/cli/test_validate.py", "tests/lab/outgoing/test_yearly_review.py"]
WIDER_SECONDS = 0.5  # of the wider tests that reach a mutant, it gets the quickest, up to this much
# The fingerprint notices any change without saying what is right, so it earns no kills. The others are slow.
LEFT_OUT = ["fingerprint", "test_safety", "seldom_suspended", "a_pass_means_every_condition"]
LIMIT_SECONDS = 10  # for one test
TARGET = 0.9

SWAPS = {
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult],
    ast.Pow: [ast.Mult],
}
OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}


def changed(node, **fields):
    return ast.copy_location(type(node)(**dict(ast.iter_fields(node)) | fields), node)


def replacements(node, module):
    match node:
        case ast.Compare(ops=ops):
            for n, op in enumerate(ops):
                yield from (changed(node, ops=[*ops[:n], new(), *ops[n + 1 :]]) for new in SWAPS[type(op)])
        case ast.BoolOp(op=op) | ast.BinOp(op=op) | ast.AugAssign(op=op):
            yield from (changed(node, op=new()) for new in SWAPS.get(type(op), []))
        case ast.UnaryOp(op=ast.Not() | ast.USub()) | ast.Call(func=ast.Name(id="abs")):
            yield node.operand if isinstance(node, ast.UnaryOp) else node.args[0]
        case ast.Constant(value=bool(value)):
            yield changed(node, value=not value)
        case ast.Constant(value=int(value)):
            yield changed(node, value=value + 1)
        case ast.Constant(value=float(value)):
            yield changed(node, value=value * 1.1 or 1.0)
        case ast.Name(id=name) if name in OPPOSITES:
            yield changed(node, id=OPPOSITES[name])
        case ast.Attribute(value=ast.Name(id=name), attr=member):
            members = list(getattr(getattr(module, name, None), "__members__", ()))
            if member in members:
                yield changed(node, attr=members[members.index(member) - 1])


def is_wording(node):
    match node:
        case ast.JoinedStr() | ast.Raise() | ast.Call(func=ast.Attribute(value=ast.Name(id="log"))):
            return True
    return False


def mutate(parent, module, statement=None):
    """Change the tree in place, one mutant at a time. Yields the enclosing statement, the old node and the new."""
    for field, value in ast.iter_fields(parent):
        if field in ("annotation", "returns", "decorator_list"):
            continue
        slots, keys = (value, range(len(value))) if isinstance(value, list) else (vars(parent), [field])
        for key in keys:
            old = slots[key]
            if not isinstance(old, ast.AST) or is_wording(old):
                continue
            inside = old if isinstance(old, ast.stmt) else statement
            news = list(replacements(old, module))
            if field in ("test", "ifs") and not isinstance(parent, ast.Assert):
                news += [ast.copy_location(ast.Constant(forced), old) for forced in (True, False)]
            for new in news:
                slots[key] = new
                yield inside, old, new
            slots[key] = old
            yield from mutate(old, module, inside)


def install(tree, module):
    """Run the tree as the module. Classes keep their identity, since the tests already hold their instances."""
    before = dict(vars(module))
    for statement in tree.body:
        exec(compile(ast.Module([statement], []), module.__file__, "exec"), vars(module))
        if isinstance(statement, ast.ClassDef):
            kept = before[statement.name]
            for name, member in vars(getattr(module, statement.name)).items():
                is_method = isinstance(member, FunctionType | property | cached_property | classmethod | staticmethod)
                if is_method and (name == "__init__" or not name.startswith("__")):
                    setattr(kept, name, member)
            setattr(module, statement.name, kept)
    renewed = {name: old for name, old in before.items() if getattr(module, name) is not old}
    for importer in own_modules():
        for name, old in renewed.items():
            if name in vars(importer) and vars(importer)[name] is old:
                setattr(importer, name, getattr(module, name))


def own_modules():
    return [module for name, module in sys.modules.items() if name.startswith(("qcdaemon.", "tests."))]


def mirror(path):
    return ROOT / "tests" / path.parent.relative_to(ROOT / "qcdaemon") / f"test_{path.name}"


class Run:
    """A pytest plugin that replaces the loop over the tests."""

    def __init__(self, paths):
        self.modules = {
            path: importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)) for path in paths
        }
        self.caches = {
            value for module in own_modules() for value in vars(module).values() if "cache_clear" in dir(type(value))
        }
        self.seconds = {}  # by test
        self.reached = {}  # by test, then by file: line numbers
        self.killers = []  # the latest last
        self.running = mmap.mmap(-1, 4)  # shared with the child: the index of the test that it has reached
        self.is_forked = False
        self.share = 0.0

    def run_test(self, test):
        for cache in self.caches:
            cache.cache_clear()
        return runtestprotocol(test, log=False, nextitem=test.session)  # which keeps the session's fixtures

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if self.is_forked and call.excinfo:
            os._exit(1)

    def survey(self, test):
        reached = {str(path): set() for path in self.modules}

        def trace(frame, event, argument):
            if frame.f_code.co_filename not in reached:
                return None
            reached[frame.f_code.co_filename].add(frame.f_lineno)
            return trace

        start = time.perf_counter()
        sys.settrace(trace)
        reports = self.run_test(test)
        sys.settrace(None)
        for report in reports:
            if report.failed:
                pytest.exit(f"{test.nodeid} fails with no mutation:\n{report.longreprtext}")
        if all(report.passed for report in reports):
            self.seconds[test] = time.perf_counter() - start
            self.reached[test] = reached

    def tests_for(self, path, lines=None):
        """Those that reach the lines, or any line of the file: its own tests, then the quickest of the others."""
        own = []
        wider = []
        spent = 0.0
        for test in sorted(self.seconds, key=self.seconds.get):
            reached = self.reached[test][str(path)]
            if not reached or (lines and reached.isdisjoint(lines)):
                continue
            if test.path == mirror(path):
                own.append(test)
            elif spent < WIDER_SECONDS:
                wider.append(test)
                spent += self.seconds[test]
        return own + wider

    def survives(self, tree, module, tests):
        """A test that has just killed a mutant often kills its neighbour, so it goes first."""
        latest = {test: n for n, test in enumerate(self.killers)}
        tests = sorted(tests, key=lambda test: -latest.get(test, -1))
        self.running[:] = bytes(4)
        if child := os.fork():
            survived = os.waitpid(child, 0)[1] == 0
            if tests and not survived:
                self.killers.append(tests[int.from_bytes(self.running[:])])
            return survived
        self.is_forked = True
        try:
            install(tree, module)
            for n, test in enumerate(tests):
                self.running[:] = n.to_bytes(4)
                signal.alarm(LIMIT_SECONDS)
                self.run_test(test)
            os._exit(0)
        finally:
            os._exit(1)

    def survivors_of(self, path):
        """The number of mutants, and a line for each survivor."""
        module = self.modules[path]
        tree = ast.parse(path.read_text("utf-8"))
        if not self.survives(tree, module, self.tests_for(path)):
            pytest.exit(f"The tests fail when {path.name} is loaded again with no mutation.")
        classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
        run_on_import = [node for scope in (tree, *classes) for node in scope.body]
        count = 0
        survivors = []
        for statement, old, new in mutate(tree, module):
            lines = None if statement in run_on_import else range(statement.lineno, statement.end_lineno + 1)
            count += 1
            if self.survives(tree, module, self.tests_for(path, lines)):
                survivors.append(f"  {old.lineno}:{old.col_offset}  {ast.unparse(old)}  ->  {ast.unparse(new)}")
        return count, survivors

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            pytest.exit("Some tests could not be collected.")
        for test in session.items:
            if "data" not in test.fixturenames:  # so that the figures need no public data
                self.survey(test)
        gc.freeze()  # so that a child does not copy the whole heap
        total = 0
        total_killed = 0
        for path in self.modules:
            count, survivors = self.survivors_of(path)
            killed = count - len(survivors)
            heading = f"{path.relative_to(ROOT)}: {killed} of {count} killed, {killed / max(count, 1):.1%}"
            print(heading, *survivors, sep="\n", flush=True)
            total += count
            total_killed += killed
        self.share = total_killed / max(total, 1)
        print(f"all: {total_killed} of {total} killed, {self.share:.1%}")
        return True


def main():
    paths = [Path(name).resolve() for name in sys.argv[1:]]
    paths = paths or [path for pattern in FILES for path in sorted(ROOT.glob(pattern))]
    wider = {ROOT / name for name in WIDER}
    tests = wider | {mirror(path) for path in paths if mirror(path).exists() and mirror(path).parent not in wider}
    run = Run(paths)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        options = ["-qq", "-s", "--assert=plain", f"--basetemp={folder}", "-o", "tmp_path_retention_policy=failed"]
        options += ["-p", "no:cacheprovider", "-k", f"not ({' or '.join(LEFT_OUT)})"]
        code = pytest.main([*options, *sorted(map(str, tests))], plugins=[run])
    sys.exit(code or int(run.share < TARGET))


if __name__ == "__main__":
    main()
