import shlex

import pytest
import typer

from leanfit import InputError
from leanfit.spec.job import parse_spec
from leanfit_cli.spec_flags import spec_flags


def spec_of(line):
    app, seen = typer.Typer(), []
    app.command()(spec_flags()(lambda keys: seen.append(keys)))
    app(["--target", "y", *shlex.split(line)], standalone_mode=False)
    return parse_spec(seen[0]).model_dump(exclude_defaults=True, exclude={"target"})


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("--max-size 5 --time-limit 1.5 --header 0", {"max_size": 5, "time_limit": 1.5, "header": 0}),
        ("--drop a,b --drop c..f", {"drop": ("a,b", "c..f")}),
        ("--missing -200 --positive 1.0", {"missing": ("-200",), "positive": "1.0"}),
        ("--together a,b --together c", {"together": (("a,b",), ("c",))}),
        ("--costs a=3,b=5 --costs 'c,d=0.5, =1+1=2'", {"costs": {"a": 3, "b": 5, "c,d": 0.5, "=1+1": 2}}),
        ("--set search.population=9 --set search.variant=DFS", {"search": {"population": 9, "variant": "DFS"}}),
        (
            """--search 'ranges={"a":[1,2],"b":["x=1","y"]},elite=2'""",
            {"search": {"ranges": {"a": [1, 2], "b": ["x=1", "y"]}, "elite": 2}},
        ),
        ("--params hidden=3 --set params.hidden=4 --set costs.a.b=2", {"params": {"hidden": 4}, "costs": {"a.b": 2}}),
        ("--set max-size=2 --set drop=a,b --set 'keep=[\"c\"]'", {"max_size": 2, "drop": ("a,b",), "keep": ("c",)}),
    ],
)
def test_flags_become_spec_keys(line, keys):
    assert spec_of(line) == keys


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("spec.json", '{"seed": 1, "size": 2, "search": {"population": 8, "generations": 3}}'),
        ("spec.toml", "seed = 1\nsize = 2\n[search]\npopulation = 8\ngenerations = 3\n"),
    ],
)
def test_flags_win_over_a_spec_file(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8-sig")
    keys = spec_of(f"--spec {tmp_path / name} --seed 7 --set search.population=9")
    assert keys == {"seed": 7, "size": 2, "search": {"population": 9, "generations": 3}}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--costs a", "pairs such as"),
        ("--costs a=1,b", "pairs such as"),
        ("--search ranges={a:[1,2]}", "not valid JSON"),
        ("--costs a=free", '"costs" cannot be'),
        ("--set population", "KEY=VALUE"),
        ("--set serch.population=3", 'Did you mean "search"'),
        ("--set seed.x=3", '"seed" cannot be'),
        ("--spec nothing.json", "Cannot read the spec"),
        ("--spec list.json", "must hold keys"),
        ("--spec words.txt", "neither JSON nor TOML"),
    ],
)
def test_a_malformed_flag_is_refused_with_its_form(tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.json").write_text("[1]")
    (tmp_path / "words.txt").write_text("target: y")
    with pytest.raises(InputError, match=message):
        spec_of(line)
