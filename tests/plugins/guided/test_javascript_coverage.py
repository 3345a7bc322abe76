"""The lines that only a failing test runs, with real Node.js. Replies are scripted."""

import shutil

import pytest

from support.harness import need

NAMES = [f"step{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
# Called by number, so that no name or word leads from the test to the function
SOURCE = "".join(
    f"function {name}(n) {{\n  const é = n * 2;\n  return é + {at};\n}}\n\n" for at, name in enumerate(NAMES)
)
SOURCE += f"const all = [{', '.join(NAMES)}];\n{'// padding, past the length of a short file' * 30}\n"
CHECKS = "const cases = [3, 17, 20].map((at) => [`case ${at}`, () => assert.equal(all[at](1), 2 + at)]);\n"
PRINTS = """\
cases.forEach(([title, check], at) => {
  try { check(); console.log(`ok ${at + 1} ${title}`); }
  catch (error) { console.log(`not ok ${at + 1} ${title}`); process.exitCode = 1; }
});
"""
COMMONJS = "const assert = require('node:assert'), all = require('./steps.cjs');\n"
MODULES = "import assert from 'node:assert';\nimport test from 'node:test';\nimport all from './steps.mjs';\n"


@pytest.mark.parametrize(
    ("suffix", "export", "tests", "command"),
    [
        ("cjs", "module.exports = all;", COMMONJS + CHECKS + PRINTS, "node steps.test.cjs"),
        ("mjs", "export default all;", MODULES + CHECKS + "cases.forEach((one) => test(...one));", "node --test"),
    ],
    ids=["TAP", "node:test"],
)
def test_the_function_that_only_the_failing_test_runs_is_shown_first(guided, work, suffix, export, tests, command):
    need(shutil.which("node"), "node")
    work.put({f"steps.{suffix}": SOURCE.replace("+ 17", "+ 71") + export, f"steps.test.{suffix}": tests})
    fix = "```js\nfunction stepr(n) {\n  const é = n * 2;\n  return é + 17;\n}\n```"
    one = guided(fix, guided_tries=1, verify=command, features={"small_edits": False})
    assert one.agent.run("The tests fail. Fix the code.").status == "done"
    assert (work / f"steps.{suffix}").read_text() == SOURCE + export and len(one.model.requests) == 1
