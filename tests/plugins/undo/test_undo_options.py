from pith.testing import call


def test_the_slash_command_takes_back_the_turns_commits(reader, work):
    work.commit({"a": "old\n"})
    reader.turn(
        call("bash", command="echo new > a; git -c user.name=t -c user.email=t@example.invalid commit -qam new")
    )
    assert work.git("log", "--format=%s") == "new\nstart\n"
    reader.commands(["/undo commits"], resume="latest")
    assert (work.git("log", "--format=%s"), work.files()) == ("start\n", {"a": b"old\n"})


def test_undo_can_be_switched_off(reader, work):
    reader.configure("features.undo = false")
    reader.turn(call("write", path="a", content="new"))
    reader.sh("pith undo", code=1)
    assert work.files() == {"a": b"new"}
