from pith.testing import call


def test_a_providers_key_is_withheld_passed_masked_or_shown(trial, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "made-up-4417-for-this-test")
    cases = [({}, "unset"), ({"pass_env": ["OPENAI_API_KEY"]}, "[secret:"), ({"features": {"secrets": False}}, key)]
    for settings, seen in cases:
        t = trial(**settings)
        t.run(call("bash", command="echo is ${OPENAI_API_KEY:-unset}"))
        assert f"is {seen}" in t.results[0].text
