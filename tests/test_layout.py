import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_tests_and_benchmarks_share_only_the_support_package():
    paths = [*ROOT.glob("tests/**/*.py"), *ROOT.glob("benchmarks/*.py")]
    paths.remove(ROOT / "tests" / "released" / "make.py")  # it runs at an earlier commit
    for path in paths:
        own = [name for name in imported(path) if name.partition(".")[0] in ("tests", "benchmarks")]
        assert all(name.startswith("tests.support.") for name in own), path
