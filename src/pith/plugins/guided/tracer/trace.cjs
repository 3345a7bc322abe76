// Loaded by the project's own Node.js, not by pith: notes which of the project's lines each test runs.
// A test ends where the runner prints its result, or where node:test says so.
'use strict';

const fs = require('fs');
const { Session } = require('inspector');
const { fileURLToPath } = require('url');

// TAP's "ok 1 title" and "not ok 1 title", and mocha's "✔ title" and "1) title"
const RESULT = /^\s*(?:(not ok \d+|\d+\))|ok \d+|[✓✔]) (.*)/m;

function install(root, log) {
  const session = new Session();
  const sources = new Map();
  let last = {};
  let count = 0;

  function source(path) {
    if (!sources.has(path)) {
      const text = fs.readFileSync(path, 'utf8');
      let offset = 0;
      const starts = text.split('\n').map((line) => {
        const word = line.search(/\w/);
        offset += line.length + 1;
        return word < 0 ? -1 : offset - line.length - 1 + word;
      });
      sources.set(path, { length: text.length, starts });
    }
    return sources.get(path);
  }

  function linesOf(path, functions) {
    const { length, starts } = source(path);
    const ranges = functions.flatMap((one) => one.ranges); // the outer before the inner
    if (ranges.some((range) => range.endOffset > length)) {
      return []; // it was compiled first, so these are not the file's positions
    }
    const ran = [];
    for (const { startOffset, endOffset, count: times } of ranges) {
      starts.forEach((start, at) => {
        if (start >= startOffset && start < endOffset) ran[at] = times > 0;
      });
    }
    return ran.flatMap((did, at) => (did ? [at + 1] : []));
  }

  function end(title, mayHaveFailed) {
    session.post('Profiler.takePreciseCoverage', (error, taken) => {
      const files = {};
      for (const { url, functions } of error ? [] : taken.result) {
        const path = url.startsWith('file:') ? fileURLToPath(url) : url;
        const name = path.slice(root.length);
        if (path.startsWith(root) && !/node_modules|(^|[/._-])(tests?|specs?)[/._-]/.test(name) && fs.existsSync(path)) {
          files[name] = linesOf(path, functions);
        }
      }
      // One call may be followed by several assertions, each with a result of its own.
      last = Object.keys(files).length ? files : last;
      const names = (mayHaveFailed && title.match(/[\p{L}\p{N}_]+/gu)) || [`passed ${process.pid} ${count++}`];
      fs.appendFileSync(log, `${JSON.stringify([names, last])}\n`);
    });
  }

  session.connect();
  session.post('Profiler.enable');
  session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
  if (process.env.NODE_TEST_CONTEXT) {
    require('node:test').afterEach((test) => end(test.name, true));
    return;
  }
  const write = process.stdout.write;
  let isOver = false;
  process.stdout.write = function (chunk, ...rest) {
    isOver ||= /^\s*\d+ passing\b/.test(chunk); // mocha then numbers its failures again
    const result = !isOver && typeof chunk === 'string' && RESULT.exec(chunk);
    if (result) end(result[2], Boolean(result[1]));
    return write.call(this, chunk, ...rest);
  };
}

// These only start the processes that run the tests, and `node --test` has no inspector.
const isPackageManager = /(^|\/)(npm|npx|pnpm|yarn)(-cli)?(\.c?js)?$/.test(process.argv[1] || '');
if (process.env.PITH_TRACE_LOG && !isPackageManager && !process.execArgv.includes('--test')) {
  install(process.env.PITH_TRACE_ROOT, process.env.PITH_TRACE_LOG);
}
