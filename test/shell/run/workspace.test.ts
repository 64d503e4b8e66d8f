import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Deadline } from '../../../lib/core/deadline.ts';
import { findLambdaPrograms, programPath } from '../../../lib/shell/config/programs.ts';
import { Workspace } from '../../../lib/shell/run/workspace.ts';
import { root, scratchFolder, writeFiles } from '../../support/project.ts';

async function workspaceWith(files) {
  const workspace = new Workspace({
    hooks: writeFiles(scratchFolder(), files),
    library: join(root, 'shell'),
    programs: [await programPath('jq', 'local')],
    localPrograms: findLambdaPrograms([]),
  });
  onTestFinished(workspace.remove);
  return workspace;
}

async function run(workspace, path = join(workspace.hooks, 'hook'), args = []) {
  const output = { stdout: '', stderr: '' };
  const onOutput = (stream, text) => {
    output[stream] += text;
  };
  const failure = await workspace.run({
    path,
    args,
    cwd: workspace.hooks,
    env: {},
    deadline: new Deadline(60_000),
    onOutput,
  });
  return { failure, ...output };
}

const helpers = {
  'lib/helper': '#!/bin/bash\nno-such-program | cat',
  'lib/foreign': '#!/usr/bin/env no-such-language',
  'lib/functions': 'check() { ./absent 2>/dev/null | cat; }',
  'lib/kubectl': '#!/bin/sh\nexit 127',
};

describe('a command that is not found fails the run, though the hook exits 0', () => {
  test.each([
    ['bash', 'find .', 'ran "find"'],
    ['bash', 'x=$(echo a | xargs 2>/dev/null)', 'ran "xargs"'],
    ['bash', 'if which jq &>/dev/null; then :; fi', 'ran "which"'],
    ['bash', '/usr/bin/find . 2>/dev/null', 'ran "find"'],
    ['bash', 'bash -c "diff a b" 2>/dev/null', 'ran "diff"'],
    ['bash', '(exec tar x)', 'ran "tar"'],
    ['bash', 'env A=1 python3 -V', 'ran "python3"'],
    ['bash', 'timeout 5 find .', 'ran "find"'],
    ['bash', 'timeout --signal KILL 5 find . 2>/dev/null', 'ran "find"'],
    ['bash', 'timeout -s KILL 5s find . 2>/dev/null', 'ran "find"'],
    ['bash', 'env -u B A=1 nice -n 5 stdbuf -oL nohup find . 2>&1 | cat', 'ran "find"'],
    ['bash', './lib/check', 'used ./lib/check, which does not exist'],
    ['bash', 'source lib/absent.sh', 'used lib/absent.sh'],
    ['sh', 'find . 2>/dev/null', 'ran "find"'],
    ['bash', 'timeout 5 7z x 2>/dev/null', 'ran "7z"'],
    ['bash', 'F=/usr/bin/find; $F . 2>/dev/null', 'used /usr/bin/find'],
    ['sh', 'F=/opt/bin/yq; test -z "$("$F" . 2>/dev/null | cat)"', 'used /opt/bin/yq'],
    ['bash', 'set -e; F=./absent; while read -r _; do :; done < <($F 2>&-)', 'used ./absent'],
    ['bash', 'exec 2>/dev/null; IFS=_; F=./absent; echo `$F`', 'used ./absent'],
    ['bash', '"$(dirname "$0")/absent" &>/dev/null & wait', '/absent, which does not exist'],
    ['bash', '(exec ./absent) 2>/dev/null', 'used ./absent'],
    ['bash', '(exec tar x) 2>/dev/null', 'ran "tar"'],
    ['bash', 'command ./absent 2>/dev/null', 'used ./absent'],
    ['bash', 'bash -c ./absent 2>/dev/null', 'used ./absent'],
    ['bash', 'bash -c "exit 127"', 'ran bash, whose status 127'],
    ['bash', '$(echo ./absent) 2>/dev/null | cat', 'used ./absent'],
    ['bash', 'test -z "$("`echo ./absent`" 2>&-)"', 'used ./absent'],
    ['bash', '(exec "$(echo ./absent)") 2>/dev/null', 'used ./absent'],
    ['bash', 'c=(./absent); ${c[i++]} 2>/dev/null', 'used ./absent'],
    ['bash', '$(echo /usr/bin/timeout) 5 find 2>/dev/null', 'ran "find"'],
    ['bash', 'T=/usr/bin/env; $T find 2>/dev/null', 'ran /usr/bin/env from a variable'],
    ['bash', 'T=$(command -v timeout); $T 5 find 2>/dev/null', 'ran "find"'],
    ['bash', '(exec /usr/bin/env find) 2>/dev/null', 'ran "find"'],
    ['bash', 'timeout 5 /usr/bin/env find 2>/dev/null', 'ran "find"'],
    ['bash', "eval './absent | cat' 2>/dev/null", 'used ./absent'],
    ['bash', 'eval 2>/dev/null ./absent "| cat"', 'used ./absent'],
    ['bash', `timeout 5 bash -o errexit -uc '"$1" | cat' - ./absent 2>/dev/null`, 'used ./absent'],
    ['bash', `sh -c "eval './absent; true'" 2>/dev/null`, 'used ./absent'],
    ['bash', "env -i bash -c 'no-such-program; true' 2>/dev/null", 'ran "no-such-program"'],
    ['bash', "bash -ce './absent | cat' 2>/dev/null", 'used ./absent'],
    ['bash', "bash -c -e './absent | cat' 2>/dev/null", 'used ./absent'],
    ['bash', 'sh() { :; }; C=command; $C sh lib/absent.sh 2>/dev/null | cat', 'used lib/absent.sh'],
    ['bash', '$(echo set -- a b)', 'ran set from $(…)'],
    ['bash', "trap './absent 2>/dev/null' EXIT", 'used ./absent'],
    ['bash', 'DRY=; $DRY $DRY ./absent 2>/dev/null', 'used ./absent'],
    ['bash', '"$BASH" lib/absent.sh 2>/dev/null', 'used lib/absent.sh'],
    ['bash', 'run() { "$@" 2>/dev/null; }; run bash -eo pipefail lib/absent.sh', 'used lib/absent.sh'],
    ['bash', 'command bash lib/absent.sh 2>/dev/null', 'used lib/absent.sh'],
    ['bash', '(exec sh lib/absent.sh) 2>/dev/null', 'used lib/absent.sh'],
    ['bash', 'timeout 5 bash lib/absent.sh 2>/dev/null', 'used lib/absent.sh'],
    ['bash', 'c=(./absent); "${c[$((0))]}" 2>/dev/null', 'used ./absent'],
    ['bash', 'source lib/functions; check', 'used ./absent'],
    ['bash', 'code="./absent | cat"; eval "$code"', 'used ./absent'],
    ['bash', 'env -i no-such-program 2>/dev/null | cat', 'ran env, whose status 127'],
    ['bash', 'env PATH=/absent jq -n 1 2>/dev/null', 'ran env, whose status 127'],
    ['bash', 'PATH=/absent jq -n 1 2>/dev/null', 'ran "jq"'],
    ['bash', 'env -i ./lib/helper 2>/dev/null', 'ran "no-such-program"'],
    ['bash', './lib/foreign 2>/dev/null', 'ran foreign, whose status 127'],
    ['bash', 'H=./lib/foreign; $H 2>/dev/null', 'ran "no-such-language"'],
    ['bash', 'F=./absent; (exec "$F") 2>/dev/null', 'used ./absent'],
    ['bash', 'run() { "$@" 2>/dev/null; }; run ./absent', 'used ./absent'],
    ['bash', 'chmod -x lib/helper; ./lib/helper 2>/dev/null', 'is not executable'],
  ])('%s: %s', async (shell, line, message) => {
    const { failure } = await run(await workspaceWith({ hook: `#!/bin/${shell}\n${line}\nexit 0`, ...helpers }));
    expect(failure).toContain(message);
  });

  test.each([
    'command -v find || type xargs',
    'cat absent; cd absent',
    'source lib/absent 2>/dev/null || true; eval ". ./absent" 2>/dev/null || true',
    'eval "$(cat absent 2>/dev/null)"; $(echo command -v find); command $(echo cd) .',
    'F=/usr/bin/find; command -v "$F" ./absent; [[ -x ./absent ]] && ./absent; bash -c "command -v find"',
    './lib/kubectl exec web -- absent',
    'env; env -i A=1 /bin/true; timeout --signal KILL 5 jq -n 1; nice -n 5 timeout -k 1 5 true',
    'echo \'Error from server (NotFound): pods "a" not found\' >&2',
    '/usr/bin/jq -n 1 | /bin/sed 1d | awk 1 | sort; node -v',
  ])('but not: %s', async (line) => {
    const workspace = await workspaceWith({ hook: `#!/bin/bash\n${line}\nexit 0`, ...helpers });
    expect((await run(workspace)).failure).toBeUndefined();
  });
});

test.each(
  [
    ['false; E=/bin/echo; false; $E $? "a  b" *.none', '1 a  b *.none'],
    ['G=grep; $G -q a <<<b; echo $?', '1'],
    ['set -eu; NONE=; $NONE; $NONE echo ran', 'ran'],
    ['f() { x=set; echo "$# $1"; }; h=f; "$h" "a b" ""; echo $x', '2 a b\nset'],
    ['f() { false; echo on; }; h=f; (set -e; $h); echo $?', '1'],
    ['jq() { /usr/bin/jq -n "$@"; }; jq 2', '2'],
    ['P=printenv; A=1 $P A; echo ${A-unset}', '1\nunset'],
    ['S=sleep; $S 60 & until grep -q sleep /proc/$!/comm; do :; done; kill $!; echo killed', 'killed'],
    [
      'timeout 60 sleep 60 & until grep -q timeout /proc/$!/comm && [[ ! /proc/$!/exe -ef $BASH ]]; do :; done; kill $!',
      '',
    ],
    ['E=echo; echo `$E \\$0 a | cut -d" " -f2`; cat <<END\n$($E b) $E\nEND', 'a\nb echo'],
    ['f() { "$@"; }; env -i "$BASH" -c "$(declare -f f); f echo elsewhere"', 'elsewhere'],
    ['s=source; set -- a; $s lib/table.sh; echo ${m[k]}', 'a'],
    ["set -- a; e=eval; $e 'echo $1'; s=set; $s -- b; d=declare; $d x=c; echo $1 $x", 'a\nb c'],
    ['f() { local stop=return; $stop 3; echo on; }; f; echo $?', '3'],
    ['if $(false); then echo yes; else echo no; fi', 'no'],
    ['opt=; exec 7>&1; exec $opt >/dev/null; echo hidden; echo shown >&7', 'shown'],
    ['f() { echo ${FUNCNAME[1]}; }; g() { "$@"; }; g f', 'g'],
    ['set -E; trap "echo failed" ERR; /bin/false; F=false; $F; true', 'failed\nfailed'],
    ['[[ ab =~ a(.) ]]; /bin/true; T=/bin/true; $T; echo ${BASH_REMATCH[1]}', 'b'],
    ['/bin/sleep 60 & until grep -q sleep /proc/$!/comm; do :; done; kill $!; echo killed', 'killed'],
    ['set -u; $(true); echo $?; $(echo export A=1); $(echo cd lib); printenv A; echo "${PWD##*/}"', '0\n1\nlib'],
    ['f() { echo "$# $1"; }; $(echo f; echo once >>log) "a b"; cat log', '1 a b\nonce'],
    [String.raw`set -- a; false; eval '/bin/echo $? $1' "\"it's\"" \$1 'é\\'`, "1 a it's a é\\"],
    [`bash -c '/bin/echo "$0" $1; exit 3' a b; echo $?; bash lib/echo -c ./a`, 'a b\n3\n-c ./a'],
    [`trap '/bin/echo $?' EXIT; trap -- '' INT; trap - INT; timeout 5 /usr/bin/env A=1 printenv A`, '1\n0'],
    ['timeout 5 echo bash -c ./a; timeout 5 echo sh -c "$#" 2>&1', 'bash -c ./a\nsh -c 0'],
    [`bash -c -e 'echo a'; bash -c -o pipefail -- 'echo b'; sh() { echo "$1"; }; S=sh; $S c`, 'a\nb\nc'],
    [`bash -s -- -config ./a <<<'echo "$@"'; bash -co pipefail 'echo c'`, '-config ./a\nc'],
    ['cat lib/program', 'function hi() {\n  return 1;\n}'],
    ['a=b; { trap "echo $a" EXIT; } 2>/dev/null', 'b'],
    [`E=echo; $E '}' ')' a#b "it's" {1,2} $((++i)) $(echo once >>log; cat log); echo $i`, "} ) a#b it's 1 2 1 once\n1"],
    ['"$BASH" -eo pipefail -- lib/echo a; S=sh; $S -s b <lib/echo; DRY=echo; $DRY ./absent', 'a\nb\n./absent'],
    ['cat lib/list', 'docker.io/library\n$NAME'],
  ].filter(([line]) => process.platform === 'linux' || !line.includes('/proc')),
)('the guard changes nothing of: %s', async (line, printed) => {
  const workspace = await workspaceWith({
    hook: `#!/bin/bash\n${line}`,
    'lib/program': 'function hi() {\n  return 1;\n}',
    'lib/list': 'docker.io/library\n$NAME',
    'lib/echo': 'echo "$@"',
    'lib/table.sh': 'declare -A m=([k]=$1)',
  });
  const { stdout, ...rest } = await run(workspace);
  expect({ stdout: stdout.trimEnd(), ...rest }).toEqual({ stdout: printed, stderr: '', failure: undefined });
});

test.each([
  'eval "$code" 2>/dev/null',
  'x=$(timeout 5 bash -c "$dir/check" 2>&1)',
  'if true; then eval ./check "$1"; fi &>/dev/null',
  'sh -c "$code" |& cat',
  `bash -c 'eval "$1"' - ./check 2>&-`,
])('code that is made at run time is refused if its stderr is redirected: %s', async (line) => {
  await expect(workspaceWith({ hook: `#!/bin/bash\n\n${line}` })).rejects.toThrow(
    'hooks/hook:3: this code is put together at run time',
  );
});

// A mount namespace of the test's own, whose /dev has what Lambda's has.
const withoutDevFd = `d=$(mktemp -d -p .); touch $d/null; mount --bind /dev/null $d/null
  ln -s /proc/self/fd/0 $d/stdin; ln -s /proc/self/fd/1 $d/stdout; ln -s /proc/self/fd/2 $d/stderr
  mount --rbind $d /dev && exec "$@"`.replaceAll('mount ', '/bin/mount ');
const unshare = '/usr/bin/unshare';

describe.runIf(spawnSync(unshare, ['-rm', 'true']).status === 0)('with no /dev/fd, as on Lambda', () => {
  const isolated = (workspace, ...command) =>
    run(workspace, unshare, ['-rm', 'bash', '-c', withoutDevFd, '-', ...command]);

  test('process substitution works, and text that only looks like it is left alone', async () => {
    const cases = [
      ['while read -r x; do echo "got $x"; done < <(jq -n 1)', 'got 1'],
      ['comm -13 <(echo a) <(cat <(echo é))', 'é'],
      ['echo "$(grep --file=<(echo b) <<<b)" `cat <(echo c)`', 'b c'],
      ['echo d > >(cat); wait $!', 'd'],
      ['cat /dev/fd/3 3< <(echo e)', 'e'],
      ['source <(echo "f=f"); source ./lib/fn.sh; echo $f $(g)', 'f g'],
      ['jq -n \'1 <(2)\'; echo $((1 <(2))) "<(x)" # <(y)', 'true\n1 <(x)'],
      ['cat <<END\n<(z) /dev/fd/1\nEND', '<(z) /dev/fd/1'],
    ];
    const workspace = await workspaceWith({
      hook: `#!/bin/bash\n${cases.map(([line]) => line).join('\n')}`,
      'lib/fn.sh': 'g() { cat <(echo g); }',
    });
    expect(await isolated(workspace, './hook')).toEqual({
      failure: undefined,
      stdout: `${cases.map(([, printed]) => printed).join('\n')}\n`,
      stderr: '',
    });
  });

  test.each(['while read x; do :; done < <(ls)', 'cat <(ls)', 'jq . <(ls)'])(
    '%s, if it is made at run time, fails the run',
    async (code) => {
      const workspace = await workspaceWith({ hook: `#!/bin/bash\ncode="${code}"; eval "$code"; exit 0` });
      expect((await isolated(workspace, './hook')).failure).toMatch(/^used \/dev\/fd\/\d+, which does not exist/);
    },
  );
});
