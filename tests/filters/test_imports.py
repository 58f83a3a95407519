import ast
from pathlib import Path

import crossres.filters


def test_filters_import_nothing_else_of_the_project():
    imported = set()
    for path in Path(crossres.filters.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {f"{getattr(node, 'module', alias.name)}.{alias.name}" for alias in node.names}
    assert {name.split(".")[1] for name in imported if name.startswith("crossres.")} == {"filters"}
