from pith.testing import call


def test_the_gateway_is_switched_off_and_a_profile_changed_by_dotted_keys(reader, work):
    reader.configure("features.gateway = false", "profiles.small.output_limit = 8000")
    work.put({"long.txt": "some words on a line\n" * 600})
    done = reader.turn(call("bash", command="cat long.txt"))
    assert "more" not in reader.listed() and 4000 < len(done.texts[0]) <= 8000
