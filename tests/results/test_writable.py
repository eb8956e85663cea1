"""An output folder that cannot be written is found before the work starts."""

import errno
import os

import pytest
from typer.testing import CliRunner

import bayes_annot as ba
from bayes_annot import cli
from bayes_annot.results.files import require_writable


@pytest.fixture(params=["under a file", "a broken link", "a name too long", "read-only"])
def unwritable(request, tmp_path, monkeypatch):
    """Permissions do not bind root, so the read-only mount is a mock."""
    if request.param == "under a file":
        (tmp_path / "place").touch()
    elif request.param == "a broken link":
        (tmp_path / "file").touch()
        (tmp_path / "place").symlink_to(tmp_path / "file/gone")
    elif request.param == "a name too long":
        return tmp_path / "place" / ("long" * 100)
    else:

        def refuse(path, *mode):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)

        monkeypatch.setattr(os, "mkdir", refuse)
    return tmp_path / "place" / "out"


def test_a_folder_that_can_be_written_is_left_as_it_was(tmp_path):
    for folder in (tmp_path, tmp_path / "new/deeper", tmp_path / "new/../other"):
        require_writable(folder)
    assert list(tmp_path.iterdir()) == []


def test_one_that_cannot_is_named_and_nothing_is_left(unwritable, tmp_path):
    before = list(tmp_path.iterdir())
    with pytest.raises(ba.DataError, match=r"place.* cannot be written.*Give another folder"):
        require_writable(unwritable)
    assert list(tmp_path.iterdir()) == before


@pytest.mark.parametrize("name", ["consensus", "class_probabilities"])
def test_a_clusters_folders_are_tried_before_the_ratings_are_read(unwritable, tmp_path, name):
    with pytest.raises(ba.DataError, match="cannot be written"):
        ba.fit(tmp_path / "absent.csv", method="map", scheduler="local", **{name: unwritable})


@pytest.mark.parametrize("line", ["fit absent.csv", "demo", "predict absent.nc absent.csv", "report absent.nc"])
def test_each_command_tries_its_folder_before_its_input(unwritable, line):
    result = CliRunner().invoke(cli.app, [*line.split(), "--out", str(unwritable / "result")])
    assert isinstance(result.exception, ba.DataError)
    assert "cannot be written" in str(result.exception)
    assert result.stdout == ""
