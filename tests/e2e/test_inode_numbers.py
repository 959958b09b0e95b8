"""Two files never show one inode number: `diff` and `cp` would take them for one, and `find` for a loop."""
import pytest

from support.shell import Shell

SHARED_NUMBERS = "find . -printf '%i\\n' 2> /dev/null | sort | uniq -d"


@pytest.fixture
def shell(escrow):
    escrow.host("echo old > file; mkdir folder; echo leaf > folder/leaf")
    return Shell(escrow, "-s", "live")


def test_a_staged_file_is_not_the_backup_that_the_persons_editor_makes(escrow, shell):
    number = shell("echo agent >> file; stat -c %i file")
    escrow.host("mv file file~; echo mine > file")
    shell.wait_for("diff file~ file", "1a2\n> agent\n")
    assert shell(SHARED_NUMBERS) == ""
    assert shell("stat -c %i file") == number


def test_a_staged_file_is_not_the_new_one_that_the_disk_gives_its_number(escrow, shell):
    shell("echo agent >> file")
    escrow.host("rm file; touch $(seq -f new%g 50)")
    shell.wait_for("ls new* | wc -l", "50\n")
    assert shell(SHARED_NUMBERS) == ""


def test_a_folder_that_the_person_moves_beneath_its_own_name_is_no_loop(escrow, shell):
    shell("touch folder/staged")
    escrow.host("mv folder old; mkdir folder; mv old folder/")
    shell.wait_for("find folder -name leaf", "folder/old/leaf\n")


def test_a_discard_gives_no_folder_the_number_of_one_above_it(escrow, shell):
    shell("mkdir -p outer/inner; touch outer/inner/deep")
    escrow("commit")
    shell("mv outer/inner lifted; rmdir outer; mv lifted outer")
    escrow("discard")
    assert shell("find outer") == "outer\nouter/inner\nouter/inner/deep\n"
    assert shell(SHARED_NUMBERS) == ""


def test_the_names_of_one_file_have_one_number(escrow, shell):
    shell("cat file")
    escrow.host("ln file link")
    shell.wait_for("stat -c %i file link | uniq | wc -l", "1\n")


def test_git_still_knows_a_file_by_the_low_bits_of_its_number(escrow, shell):
    number = (escrow.workspace / "file").stat().st_ino
    shell("echo agent >> file")
    escrow.host("mv file file~; echo mine > file")
    shell.wait_for("cat file~", "old\n")
    assert {int(each) % 2**32 for each in shell("stat -c %i file file~").split()} == {number % 2**32}
