import json

import pytest

ROW = {"ms": {"step": 1.0}}


def test_every_group_runs_with_its_objects_in_view(tmp_path, cli):
    path = tmp_path / "times.json"
    out = cli("benchmark", "--scale", 0.12, "--repeats", 1, "--device", "cpu", "--json", path)
    groups = json.loads(path.read_text())["groups"]
    street, *peers, _ = groups["street"].values()
    stages = {"step", "decode", "stereo", "flow", "network", "masks", "tracking", "writing"}
    assert set(street["ms"]) == stages
    assert [round(peer["million_parameters"]) for peer in peers] == [46, 44]
    assert peers[0]["ratio"] == pytest.approx(peers[0]["ms"]["step"] / street["ms"]["step"])
    tuned, literal, *_ = groups["paper"].values()
    assert tuned["objects"] == literal["objects"] == 30 and literal["gmac"] > 1.3 * tuned["gmac"]
    assert [row["objects"] for row in groups["crowd"].values()] == [100, 100, 10]
    assert all(name in out for rows in groups.values() for name in rows)


def test_it_replaces_no_other_file(tmp_path, cli):
    (tmp_path / "notes.json").write_text("{}")
    assert "not an earlier report" in cli(
        "benchmark", "--json", tmp_path / "notes.json", fails=True
    )


def test_the_groups_that_run_commands(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("mmgvps.benchmark.commands.FRAMES", 2)
    monkeypatch.setattr("mmgvps.benchmark.commands._commands", lambda count: ["--help"])
    groups = ("commands", "long", "scoring", "loading")
    cli("benchmark", "--only", *groups, "--scale", 0.06, "--frames", 40, "--json", tmp_path / "a")
    rows = json.loads((tmp_path / "a").read_text())["groups"]
    assert [len(rows[group]) for group in groups] == [1, 5, 4, 1]
    assert rows["scoring"]["eval on them"]["peak_mb"] > 20


def test_width_puts_its_objects_in_view_and_large_is_timed(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("mmgvps.benchmark.suite.SIZES", [(360, 640)])
    monkeypatch.setattr("mmgvps.benchmark.suite.long_run", lambda *_: iter([("", ROW)]))
    monkeypatch.setattr("mmgvps.benchmark.commands.run_command", lambda *_: dict(ROW))
    monkeypatch.setattr("mmgvps.benchmark.commands.FRAMES", 2)
    options = ("--scale", 0.4, "--repeats", 1, "--json", tmp_path / "a")
    cli("benchmark", "--only", "width", "large", *options)
    groups = json.loads((tmp_path / "a").read_text())["groups"]
    few, many, *commands = groups["width"].values()
    assert few["objects"] == 5 and many["objects"] > 80 and len(commands) == 6
    assert groups["large"]["street-large"]["gmac"] > 3 * groups["large"]["street"]["gmac"]
