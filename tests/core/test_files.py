import errno
import os
import signal
import threading
from pathlib import Path

import pytest

from alignlab.core import streams
from alignlab.core.files import atomic_path, atomic_paths, remove_scratch_files, write_text
from alignlab.io.destinations import check_destinations
from tests.systems import IS_POSIX, needs_links, needs_posix


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {file.as_posix(): file.read_text() for file in Path().rglob("*") if file.is_file()}


def write_unnamed(name, text):
    notes = []
    with atomic_paths([Path(name)], [Path(name)], notes.append) as (scratch,):
        write_text(scratch, text)
    return notes


def test_a_failed_write_keeps_every_old_file_and_names_the_one_that_failed():
    files = [Path("a.txt"), Path("b.txt"), Path("c.txt")]
    write_text(files[0], "old")

    def fill_the_disk():
        with atomic_paths(files, files, print) as (first, second, _):
            write_text(first, "new")
            with atomic_path(second):
                raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match=r"^b\.txt was not written: No space left on device$") as caught:
        fill_the_disk()
    assert caught.value.errno == errno.ENOSPC
    assert contents() == {"a.txt": "old"}


def test_old_files_get_numbers_that_are_free_and_an_equal_one_needs_none():
    Path("a.2.csv").write_text("the user's")
    notes = [write_unnamed("a.csv", text) for text in ("one", "two", "two", "three")]
    assert contents() == {"a.1.csv": "one", "a.2.csv": "the user's", "a.3.csv": "two", "a.csv": "three"}
    assert [[note.split()[-1] for note in told] for told in notes] == [[], ["a.1.csv"], [], ["a.3.csv"]]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444, 0o755])
@needs_posix
def test_a_replaced_file_keeps_its_mode_and_is_never_more_open(mode):
    file = Path("a")
    file.write_text("old")
    file.chmod(mode)
    with atomic_path(file) as scratch:
        scratch.write_text("new")
        assert not scratch.stat().st_mode & 0o077
    write_unnamed("a", "newer")
    assert [Path(name).stat().st_mode & 0o777 for name in ("a", "a.1")] == [mode, mode]


def test_a_new_file_has_the_usual_mode():
    Path("plain").write_text("")
    write_text(Path("ours"), "")
    assert Path("ours").stat().st_mode == Path("plain").stat().st_mode


@needs_links
def test_a_link_is_written_through_even_before_its_file_exists():
    Path("latest.csv").symlink_to("store/a.csv")
    write_text(Path("latest.csv"), "one")
    write_unnamed("latest.csv", "two")
    assert Path("latest.csv").is_symlink()
    assert contents() == {"latest.csv": "two", "store/a.csv": "two", "store/a.1.csv": "one"}


@needs_links
def test_a_loop_of_links_is_refused():
    Path("a").symlink_to("a")
    with pytest.raises(ValueError, match="loop of links"):
        check_destinations([Path("a")], [])


@needs_posix
def test_a_pipe_is_written_into_and_one_that_nothing_reads_is_named(monkeypatch):
    os.mkfifo(pipe := Path("pipe"))
    check_destinations([pipe], [])
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    assert write_unnamed("pipe", "x" * 200_000) == []
    reader.join()
    assert received == ["x" * 200_000]
    monkeypatch.setattr(streams, "_SECONDS_FOR_A_READER", 0.1)
    with pytest.raises(OSError, match="pipe was not written: no program reads"):
        write_text(pipe, "x")
    assert pipe.is_fifo()


@needs_posix
def test_a_descriptor_that_appends_to_a_file_goes_on_appending():
    Path("log").write_text("before ")
    with Path("log").open("a") as log:
        Path("stdout").symlink_to(f"/dev/fd/{log.fileno()}")
        write_text(Path("stdout"), "during ")
        log.write("after")
    assert Path("log").read_text() == "before during after"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP] if IS_POSIX else [signal.SIGTERM])
def test_a_signal_removes_the_scratch_file_even_if_a_library_hides_it(number):
    def write():
        with atomic_path(Path("a")):
            assert signal.getsignal(number) != signal.SIG_DFL
            try:
                signal.raise_signal(number)
            except SystemExit:
                raise RuntimeError("failed to call write") from None

    before = signal.signal(number, signal.SIG_DFL)
    with pytest.raises(SystemExit, match=str(128 + number)):
        write()
    assert signal.signal(number, before) == signal.SIG_DFL
    assert contents() == {}


def test_scratch_files_can_be_removed_before_a_sudden_exit():
    with atomic_path(Path("a")) as scratch:
        remove_scratch_files()
        assert contents() == {}
        scratch.touch()
