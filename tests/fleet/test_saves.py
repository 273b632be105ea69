"""Which saves `--reload` notices."""

from fkshard_gateway.fleet import releases
from fkshard_gateway.fleet.saves import MOST_ECHOES, Saves


def watch(folder):
    (folder / "game.py").touch()
    return Saves(releases.Releases(folder / "data/releases", [str(folder / "game.py")]))


def rested(saves):
    saves.poll()
    return saves.poll()


def test_the_search_of_a_huge_folder_takes_the_nearest_files_and_says_what_is_left_out(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(releases, "MOST_BYTES", -1)
    monkeypatch.setattr(releases, "MOST_FOLDERS", 3)
    (tmp_path / "a/deep").mkdir(parents=True)
    (tmp_path / "z").mkdir()
    saves = watch(tmp_path)
    (tmp_path / "a/deep/far.py").touch()
    (tmp_path / "z/near.py").touch()
    assert rested(saves) == [tmp_path / "z/near.py"]
    assert caplog.text.count("from depth 2 on") == 1


def test_files_that_each_load_names_anew_are_ignored_until_a_load_writes_none(tmp_path):
    saves = watch(tmp_path)
    for turn in range(1, MOST_ECHOES + 1):
        saves.mark_served()
        (tmp_path / f"run-{turn}.json").touch()
        saves.count_echoes()
        assert bool(rested(saves)) == (turn < MOST_ECHOES)
    saves.mark_served()
    saves.count_echoes()
    (tmp_path / "cards.json").touch()
    assert rested(saves) == [tmp_path / "cards.json"]
